"""Calling the function that a request has reached, with its body whole or streamed."""

from collections.abc import Callable, Mapping
from functools import partial

import httpx2

from fxhost import _rpc as rpc
from fxhost._app.functions import Function
from fxhost._errors import BindingError, warn
from fxhost._http.exchange import Exchanges
from fxhost._http.request import Incoming
from fxhost._http.response import check_length, respond, response_of
from fxhost._http.throttle import Throttle
from fxhost._ids import new_guid
from fxhost._invoke.invocation import Delivery, Invocation
from fxhost._invoke.pipeline import Pipeline

__tracebackhide__ = True


class HttpTrigger:
    def __init__(
        self, pipeline: Pipeline, throttle: Throttle | None, exchanges: Exchanges | None
    ) -> None:
        """Only an app that has turned HTTP streaming on has `exchanges`."""
        self._pipeline, self._throttle, self._exchanges = pipeline, throttle, exchanges

    def call(
        self, function: Function, values: Mapping[str, str], incoming: Incoming
    ) -> httpx2.Response:
        """Return the function's answer. `values` are those of its route's parameters."""
        if self._exchanges is None:
            delivery = incoming.delivery(function, values, _whole_body(function, incoming))
        else:
            delivery = incoming.delivery(function, values, b"")._replace(
                data=rpc.TypedData(http=rpc.RpcHttp(params=values)), invocation_id=new_guid()
            )
        if not (invoke := self._admit(function, delivery)):
            return respond(429, why="More requests are under way than maxOutstandingRequests.")
        if self._exchanges is None:
            return _answer(function, invoke(), incoming)
        return self._exchanges.begin(incoming, str(delivery.invocation_id), invoke)

    def close(self) -> None:
        if self._exchanges is not None:
            self._exchanges.close()

    def _admit(self, function: Function, delivery: Delivery) -> Callable[[], Invocation] | None:
        invoke = partial(self._pipeline.run, function, delivery)
        if self._throttle is None:
            return invoke
        return partial(self._throttle.run, invoke) if self._throttle.admit() else None


def _whole_body(function: Function, incoming: Incoming) -> bytes:
    body = incoming.request.read()
    if body and "content-length" not in incoming.headers:
        warn(
            f"A chunked request reaches {function.name!r} with an empty body, as in Azure. "
            "Send a Content-Length, or turn on HTTP streaming.",
            function.file,
            function.line,
        )
        return b""
    return body


def _answer(function: Function, invocation: Invocation, incoming: Incoming) -> httpx2.Response:
    if invocation.succeeded:
        try:
            response = response_of(function, invocation)
            if incoming.method != "HEAD":
                check_length(response)
            return response
        except BindingError as error:
            invocation.error = error
    incoming.report(invocation)
    return respond(500)
