"""Everything around the worker that a host owns, wired together for one start."""

from collections.abc import Callable, Mapping
from datetime import datetime

import httpx2

from fxhost._app.app import App
from fxhost._app.functions import Function
from fxhost._invoke.invocation import Invocation
from fxhost._invoke.pipeline import Pipeline
from fxhost._worker.channel import Channel
from fxhost._worker.uplink import Service

Webhook = Callable[[httpx2.Request, bool], httpx2.Response]
"""Answers a request that has been read and authorised. The flag is the client's `raise_errors`."""


class Services:
    """The clock, the stores, the pipeline and the listeners of one host."""

    def __init__(self, app: App, *, now: datetime | None, system_key: str) -> None:
        """Set up what the app may already use while it is imported."""
        self.uplink: dict[str, Service] = {}
        self.webhooks: dict[str, Webhook] = {}
        """By the lower-case name that follows `/runtime/webhooks/`."""

    def check(self, function: Function) -> None:
        """Raise `InvalidFunction` if a binding or schedule would make Azure drop it."""

    def start(self, functions: Mapping[str, Function], worker: Channel) -> None:
        """Begin to serve the functions that passed every check."""
        self.pipeline = Pipeline(worker)

    def invoke(
        self,
        function: Function,
        payload: object,
        inputs: Mapping[str, object],
        metadata: Mapping[str, object],
    ) -> Invocation:
        """Run one attempt of a function whose trigger is not HTTP."""
        raise NotImplementedError

    def run_by_admin(self, function: Function, text: str | None) -> Invocation:
        """Run a function with the `input` of `POST /admin/functions/{name}`."""
        raise NotImplementedError

    def reset(self) -> None:
        """Empty the stores and forget the invocations."""
        self.pipeline.invocations.clear()

    def close(self) -> None:
        """Stop, and raise any failure that still awaits its retry."""
