"""Everything around the worker that a host owns, wired together for one start."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

import httpx2

from fxhost._access.places import Places
from fxhost._app.app import App
from fxhost._app.functions import Function
from fxhost._bindings.checks import check_binding, warn_of_idle_retry
from fxhost._bindings.registry import BINDING_TYPES
from fxhost._clock import Clock
from fxhost._durable import is_durable
from fxhost._http.gateway import Webhook
from fxhost._invoke.binding_type import Bound, Surroundings
from fxhost._invoke.pipeline import Pipeline
from fxhost._sdk.service import StorageService
from fxhost._triggers.registry import listen
from fxhost._triggers.scheduler import Scheduler
from fxhost._triggers.webhook import answer_event_grid
from fxhost._worker.channel import Channel
from fxhost._worker.uplink import Service

if TYPE_CHECKING:
    from fxhost._durable.task_hub import TaskHub

__tracebackhide__ = True


class Services:
    """The clock, the stores, the pipeline and the listeners of one host."""

    send: Callable[[httpx2.Request], httpx2.Response]
    """Answers a request to the app's own routes. Set before `start`."""

    def __init__(self, app: App, *, now: datetime | None, system_key: str) -> None:
        """Set up what the app may already use while it is imported."""
        self.settings = app.settings
        self.clock = Clock(now)
        self.storage = StorageService(app, self.clock)
        self.accounts = self.storage.accounts
        self.places = Places(app, self.accounts)
        self.types = dict(BINDING_TYPES)
        surroundings = Surroundings(app.settings, self.clock, self.accounts)
        self.pipeline = Pipeline(self.types, surroundings, self.storage.unsupported)
        self.scheduler = Scheduler(self.clock, self.pipeline.invocations)
        self.uplink: dict[str, Service] = self.storage.uplink
        self.webhooks: dict[str, Webhook] = {}
        """By the lower-case name that follows `/runtime/webhooks/`."""
        self._functions: Mapping[str, Function] = {}
        self._system_key = system_key
        self.task_hub: TaskHub | None = None
        """Only a durable app has one."""

    def check(self, function: Function) -> None:
        """Raise `InvalidFunction` if a binding or schedule would make Azure drop it."""
        for binding in function.bindings:
            check_binding(self.pipeline.bind(function, binding))

    def start(self, functions: Mapping[str, Function], worker: Channel) -> None:
        """Begin to serve the functions that passed every check."""
        self._functions = functions
        self.places.add(self._bindings())
        self.scheduler.is_open = True
        self.pipeline.worker = worker
        self.storage.catch_up()
        self.webhooks["eventgrid"] = partial(answer_event_grid, functions, self.pipeline)
        if any(map(is_durable, functions.values())):
            from fxhost._durable.task_hub import TaskHub

            parts = self.settings, self.pipeline, self.scheduler, self.send, self._system_key
            self.task_hub = hub = TaskHub(list(functions.values()), *parts)
            self.types |= hub.types
            self.uplink |= hub.uplink
            self.webhooks["durabletask"] = hub.answer_link
            self.scheduler.sources.append(hub)
        self._listen()
        for function in functions.values():
            if function.retry:
                warn_of_idle_retry(self.pipeline.bind(function, function.trigger))

    def reset(self) -> None:
        """Start again with empty stores. Then raise any failure that still awaited its retry."""
        self.clock.reset()
        if self.task_hub:
            self.task_hub.close()
            self.task_hub.reset()
        self.pipeline.invocations.clear()
        self.pipeline.inputs.clear()
        for account in self.accounts:
            account.reset()
        self.storage.restore()
        self._listen()
        self.scheduler.failures.close()

    def close(self) -> None:
        """Stop, and raise any failure that still awaits its retry."""
        self.scheduler.is_open = False
        if self.task_hub:
            self.task_hub.close()
        self.scheduler.failures.close()

    def _bindings(self) -> Iterator[Bound]:
        for function in self._functions.values():
            yield from (self.pipeline.bind(function, binding) for binding in function.bindings)

    def _listen(self) -> None:
        for bound in self._bindings():
            if bound.type.prepare and bound.binding.direction == "out":
                bound.type.prepare(bound)
        functions, scheduler = self._functions.values(), self.scheduler
        scheduler.listeners = listen(functions, self.pipeline, scheduler.failures)
