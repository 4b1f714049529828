"""What the storage services have in common: their refusals, names and ETags."""

import itertools
import re

from fxhost._errors import FxhostError

_NAME = re.compile(r"(?=.{3,63}\Z)[a-z0-9]+(?:-[a-z0-9]+)*")
_versions = itertools.count(0x8DC000000000001)


class StoreError(FxhostError):
    """A store refuses, as the service would: with its HTTP status and its error code."""

    def __init__(self, message: str, status: int = 400, code: str = "InvalidInput") -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class Missing(StoreError):
    """There is no such container, queue or table. Often it is a deployment that creates it."""

    def __init__(self, kind: str, name: str, remedy: str) -> None:
        super().__init__(f"The {kind} {name!r} does not exist.", 404, f"{kind.title()}NotFound")
        self.name = name
        self.remedy = remedy
        """The call on an account by which a test creates it."""


def check_name(kind: str, name: str) -> None:
    """Refuse a name that no queue or container can have."""
    if not _NAME.fullmatch(name):
        raise StoreError(
            f"{name!r} is not a valid {kind} name. Use 3 to 63 lower-case letters, digits "
            "and single inner hyphens.",
            code="InvalidResourceName",
        )


def new_etag() -> str:
    return f'"0x{next(_versions):X}"'
