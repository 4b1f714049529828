"""An HTTP request, as the host hands it to a function."""

import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote

import httpx2

from fxhost import _rpc as rpc
from fxhost._app.functions import Function
from fxhost._http.template import parse_template
from fxhost._invoke.invocation import Delivery, Invocation
from fxhost._invoke.values import json_overlay

__tracebackhide__ = True


class Incoming:
    """A request, taken apart once, with what its client asked of the host."""

    def __init__(self, request: httpx2.Request, *, raise_errors: bool, supply_key: bool) -> None:
        self.request = request
        self.raise_errors, self.supply_key = raise_errors, supply_key
        self.method = request.method
        self.target = request.url.raw_path.decode()
        raw_path, _, query = self.target.partition("?")
        self.path = _decode_path(raw_path) if "%" in raw_path else raw_path
        self.query = parse_qsl(query, keep_blank_values=True) if query else []
        self.headers = dict(pairs := request.headers.multi_items())
        if len(self.headers) < len(pairs):
            self.headers = _joined(pairs)

    @property
    def key(self) -> str | None:
        """The access key. A wrong header is not rescued by a right `code`."""
        if "x-functions-key" in self.headers:
            return self.headers["x-functions-key"].partition(",")[0]
        return next((value for name, value in self.query if name.lower() == "code"), None)

    def report(self, invocation: Invocation) -> None:
        """Raise a function's failure, unless the client wants what Azure would answer."""
        if invocation.error is not None and self.raise_errors:
            raise invocation.error

    def delivery(
        self, function: Function, route_values: Mapping[str, str], body: bytes
    ) -> Delivery:
        """Return what the function is called with."""
        data = rpc.TypedData()
        http = data.http
        http.method = self.method
        http.url = f"{self.request.url.scheme}://{self.headers.get('host', '')}{self.target}"
        http.headers.update(self.headers)
        if route_values:
            http.params.update(route_values)
        if self.query:
            http.query.update(_joined([pair for pair in self.query if pair[1]]))
        if body:
            http.body.bytes = body
        return Delivery(
            data,
            binding_data=lambda: self._binding_data(function, route_values, body),
            trace_parent=self.headers.get("traceparent", ""),
            trace_state=self.headers.get("tracestate", ""),
        )

    def _binding_data(
        self, function: Function, route_values: Mapping[str, str], body: bytes
    ) -> dict[str, object]:
        pairs = list(json_overlay(body.decode("utf-8-sig", errors="replace")).items())
        pairs += [pair for pair in self.query if pair[0].lower() != "code"]
        parameters = parse_template(str(function.route)).parameters
        pairs += [(name, route_values.get(name, "")) for name, *_ in parameters]
        whole = [("Query", dict(self.query)), ("Headers", self.headers)]
        return dict({name.lower(): (name, value) for name, value in [*whole, *pairs]}.values())


def _decode_path(raw: str) -> str:
    """Decode a path but for its `%2F`, then resolve its dot segments."""
    pieces = re.split("(%2[fF])", raw)
    pieces[::2] = map(unquote, pieces[::2])
    segments: list[str] = []
    for segment in "".join(pieces).split("/")[1:]:
        if segment == "..":
            del segments[-1:]
        elif segment != ".":
            segments.append(segment)
    return "/" + "/".join(segments)


def _joined(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """Join the values of a repeated name with commas, under its first spelling."""
    groups: dict[str, tuple[str, list[str]]] = {}
    for name, value in pairs:
        groups.setdefault(name.lower(), (name, []))[1].append(value)
    return {name: ",".join(values) for name, values in groups.values()}
