"""The route table. The first function that fits wins, in order of name."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from fxhost._app.functions import Function
from fxhost._errors import AppLoadError, InvalidFunction
from fxhost._http.keys import auth_level
from fxhost._http.template import Parameter, Template, parse_template
from fxhost._worker.channel import Finding
from fxhost_core.errors import suggest


class RouteCheck:
    """The start-up check of each function's route, to be called in order of name."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._taken: dict[str, list[Function]] = {}

    def __call__(self, function: Function) -> None:
        if function.route is None:
            return
        auth_level(function)
        if not isinstance(function.trigger.get("methods", []), list):
            raise InvalidFunction('Its methods must be a list, such as ["get"].')
        own = function.route[len(self._prefix.strip("/")) + 1 :].strip("/").lower()
        if own.startswith(("admin", "runtime")):
            raise InvalidFunction(
                f"Its route {own!r} conflicts with one or more built in routes. Choose one that "
                "starts with neither 'admin' nor 'runtime'."
            )
        for other in self._taken.setdefault(own, []):
            if _share_methods(function, other):
                raise InvalidFunction(
                    f"Its route {own!r} conflicts with the route of {other.name!r} "
                    f"({other.place}). Give them different routes or methods."
                )
        self._taken[own].append(function)


class _Route(NamedTuple):
    rank: int
    function: Function
    template: Template


class _Node:
    """The routes that begin with some segments. `None` stands for any that is not a literal."""

    def __init__(self) -> None:
        self.children: dict[str | None, _Node] = {}
        self.routes: list[_Route] = []


class RouteTable:
    def __init__(self, functions: Sequence[Function]) -> None:
        self._root = _Node()
        self._routes = [_Route(rank, f, _template(f)) for rank, f in enumerate(functions)]
        for route in self._routes:
            node = self._root
            for first, *more in route.template.segments:
                if isinstance(first, Parameter) and first.may_be_missing and not more:
                    break
                key = first if isinstance(first, str) and not more else None
                node = node.children.setdefault(key, _Node())
            node.routes.append(route)
        self.findings = list(self._hidden_routes())

    def find(self, method: str, path: str) -> tuple[Function, dict[str, str]] | None:
        """Return the function that answers a decoded path, with its route parameters."""
        segments = path.split("/")[1:]
        for _, function, template in self._candidates(segments):
            allowed = function.methods is None or method in function.methods
            if allowed and (values := template.match(segments)) is not None:
                return function, values
        return None

    def explain_miss(self, method: str, path: str) -> str:
        segments = path.split("/")[1:]
        for _, function, template in self._candidates(segments):
            if template.match(segments) is not None:
                methods = ", ".join(function.methods or ())
                return f"{function.name!r} has this route, but takes only {methods}, not {method}."
        routes = [str(route.function.route) for route in self._routes[:100]]
        return f"No route fits. {suggest(path[:200], routes)}"

    def _candidates(self, path: Sequence[str | None]) -> list[_Route]:
        nodes, routes = [self._root], list(self._root.routes)
        for segment in path:
            keys = (None,) if segment is None else (segment.lower(), None)
            nodes = [node.children[key] for node in nodes for key in keys if key in node.children]
            if not nodes:
                break
            for node in nodes:
                routes += node.routes
        routes.sort()
        return routes

    def _hidden_routes(self) -> Iterator[Finding]:
        for rank, function, template in self._routes:
            literals = [
                first if isinstance(first, str) and not more else None
                for first, *more in template.segments
            ]
            for other in self._candidates(literals):
                if (
                    other.rank < rank
                    and _share_methods(function, other.function)
                    and _covers(other.template, template, literals)
                ):
                    yield Finding(
                        f"{function.route} never reaches {function.name!r}: Azure tries routes in "
                        f"order of function name, and {other.function.route} of "
                        f"{other.function.name!r} takes its requests. Rename one function, or add "
                        "a constraint such as {id:int}.",
                        function.file,
                        function.line,
                    )
                    break


@lru_cache(maxsize=32)
def route_table(functions: tuple[Function, ...]) -> RouteTable:
    return RouteTable([function for function in functions if function.route is not None])


def _covers(earlier: Template, later: Template, literals: list[str | None]) -> bool:
    """Whether `earlier` takes every path that `later` would."""
    shapes = [literals]
    if later.parameters and (last := later.parameters[-1]).may_be_missing:
        shapes += [literals[:-1]] if later.segments[-1] == (last,) else []
        shapes += [[*literals, *[None] * 100]] if last.takes_rest else []
    # A stand-in for any text. Two lengths, so that no constraint happens to accept both.
    paths = [[text or "\0" * size for text in shape] for shape in shapes for size in (1, 1000)]
    return all(earlier.match(path or [""]) is not None for path in paths)


def _share_methods(one: Function, other: Function) -> bool:
    return one.methods is None or other.methods is None or bool({*one.methods} & {*other.methods})


def _template(function: Function) -> Template:
    assert function.route is not None
    try:
        return parse_template(function.route)
    except ValueError as error:
        fix = ""
        if str(function.trigger.get("route", "")).startswith("/") and "//" in function.route:
            fix = (
                " Remove the route's leading slash. AsgiFunctionApp and WsgiFunctionApp always "
                'have one, so they need "extensions": {"http": {"routePrefix": ""}} in host.json.'
            )
        raise AppLoadError(
            f"{function.place}: Azure would not start, because the route {function.route[1:]!r} "
            f"of {function.name!r} is not valid: {error}.{fix}"
        ) from None
