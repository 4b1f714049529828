"""Route templates: parsing one, and matching a path against it, as ASP.NET Core does."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from fxhost._http.constraints import Constraint, build_constraint

LONGEST_TEMPLATE = 2000

_TOKEN = re.compile(
    r"(?P<slash>/)"
    r"|(?P<literal>(?:\{\{|\}\}|[^{}/])++)"
    r"|\{(?P<parameter>(?:\{\{|\}\}|[^{}])*+)\}"
    r"|(?P<stray>.)",
    re.DOTALL,
)
_NAME = re.compile(r"(?P<stars>\*{0,2})(?P<name>[^:=?*/{}]+)")
# An argument ends at the parenthesis before the next constraint, the default, or the end.
_CONSTRAINT = re.compile(r":(?P<name>\w+)(?:\((?P<argument>.*?)\)(?=[:=]|\Z))?", re.DOTALL)


class Parameter(NamedTuple):
    name: str
    constraints: tuple[Constraint, ...] = ()
    optional: bool = False
    default: str | None = None
    takes_rest: bool = False

    @property
    def may_be_missing(self) -> bool:
        return self.optional or self.takes_rest or self.default is not None


Segment = tuple[str | Parameter, ...]
"""Literals, in lower case, and parameters in turn."""


class Template(NamedTuple):
    segments: tuple[Segment, ...]
    parameters: tuple[Parameter, ...]

    def match(self, path: Sequence[str]) -> dict[str, str] | None:
        """Return the route parameters of a path, which is split at its slashes, if it fits."""
        values: dict[str, str] = {}
        given = len(path) - (path[-1] == "")
        for position, segment in enumerate(self.segments):
            only = segment[0] if len(segment) == 1 else None
            if position >= given:
                if not (isinstance(only, Parameter) and only.may_be_missing):
                    return None
            elif not path[position]:
                return None
            elif isinstance(only, Parameter) and only.takes_rest:
                values[only.name] = "/".join(path[position:])
                return self._constrained(values)
            elif not _match_segment(segment, path[position], values):
                return None
        return self._constrained(values) if given <= len(self.segments) else None

    def _constrained(self, values: dict[str, str]) -> dict[str, str] | None:
        for name, constraints, optional, default, _ in self.parameters:
            if default is not None:
                values.setdefault(name, default)
            if name in values or not optional:
                for accepts in constraints:
                    if not accepts(values.get(name, "")):
                        return None
        return values


@lru_cache(maxsize=4096)
def parse_template(route: str) -> Template:
    """Parse a template that starts with `/`, or raise `ValueError` with what is wrong."""
    if len(route) > LONGEST_TEMPLATE:
        raise ValueError(f"it is longer than {LONGEST_TEMPLATE} characters")
    segments: list[list[str | Parameter]] = []
    for token in _TOKEN.finditer(route):
        text = token[token.lastgroup or 0].replace("{{", "{").replace("}}", "}")
        if token.lastgroup == "slash":
            segments.append([])
        elif token.lastgroup == "parameter":
            segments[-1].append(_parse_parameter(text))
        elif token.lastgroup == "stray":
            raise ValueError(f"it has an unpaired {text!r}; write a literal brace twice")
        elif "?" in text:
            raise ValueError("it has a '?' outside a parameter; a query is no part of a route")
        else:
            segments[-1].append(text.lower())
    if not segments[-1]:
        segments.pop()
    for position, segment in enumerate(segments, 1):
        _check_segment(segment, is_last=position == len(segments))
    parameters = [part for segment in segments for part in segment if isinstance(part, Parameter)]
    if len({parameter.name.lower() for parameter in parameters}) < len(parameters):
        raise ValueError("two of its parameters have the same name")
    return Template(tuple(map(tuple, segments)), tuple(parameters))


def _parse_parameter(text: str) -> Parameter:
    body, optional = text.removesuffix("?"), text.endswith("?")
    if not (head := _NAME.match(body)):
        raise ValueError(f"the parameter {{{text}}} has no valid name")
    constraints, position = [], head.end()
    while found := _CONSTRAINT.match(body, position):
        constraints.append(build_constraint(found["name"], found["argument"]))
        position = found.end()
    rest = body[position:]
    if rest and not rest.startswith("="):
        raise ValueError(f"the parameter {{{text}}} is not of the form {{name:constraint=default}}")
    if optional and (rest or head["stars"]):
        raise ValueError(f"the parameter {{{text}}} may already be missing; remove its '?'")
    default = rest[1:] if rest else None
    return Parameter(head["name"], tuple(constraints), optional, default, bool(head["stars"]))


def _check_segment(segment: list[str | Parameter], *, is_last: bool) -> None:
    if not segment:
        raise ValueError("it has two consecutive '/'")
    for position, part in enumerate(segment):
        if not isinstance(part, Parameter):
            continue
        before = segment[position - 1] if position else None
        if isinstance(before, Parameter):
            raise ValueError("it has two parameters with nothing between them")
        if part.takes_rest and not (is_last and len(segment) == 1):
            raise ValueError("a catch-all parameter must be the whole of the last segment")
        if part.optional and len(segment) > 1 and (before != "." or part is not segment[-1]):
            raise ValueError("an optional part of a segment must be its last, and follow a '.'")


def _match_segment(segment: Segment, text: str, values: dict[str, str]) -> bool:
    last = segment[-1]
    if len(segment) == 1:
        if isinstance(last, str):
            return text.lower() == last
        values[last.name] = text
        return True
    found = _match_parts(segment, text)
    if found is None and isinstance(last, Parameter) and last.optional and not text.endswith("."):
        found = _match_parts(segment[:-2], text)
    values.update(found or {})
    return found is not None


def _match_parts(parts: Segment, text: str) -> dict[str, str] | None:
    """Locate each literal from the right, leaving at least a character for each parameter."""
    lowered = "".join(character.lower()[0] for character in text)
    values, end = {}, len(text)
    waiting: Parameter | None = None
    for part in reversed(parts):
        if isinstance(part, Parameter):
            waiting = part
            continue
        start = lowered.rfind(part, 0, max(end - 1, 0) if waiting else end)
        if start < 0 or (not waiting and start + len(part) != end):
            return None
        if waiting:
            values[waiting.name] = text[start + len(part) : end]
        waiting, end = None, start
    if waiting:
        values[waiting.name] = text[:end]
    return values if bool(waiting) == bool(end) else None
