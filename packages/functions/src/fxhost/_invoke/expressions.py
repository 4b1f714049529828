"""Binding expressions: `%setting%`, `{value}`, and the patterns of blob triggers."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, cast

from fxhost._errors import BindingError
from fxhost._ids import new_guid
from fxhost._invoke.dates import format_date
from fxhost._invoke.values import printed
from fxhost_core.errors import suggest

_PIECE = re.compile(r"\{\{|\}\}|\{[^{}]*\}|[{}]|[^{}]+")
_EXPRESSION = re.compile(
    r"\{(?P<path>(?i:rand-guid)|[^\W\d]\w*(?:\.\w[\w-]*)*)(?::(?P<format>[^{}]*))?\}"
)
_GUID_FORMATS = {"": "{}", "d": "{}", "n": "{}", "b": "{{{}}}", "p": "({})"}
_MISSING = object()


class Token(NamedTuple):
    """One `{a.b:format}`."""

    path: tuple[str, ...]
    format: str

    def __str__(self) -> str:
        return "{" + ".".join(self.path) + "}"


def resolve_settings(text: str, setting: Callable[[str], str | None]) -> str:
    """Replace each `%name%`."""
    pieces = text.split("%")
    if len(pieces) % 2 == 0:
        raise BindingError(f"{text!r} has a % without its pair, and Azure has no escape for one.")
    for place in range(1, len(pieces), 2):
        name = pieces[place]
        if (value := setting(name)) is None:
            raise BindingError(
                f"'%{name}%' does not resolve to a value. Add the app setting {name!r}."
            )
        pieces[place] = value
    return "".join(pieces)


@lru_cache(maxsize=1024)
def parse(template: str) -> tuple[str | Token, ...]:
    """Return text and tokens in turn, with text, which may be empty, first and last."""
    parts: list[str | Token] = []
    text: list[str] = []
    for piece in _PIECE.findall(template):
        if piece in ("{{", "}}"):
            text.append(piece[0])
        elif piece[0] not in "{}":
            text.append(piece)
        elif match := _EXPRESSION.fullmatch(piece):
            parts += ["".join(text), Token(tuple(match["path"].split(".")), match["format"] or "")]
            text = []
        else:
            raise BindingError(
                f"{template!r} is not a valid binding expression at {piece!r}. Write {{name}} or "
                "{name.property}, and double a brace that is meant as text."
            )
    return (*parts, "".join(text))


def plain_tokens(text: str) -> list[Token]:
    """Return each `{name}` in text that may have other braces too, as a prompt or JSON does."""
    matches = filter(None, map(_EXPRESSION.fullmatch, _PIECE.findall(text)))
    return [Token(tuple(match["path"].split(".")), "") for match in matches if not match["format"]]


def expand(token: Token, data: Mapping[str, object], now: datetime, function: str) -> str | None:
    """Return the text for a token, or `None` for a value that Azure has no text for."""
    value = _lookup(data, token.path[0])
    if value is _MISSING:
        return _built_in(token, data, now, function)
    for depth, step in enumerate(token.path[1:], 1):
        parent, value = value, _lookup(value, step)
        if value is _MISSING:
            names = parent if isinstance(parent, Mapping) else ()
            owner = ".".join(token.path[:depth])
            raise BindingError(
                f"No value for {token}: {owner!r} has no property {step!r}. {suggest(step, names)}"
            )
    if isinstance(value, datetime) and not value.tzinfo:
        return format_date(value, token.format)
    return printed(value) if isinstance(value, str | int | float) else None


def _lookup(data: object, name: str) -> object:
    if not isinstance(data, Mapping):
        return _MISSING
    # The last wins, so that a body's property beats the built-in one of its name.
    matches = [value for key, value in data.items() if key.lower() == name.lower()]
    return matches[-1] if matches else _MISSING


def _built_in(token: Token, data: Mapping[str, object], now: datetime, function: str) -> str:
    match ".".join(token.path).lower():
        case "rand-guid" | "sys.randguid":
            style = token.format.lower()
            if style not in _GUID_FORMATS:
                raise BindingError(f"The format of {token} must be N, D, B or P.")
            return _GUID_FORMATS[style].format(new_guid().replace("-", "" if style == "n" else "-"))
        case "datetime" | "sys.utcnow":
            return format_date(now, token.format)
        case "sys.methodname":
            return function
    names = ", ".join([*sorted(data, key=str.lower)[:100], "rand-guid", "DateTime"])
    raise BindingError(
        f"No value for named parameter {token.path[0]!r}: the trigger does not supply {token}. "
        f"Available: {names}. A body adds its own properties only if it is a JSON object, "
        "sent as text and not in a batch, and then not those that are null or lists."
    )


class Pattern:
    """A path with `{captures}`. Each is greedy, may be empty, and crosses `/`."""

    def __init__(self, template: str) -> None:
        parts = parse(template)
        self.texts = cast("tuple[str, ...]", parts[::2])
        self.tokens = cast("tuple[Token, ...]", parts[1::2])

    def match(self, path: str) -> dict[str, str] | None:
        """Return the captures, if the whole path matches."""
        first, last = self.texts[0], self.texts[-1]
        if not self.tokens:
            return {} if path == first else None
        end = len(path) - len(last)
        if end < len(first) or not (path.startswith(first) and path.endswith(last)):
            return None
        # Each text goes as far right as it fits: where a regex ends up, but without backtracking.
        captures = []
        for text in reversed(self.texts[1:-1]):
            if (start := path.rfind(text, len(first), end)) < 0:
                return None
            captures.append(path[start + len(text) : end])
            end = start
        captures.append(path[len(first) : end])
        return dict(zip((token.path[0] for token in self.tokens), reversed(captures), strict=True))


parse_pattern = lru_cache(maxsize=1024)(Pattern)
