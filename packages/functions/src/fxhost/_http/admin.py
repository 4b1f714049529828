"""The host's own endpoints under `/admin`."""

import re
from collections.abc import Mapping

import httpx2

from fxhost._app.dotnet import parse_json
from fxhost._app.functions import Function
from fxhost._errors import BindingError, FxhostError
from fxhost._http.request import Incoming
from fxhost._http.response import respond, respond_json
from fxhost._invoke.binding_type import PayloadError
from fxhost._invoke.direct import invoke
from fxhost._invoke.invocation import Delivery, Invocation
from fxhost._invoke.pipeline import Pipeline
from fxhost.events import Blob

__tracebackhide__ = True

NEEDS_NO_KEY = ("/admin/host/ping", "/admin/warmup")


class Admin:
    def __init__(
        self,
        functions: Mapping[str, Function],
        load_errors: Mapping[str, FxhostError],
        pipeline: Pipeline,
    ) -> None:
        self._functions = {name.lower(): function for name, function in functions.items()}
        self._errors = {name.lower(): [str(error)] for name, error in load_errors.items()}
        self._pipeline = pipeline
        self._is_warm = False

    def handle(self, incoming: Incoming) -> httpx2.Response:
        """Answer an authorised request."""
        match incoming.method, incoming.path.lower().strip("/").split("/")[1:]:
            case "GET" | "POST", ["host", "ping"]:
                return respond(200)
            case "GET", ["host", "status"]:
                return respond_json({"state": "Running"})
            case "GET" | "POST", ["warmup"]:
                self._warm_up(incoming)
                return respond(200)
            case "GET", ["functions"]:
                return respond_json([_describe(f) for f in self._functions.values()])
            case "GET", ["functions", name] if name in self._functions:
                return respond_json(_describe(self._functions[name]))
            case "GET", ["functions", name, "status"] if name in {*self._functions, *self._errors}:
                return respond_json({"errors": self._errors[name]} if name in self._errors else {})
            case "POST", ["functions", name] if name in self._functions:
                return self._run(self._functions[name], incoming)
        return respond(
            404, why="Azure keeps /admin for the host, which has no such endpoint or function."
        )

    def _run(self, function: Function, incoming: Incoming) -> httpx2.Response:
        usage = 'Send a JSON object such as {"input": "text"}.'
        if not re.search(r"[/+]json\b", incoming.headers.get("content-type", "")):
            return respond(415, why=usage)
        try:
            fields = parse_json(incoming.request.read().decode("utf-8-sig")).items()
        except (AttributeError, ValueError):
            return respond(400, why=usage)
        text = next((value for name, value in fields if name.lower() == "input"), None)
        if isinstance(text, dict | list):
            return respond(400, why=usage)
        incoming.report(self._invoke(function, None if text is None else str(text)))
        return respond(202)

    def _invoke(self, function: Function, text: str | None) -> Invocation:
        payloads = {"timertrigger": None, "blobtrigger": Blob(path=text or "")}
        try:
            return invoke(self._pipeline, function, payloads.get(function.trigger.kind, text))
        except PayloadError as error:
            return self._pipeline.run(function, Delivery(None, refusal=BindingError(str(error))))

    def _warm_up(self, incoming: Incoming) -> None:
        was_warm, self._is_warm = self._is_warm, True
        for function in () if was_warm else self._functions.values():
            if function.trigger.kind == "warmuptrigger" and not function.disabled:
                incoming.report(invoke(self._pipeline, function))


def _describe(function: Function) -> dict[str, object]:
    return {
        "name": function.name,
        "language": "python",
        "isDisabled": function.disabled,
        "invoke_url_template": function.route and f"http://localhost{function.route.lower()}",
        "config": {"bindings": [dict(binding.declaration) for binding in function.bindings]},
    }
