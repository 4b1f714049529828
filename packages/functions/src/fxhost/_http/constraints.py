"""Route constraints, such as the `int` and `min(1)` of `{id:int:min(1)}`."""

import re
from collections.abc import Callable
from datetime import datetime

from fxhost_core.errors import suggest

Constraint = Callable[[str], object]

_NUMBER = r"\s*[+-]?(?:\d[\d,]*(?:\.\d*)?|\.\d+)"
_HEX = r"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_DATES = ("%Y-%m-%d", "%m-%d-%Y", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y", "%Y-%m")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M%p", " %I:%M %p", " %I:%M:%S %p")


def build_constraint(name: str, argument: str | None) -> Constraint:
    """Return the test that a constraint stands for, or raise `ValueError`."""
    kind = name.lower()
    if kind in _PLAIN and argument is None:
        return _PLAIN[kind]
    if kind == "regex" and argument is not None:
        try:
            # .NET names a group as (?<name>...).
            return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", argument), re.IGNORECASE).search
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"its regular expression is not valid ({error})") from None
    known = [*_PLAIN, *_BOUNDED, "regex"]
    if kind not in known:
        raise ValueError(f"{name!r} is not a route constraint. {suggest(name, known)}".rstrip("."))
    try:
        return _BOUNDED[kind](*map(int, (argument or "").split(",")))
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"the constraint {name!r} has the wrong arguments") from None


def _matching(pattern: str) -> Constraint:
    return re.compile(pattern, re.ASCII | re.IGNORECASE).fullmatch


_is_whole = _matching(r"\s*[+-]?0*\d{1,19}\s*")


def _between(low: int, high: int) -> Constraint:
    return lambda text: len(text) < 4000 and _is_whole(text) and low <= int(text) <= high


def _length(low: int, high: float | None = None) -> Constraint:
    return lambda text: low <= len(text) <= (low if high is None else high)


def _is_datetime(text: str) -> bool:
    def parses(parse: Callable[..., object], *layout: str) -> bool:
        try:
            return bool(parse(text.strip(), *layout))
        except ValueError:
            return False

    if re.match(r"\d{4}-\d\d-\d\d", text) and parses(datetime.fromisoformat):
        return True
    return any(parses(datetime.strptime, date + time) for date in _DATES for time in _TIMES)


def _is_file(text: str) -> bool:
    return re.search(r"\.[^.]", text.rpartition("/")[2]) is not None


_LONG = 2**63
_is_real = _matching(rf"{_NUMBER}(?:e[+-]?\d+)?\s*|nan|[+-]?infinity")
_PLAIN: dict[str, Constraint] = {
    "alpha": _matching(r"[a-z]*"),
    "bool": _matching(r"\s*(?:true|false)\s*"),
    "datetime": _is_datetime,
    "decimal": _matching(rf"{_NUMBER}\s*"),
    "double": _is_real,
    "file": _is_file,
    "float": _is_real,
    "guid": _matching(rf"[0-9a-f]{{32}}|{_HEX}|\{{{_HEX}\}}|\({_HEX}\)"),
    "int": _between(-(2**31), 2**31 - 1),
    "long": _between(-_LONG, _LONG - 1),
    "nonfile": lambda text: not _is_file(text),
    "required": bool,
}
_BOUNDED: dict[str, Callable[..., Constraint]] = {
    "length": _length,
    "max": lambda high: _between(-_LONG, high),
    "maxlength": lambda high: _length(0, high),
    "min": lambda low: _between(low, _LONG - 1),
    "minlength": lambda low: _length(low, float("inf")),
    "range": _between,
}
