"""One host's task hub: its engine, and the ways in which the host reaches it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial

import httpx2

from fxhost._app.functions import Function
from fxhost._app.settings import Settings
from fxhost._durable import shims
from fxhost._durable.bindings import binding_types
from fxhost._durable.clients.http import ORIGIN, ROOT, Exchange, Links
from fxhost._durable.clients.requests import Requests
from fxhost._durable.codecs import Codec
from fxhost._durable.engine.activities import Send
from fxhost._durable.engine.orchestrations import Engine
from fxhost._durable.engine.versions import Versions
from fxhost._durable.errors import NotFound, OrchestrationLimitError
from fxhost._durable.events import Kind, Status
from fxhost._durable.instance import Instance
from fxhost._invoke.pipeline import Pipeline
from fxhost._triggers.scheduler import Scheduler
from fxhost._triggers.timers import refuse_long_advance

__tracebackhide__ = True


class TaskHub:
    """It is a source of work for the scheduler. The host also adds its `types` and `uplink`."""

    def __init__(
        self,
        functions: Sequence[Function],
        settings: Settings,
        pipeline: Pipeline,
        scheduler: Scheduler,
        send_to_app: Send,
        system_key: str,
    ) -> None:
        self._settings = settings
        self._scheduler = scheduler
        self._links = Links(self._option("hubName", "TestHubName"), system_key)
        self._keeps_failures = False
        notes: dict[str, object] = {}
        strategy = self._option("versionMatchStrategy", "CurrentOrOlder")
        versions = Versions(self._option("defaultVersion"), strategy)
        codec = _codec(functions, notes, versions.default)
        self._new_engine = partial(
            Engine,
            functions,
            pipeline,
            scheduler.clock,
            codec,
            versions,
            send_to_app,
            settings.redact,
        )
        self.types = binding_types(self._links)
        self.uplink: dict[str, Callable[..., object]] = {
            shims.HTTP: self._serve_http,
            shims.GRPC: self._serve_grpc,
            shims.WAIT: self._serve_wait,
            shims.NOTE: notes.__setitem__,
        }
        self.reset()

    def reset(self) -> None:
        """Begin with no instances, no entities and no stubs."""
        self.engine = self._new_engine()
        self._work = self.engine.work
        replaces_any = self._option("overridableExistingInstanceStates").lower() == "anystate"
        self._requests = Requests(self.engine, replaces_any)

    def close(self) -> None:
        """Run nothing more, and pass on the failures that no test has seen."""
        with self._work.lock:
            self._work.halted = True
            self._report_failures()

    @contextmanager
    def requests(self) -> Iterator[Requests]:
        """Have the hub to oneself, to make requests of it."""
        with self._work.lock:
            yield self._requests

    # As a source of work.

    def backlog(self) -> int:
        with self._work.lock:
            return self._work.busy or bool(self.engine.unreported)

    def step(self) -> bool:
        with self._work.lock:
            first, self._work.halted = self._work.rounds, False
            self._work.settle()
            if not self._keeps_failures:
                self._report_failures()
            return self._work.rounds > first

    def _report_failures(self) -> None:
        for error in self.engine.unreported.values():
            self._scheduler.failures.final(error, "No orchestrator or test awaited it.")
        self.engine.unreported.clear()

    @contextmanager
    def _asking_about(self, instance: Instance | None) -> Iterator[None]:
        """One who asks about one orchestration is not told that another has failed."""
        earlier = self._keeps_failures, self.engine.awaited
        self._keeps_failures, self.engine.awaited = True, instance
        try:
            yield
        finally:
            self._keeps_failures, self.engine.awaited = earlier

    # Waiting for a result.

    def complete(self, instance_id: str) -> Instance:
        """Run the whole app until an instance has finished, and raise unless it completed."""
        first = self._work.rounds
        with self._asking_about(self._requests.find(instance_id)):
            self._scheduler.drain()
            for moment in self._moments(instance_id, first):
                self._scheduler.advance_to(moment)
        with self.requests() as requests:
            instance = requests.seen(requests.find(instance_id))
            if instance.status is not Status.COMPLETED:
                raise self.engine.reporter.failed(instance)
            return instance

    def _moments(self, instance_id: str, first_round: int) -> Iterator[datetime]:
        """Yield each next moment at which anything is due, until the instance has finished."""
        clock, horizon = self._scheduler.clock, None
        while not (instance := self._requests.find(instance_id)).finished:
            with self._work.lock:
                due, timer = clock.next_due, self._work.next_due
                timer = timer if timer and self._awaits_a_timer(instance) else None
                if due is None or not (timer or clock.has_one_off_alarms):
                    raise self.engine.reporter.stuck(instance)
                if timer is None:
                    self._work.rounds += 1  # So that a retry with no end also meets the limit.
                try:
                    self._work.check_steps(first_round)
                except OrchestrationLimitError as limit:
                    if instance.sleeping:
                        raise
                    raise self.engine.reporter.stuck(instance) from limit  # Others go on.
            if timer and timer not in (due, horizon):
                refuse_long_advance(self._scheduler.listeners, horizon := timer)
            yield due

    def _awaits_a_timer(self, instance: Instance) -> bool:
        """Whether it sleeps, or one does that could then free its entity or send its event."""
        if instance.sleeping:
            return True
        family = instance.family
        if any(c.kind in (Kind.CALL, Kind.LOCK) for member in family for c in member.open):
            return True
        listeners = [member.id for member in family if member.waits]
        others = self.engine.instances.values()
        return any(other.sleeping and any(map(other.mentions, listeners)) for other in others)

    # Answering clients.

    def answer_link(self, request: httpx2.Request, raise_errors: bool) -> httpx2.Response:
        def drain() -> None:
            with self._asking_about(self.engine.awaited), self._work.released():
                self._scheduler.drain(raise_errors=raise_errors)

        with self.requests() as requests:
            return Exchange(requests, self._links, request, drain).respond()

    def _serve_http(self, method: str, path: str, body: bytes) -> tuple[int, bytes]:
        headers = {"Content-Type": "application/json"}
        request = httpx2.Request(method, f"{ORIGIN}{ROOT}/{path}", headers=headers, content=body)
        with self.requests() as requests:
            # The function that asks may be running inside a drain, so it cannot begin another.
            response = Exchange(requests, self._links, request, lambda: None).respond()
        return response.status_code, response.content

    def _serve_grpc(self, method: str, request: bytes, timeout: float | None) -> tuple[str, bytes]:
        from fxhost._durable.clients.grpc import serve

        with self.requests() as requests:
            return serve(requests, method, request, timeout)

    def _serve_wait(self, instance_id: str, seconds: float) -> None:
        with self.requests() as requests, suppress(NotFound):
            requests.wait(instance_id, seconds)

    def _option(self, name: str, default: str = "") -> str:
        text = self._settings.option(f"extensions.durableTask.{name}", str, default)
        is_setting = text.startswith("%") and text.endswith("%")
        return (self._settings.get(text[1:-1]) or default) if is_setting else text


def _codec(functions: Sequence[Function], notes: dict[str, object], default_version: str) -> Codec:
    if any(binding.get("durableRequiresGrpc") for f in functions for binding in f.bindings):
        from fxhost._durable.codecs.v2 import ProtobufCodec

        return ProtobufCodec(notes)
    from fxhost._durable.codecs.v1 import JsonCodec

    return JsonCodec(default_version)
