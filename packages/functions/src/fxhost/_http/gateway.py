"""The way of a request through the host: limits, route, key, function, response."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import cached_property

import httpx2

from fxhost._app.app import App
from fxhost._app.functions import Function
from fxhost._errors import FxhostError
from fxhost._http.admin import NEEDS_NO_KEY, Admin
from fxhost._http.cors import cors_headers, is_preflight
from fxhost._http.exchange import Exchanges
from fxhost._http.keys import Keys, auth_level
from fxhost._http.request import Incoming
from fxhost._http.response import respond
from fxhost._http.routes import route_table
from fxhost._http.throttle import Throttle
from fxhost._http.trigger import HttpTrigger
from fxhost._invoke.pipeline import Pipeline

__tracebackhide__ = True

_LONGEST_REQUEST_LINE = 8 * 1024
_MOST_HEADER_BYTES = 32 * 1024
_LARGEST_BODY = 100 * 1024 * 1024

Webhook = Callable[[httpx2.Request, bool], httpx2.Response]
"""Answers a request that has been read and authorised. The flag is the client's `raise_errors`."""


class Gateway:
    """Answers requests as the Functions host does. Any thread may call it, and many at once."""

    def __init__(
        self,
        app: App,
        functions: Mapping[str, Function],
        load_errors: Mapping[str, FxhostError],
        pipeline: Pipeline,
        keys: Keys,
        webhooks: Mapping[str, Webhook],
        exchanges: Exchanges | None,
    ) -> None:
        """`exchanges` carries the bodies of an app that streams."""
        self._app, self._pipeline, self._keys, self._webhooks = app, pipeline, keys, webhooks
        self._functions, self._load_errors = functions, load_errors
        self.routes = route_table(tuple(functions.values()))
        self.refusals: deque[str] = deque(maxlen=10)
        """Why the latest requests that reached no function did not."""
        self._custom_headers = app.settings.options("extensions.http.customHeaders")
        limit = app.settings.get("FUNCTIONS_REQUEST_BODY_SIZE_LIMIT") or ""
        self._largest_body = int(limit) if limit.isdecimal() else _LARGEST_BODY
        self._trigger = HttpTrigger(pipeline, Throttle.of(app.settings), exchanges)

    def handle(
        self, request: httpx2.Request, *, raise_errors: bool, supply_key: bool
    ) -> httpx2.Response:
        """Answer a request. With `supply_key`, one without a key gets the weakest that will do."""
        incoming = Incoming(request, raise_errors=raise_errors, supply_key=supply_key)
        response = self._refuse(incoming) or self._dispatch(incoming)
        if why := response.extensions.get("fxhost"):
            self.refusals.append(f"{incoming.method} {incoming.path} {response.status_code}: {why}")
        if self._custom_headers or self._app.cors:
            for name, value in (self._custom_headers | cors_headers(self._app, incoming)).items():
                response.headers.setdefault(name, value)
        if incoming.method == "HEAD":
            response.close()
            return respond(response.status_code, headers=response.headers.multi_items())
        return response

    def close(self) -> None:
        self._trigger.close()

    def _refuse(self, incoming: Incoming) -> httpx2.Response | None:
        """Answer what never gets as far as routing."""
        headers = incoming.headers
        if len(incoming.target) > _LONGEST_REQUEST_LINE:
            return respond(414, why="The URL is over 8 KiB.")
        if sum(map(len, (*headers, *headers.values()))) > _MOST_HEADER_BYTES:
            return respond(431, why="The headers are over 32 KiB.")
        if not (length := headers.get("content-length", "0")).isdecimal():
            return respond(400, why="Content-Length is not a number.")
        if int(length) > self._largest_body:
            return respond(413, why="The body is over FUNCTIONS_REQUEST_BODY_SIZE_LIMIT.")
        return respond(204) if self._app.cors and is_preflight(self._app, incoming) else None

    def _dispatch(self, incoming: Incoming) -> httpx2.Response:
        path = incoming.path.lower()
        if path.startswith("/admin/"):
            level = "anonymous" if path.rstrip("/") in NEEDS_NO_KEY else "admin"
            return self._challenge(incoming, level) or self._admin.handle(incoming)
        if path.startswith("/runtime/webhooks/"):
            return self._webhook(incoming)
        if not (found := self.routes.find(incoming.method, incoming.path)):
            return self._no_route(incoming)
        function, route_values = found
        if refusal := self._challenge(incoming, auth_level(function), function):
            return refusal
        if function.disabled and incoming.key != self._keys.master:
            return respond(404, why=f"The function {function.name!r} is disabled by a setting.")
        return self._trigger.call(function, route_values, incoming)

    def _challenge(
        self, incoming: Incoming, level: str, function: Function | None = None
    ) -> httpx2.Response | None:
        if level == "anonymous":
            return None
        key = incoming.key
        if key is None and incoming.supply_key:
            key = incoming.headers["x-functions-key"] = self._keys.weakest_for(level)
        if self._keys.admit(key, level):
            return None
        subject = f"{function.place}: {function.name!r}" if function else "This endpoint"
        return respond(
            401,
            why=f"{subject} has the auth level {level!r}, and the request has "
            f"{'no' if key is None else 'the wrong'} key. Send one of host.keys as x-functions-key "
            "or ?code=, or make the function anonymous.",
        )

    def _webhook(self, incoming: Incoming) -> httpx2.Response:
        webhook = self._webhooks.get(incoming.path.lower().split("/")[3])
        if webhook is None:
            return respond(404, why="No binding of this app has that webhook.")
        incoming.request.read()
        refusal = self._challenge(incoming, "system")
        return refusal or webhook(incoming.request, incoming.raise_errors)

    def _no_route(self, incoming: Incoming) -> httpx2.Response:
        if incoming.path != "/":
            why = self.routes.explain_miss(incoming.method, incoming.path)
            return respond(404, why=why)
        if self._app.settings.is_on("AzureWebJobsDisableHomepage"):
            return respond(204)
        page = b"<!doctype html><title>Your function app is up and running</title>"
        return respond(200, page, [("content-type", "text/html")])

    @cached_property
    def _admin(self) -> Admin:
        return Admin(self._functions, self._load_errors, self._pipeline)
