"""Auth levels, and the keys that meet them."""

import secrets
from typing import NamedTuple

from fxhost._app.functions import Function
from fxhost._errors import InvalidFunction
from fxhost_core.errors import suggest

_LEVELS = ("anonymous", "function", "system", "admin")


class Keys(NamedTuple):
    """A host's access keys, made anew for each."""

    master: str
    function: str
    system: str

    @classmethod
    def generate(cls) -> "Keys":
        return cls(*(secrets.token_urlsafe(30) for _ in cls._fields))

    def weakest_for(self, level: str) -> str:
        return {"function": self.function, "system": self.system}.get(level, self.master)

    def admit(self, key: str | None, level: str) -> bool:
        return level == "anonymous" or key in (self.master, self.weakest_for(level))


def auth_level(function: Function) -> str:
    level = str(function.trigger.get("authLevel", "function")).lower()
    if level not in _LEVELS:
        raise InvalidFunction(f"Its authLevel {level!r} is unknown. {suggest(level, _LEVELS)}")
    return level
