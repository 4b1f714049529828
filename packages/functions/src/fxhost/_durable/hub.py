"""One host's task hub, joined to its bindings, its scheduler, its webhooks and its uplink."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

import httpx2

from fxhost._app.functions import Function
from fxhost._durable import shims
from fxhost._durable.activities import Activities
from fxhost._durable.agenda import Agenda
from fxhost._durable.bindings import binding_types
from fxhost._durable.catalog import Catalog
from fxhost._durable.codec import Codec
from fxhost._durable.engine import Engine
from fxhost._durable.errors import NotFound, OrchestrationLimitError
from fxhost._durable.events import Status
from fxhost._durable.instance import Instance
from fxhost._durable.management import Management
from fxhost._durable.reports import Reporter
from fxhost._durable.router import ROOT, Exchange, Links
from fxhost._invoke.binding_type import Bound
from fxhost._triggers.timers import refuse_long_advance

if TYPE_CHECKING:
    from fxhost._services import Services

__tracebackhide__ = True

_ORIGIN = "http://localhost"
_OPTIONS = "extensions.durableTask"


class Hub:
    def __init__(self, services: "Services", functions: list[Function], system_key: str) -> None:
        self._services = services
        self._functions = functions
        self._links = Links(self._option("hubName", "TestHubName"), system_key)
        self._notes: dict[str, object] = {}
        self._keeps_failures = False
        self.reset()
        services.types |= binding_types(self._bind_client)
        services.scheduler.sources.append(self)
        services.webhooks["durabletask"] = self._answer_link
        services.uplink |= {
            shims.HTTP: self._serve_http,
            shims.RPC: self._serve_rpc,
            shims.WAIT: self._serve_wait,
            shims.NOTE: self._notes.__setitem__,
        }

    def reset(self) -> None:
        """Begin with no instances, no entities and no stubs."""
        services, codec = self._services, self._codec()
        self.agenda = agenda = Agenda(services.clock)
        catalog = Catalog(self._functions, services.pipeline, agenda)
        invocations = services.pipeline.invocations
        activities = Activities(catalog, codec, agenda, invocations, services.send)
        reporter = Reporter(codec, services.settings.redact)
        self.engine = Engine(catalog, codec, agenda, activities, reporter)
        replaces_any = self._option("overridableExistingInstanceStates").lower() == "anystate"
        self.management = Management(self.engine, self._option("defaultVersion"), replaces_any)

    def close(self) -> None:
        """Run nothing more, and pass on the failures that no test has seen."""
        with self.agenda.lock:
            self.agenda.halted = True
            self._report_failures()

    def backlog(self) -> int:
        with self.agenda.lock:
            return self.agenda.busy or bool(self.engine.unreported)

    def step(self) -> bool:
        with self.agenda.lock:
            first, self.agenda.halted = self.agenda.rounds, False
            self.agenda.settle()
            if not self._keeps_failures:
                self._report_failures()
            return self.agenda.rounds > first

    def complete(self, instance_id: str) -> Instance:
        """Run the whole app until an instance has finished, and raise unless it completed."""
        scheduler, first = self._services.scheduler, self.agenda.rounds
        with self._keeping_failures():
            scheduler.drain()
            for moment in self._moments(instance_id, first):
                scheduler.advance_to(moment)
        with self.agenda.lock:
            instance = self.management.seen(self.management.find(instance_id))
            if instance.status is not Status.COMPLETED:
                raise self.engine.reporter.failed(instance)
            return instance

    def _moments(self, instance_id: str, first_round: int) -> Iterator[datetime]:
        """Yield each next moment at which anything is due, until the instance has finished."""
        clock, horizon = self._services.clock, None
        while not (instance := self.management.find(instance_id)).finished:
            with self.agenda.lock:
                due, timer = clock.next_due, self.agenda.next_due
                # The app's timer functions never run out, so they are no reason to go on.
                if due is None or not (timer or clock.has_one_off_alarms):
                    raise self.engine.reporter.stuck(self.management.family(instance))
                if timer is None:
                    self.agenda.rounds += 1  # So that a retry with no end also meets the limit.
                self._check_steps(instance, first_round)
            if timer and timer not in (due, horizon):
                refuse_long_advance(self._services.scheduler.listeners, horizon := timer)
            yield due

    def _check_steps(self, instance: Instance, first_round: int) -> None:
        try:
            self.agenda.check_steps(first_round)
        except OrchestrationLimitError as limit:
            family = self.management.family(instance)
            if any(member.sleeping for member in family):
                raise
            raise self.engine.reporter.stuck(family) from limit  # It is others that go on.

    @contextmanager
    def _keeping_failures(self) -> Iterator[None]:
        """One who asks about one orchestration is not told that another has failed."""
        kept, self._keeps_failures = self._keeps_failures, True
        try:
            yield
        finally:
            self._keeps_failures = kept

    def _report_failures(self) -> None:
        for error in self.engine.unreported.values():
            self._services.scheduler.failures.final(error, "No orchestrator or test awaited it.")
        self.engine.unreported.clear()

    def _codec(self) -> Codec:
        if any(b.get("durableRequiresGrpc") for f in self._functions for b in f.bindings):
            from fxhost._durable.v2.codec import ProtobufCodec

            return ProtobufCodec(self._notes)
        from fxhost._durable.v1.codec import JsonCodec

        return JsonCodec()

    def _option(self, name: str, default: str = "") -> str:
        text = self._services.settings.option(f"{_OPTIONS}.{name}", str, default)
        is_setting = text.startswith("%") and text.endswith("%")
        return (self._services.settings.get(text[1:-1]) or default) if is_setting else text

    def _bind_client(self, client: Bound) -> str:
        if client.text("taskHub").lower() not in ("", self._links.task_hub.lower()):
            client.warn(
                f"names a task hub that is not the {_OPTIONS}.hubName of host.json. Here it "
                "reaches the app's own hub, but in Azure this app would not run what it starts."
            )
        return self._client_binding

    @cached_property
    def _client_binding(self) -> str:
        return json.dumps(
            {
                "taskHubName": self._links.task_hub,
                "creationUrls": {},
                "managementUrls": self._links.of("INSTANCEID", httpx2.URL(_ORIGIN)),
                "baseUrl": _ORIGIN + ROOT,
                "httpBaseUrl": _ORIGIN + ROOT,
                "requiredQueryStringParameters": self._links.query,
                "rpcBaseUrl": shims.ADDRESS,
            }
        )

    def _answer(self, request: httpx2.Request, run_app: Callable[[], object]) -> httpx2.Response:
        with self.agenda.lock:
            return Exchange(self.management, self._links, request, run_app).respond()

    def _answer_link(self, request: httpx2.Request, raise_errors: bool) -> httpx2.Response:
        def drain() -> None:
            with self._keeping_failures(), self.agenda.released(calls_back=False):
                self._services.scheduler.drain(raise_errors=raise_errors)

        return self._answer(request, drain)

    def _serve_http(self, method: str, url: str, body: bytes) -> tuple[int, bytes]:
        url = f"{_ORIGIN}{ROOT}/{url.removeprefix(shims.ADDRESS)}"
        headers = {"Content-Type": "application/json"}
        request = httpx2.Request(method, url, headers=headers, content=body)
        # The function that asks may be running inside a drain, so it cannot begin another.
        response = self._answer(request, lambda: None)
        return response.status_code, response.content

    def _serve_rpc(self, method: str, request: bytes, timeout: float | None) -> tuple[str, bytes]:
        from fxhost._durable.v2.sidecar import serve

        with self.agenda.lock:
            return serve(self.management, method, request, timeout)

    def _serve_wait(self, instance_id: str, seconds: float) -> None:
        with self.agenda.lock, suppress(NotFound):
            self.management.wait(instance_id, seconds)
