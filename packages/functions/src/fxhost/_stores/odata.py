"""The filters of table queries: comparisons, joined by `and`, `or`, `not` and brackets."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any
from uuid import UUID

from fxhost._clock import as_utc
from fxhost._stores.rules import StoreError

DEEPEST = 32

_TOKEN = re.compile(r"\w*'(?:[^']|'')*'|[\w.+-]+|\S")
_NUMBER = re.compile(r"(-?\d+)[Ll]?|(-?\d+(?:\.\d+)?(?:[Ee][+-]?\d+)?)[DdFfMm]?")
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "gt", "ge", "lt", "le")}
_QUOTED: dict[str, Callable[[str], object]] = {
    "": str,
    "datetime": lambda text: as_utc(datetime.fromisoformat(text)),
    "guid": UUID,
    "x": bytes.fromhex,
    "binary": bytes.fromhex,
}


class FilterError(StoreError):
    """A filter is wrong, or uses more of OData than is understood here."""


@dataclass(frozen=True)
class Filter:
    passes: Callable[[Mapping[str, Any]], bool]
    fixed: Mapping[str, str] = field(default_factory=dict)
    """The text that some properties must have, which spares a query the rest of the table."""


@lru_cache(maxsize=256)
def parse_filter(text: str) -> Filter:
    """Return the test that a filter stands for. An empty one passes everything."""
    tokens = _TOKEN.findall(text)[::-1]
    if not tokens:
        return Filter(lambda _: True)
    try:
        test = _any_of(tokens, 0)
        if tokens:
            raise ValueError(f"{tokens[-1]!r} is out of place")
    except (IndexError, ValueError, OverflowError) as error:
        reason = "it ends too soon" if isinstance(error, IndexError) else error
        raise FilterError(f"The filter {text[:200]!r} is not understood: {reason}.") from None
    return test


def _any_of(tokens: list[str], depth: int) -> Filter:
    groups = [[_term(tokens, depth)]]
    while tokens and tokens[-1] in ("and", "or"):
        if tokens.pop() == "or":
            groups.append([])
        groups[-1].append(_term(tokens, depth))
    required = groups[0] if len(groups) == 1 else []
    return Filter(
        lambda entity: any(all(test.passes(entity) for test in group) for group in groups),
        {name: text for test in required for name, text in test.fixed.items()},
    )


def _term(tokens: list[str], depth: int) -> Filter:
    if depth > DEEPEST:
        raise ValueError(f"it is nested more than {DEEPEST} deep")
    first = tokens.pop()
    if first == "not":
        negated = _term(tokens, depth + 1)
        return Filter(lambda entity: not negated.passes(entity))
    if first == "(":
        inner = _any_of(tokens, depth + 1)
        if tokens.pop() != ")":
            raise ValueError("a bracket is not closed")
        return inner
    if not first.isidentifier() or not (compare := _COMPARISONS.get(tokens.pop())):
        raise ValueError(f"expected a comparison such as Price gt 5 at {first!r}")
    literal = _literal(tokens.pop())
    return Filter(
        lambda entity: _alike(entity.get(first), literal) and compare(entity[first], literal),
        {first: literal} if compare is operator.eq and isinstance(literal, str) else {},
    )


def _literal(token: str) -> object:
    prefix, quote, rest = token.partition("'")
    if quote and rest and prefix.lower() in _QUOTED:
        return _QUOTED[prefix.lower()](rest[:-1].replace("''", "'"))
    if token in ("true", "false"):
        return token == "true"
    if number := _NUMBER.fullmatch(token):
        return int(number[1]) if number[1] else float(number[2])
    raise ValueError(f"{token!r} is not a value")


def _alike(value: object, literal: object) -> bool:
    """A property that is missing, or of another type, passes no comparison."""
    if isinstance(value, bool) or isinstance(literal, bool):
        return type(value) is type(literal)
    return isinstance(value, int | float if isinstance(literal, int | float) else type(literal))
