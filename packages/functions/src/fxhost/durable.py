"""The types behind `host.durable`: orchestrations and entities, as a test drives them."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

import httpx2

from fxhost._clock import check_delay
from fxhost._durable.engine.activities import Stub
from fxhost._durable.engine.functions import Role
from fxhost._durable.engine.work import Limits
from fxhost._durable.errors import BadRequest
from fxhost._durable.history import History
from fxhost._durable.instance import Instance
from fxhost._durable.payloads import dumps, entity_id, loads
from fxhost._durable.task_hub import TaskHub

__all__ = ["Durable", "Entity", "Orchestration"]
__tracebackhide__ = True

HttpHandler = Callable[[httpx2.Request], httpx2.Response | Awaitable[httpx2.Response]]


class Orchestration:
    """One instance. Reading how it stands runs the durable work that is ready, in no time."""

    def __init__(self, hub: TaskHub, instance_id: str) -> None:
        self._hub = hub
        self.id = instance_id

    @property
    def name(self) -> str:
        with self._hub.requests() as requests:
            return requests.find(self.id).name

    @property
    def status(self) -> str:
        """`Pending`, `Running`, `Suspended`, `Completed`, `Failed` or `Terminated`."""
        return self._read().status.value

    @property
    def custom_status(self) -> Any:
        with self._hub.requests() as requests:
            requests.catch_up()  # Unlike `_read`, this shows nobody a failure.
            text = requests.find(self.id).custom_status
        return loads(text)

    @property
    def history(self) -> History:
        """What has happened since it started, or last continued as new. It prints as a timeline."""
        return self._hub.engine.reporter.history(self._read())

    def result(self) -> Any:
        """Run the app until the orchestration ends, and return its output.

        Time is skipped only when nothing else can run, so raise an event before asking, or the
        timeout that it races wins.

        Raises:
            OrchestrationFailedError: It failed or was terminated.
            OrchestrationStuckError: It awaits something that time will not bring.
            OrchestrationLimitError: It seems endless.
        """
        return loads(self._hub.complete(self.id).output)

    def raise_event(self, name: str, data: object = None) -> None:
        """Send an external event, as its `sendEventPostUri` would."""
        with self._hub.requests() as requests:
            requests.raise_event(self.id, name, _json(data))

    def terminate(self, reason: str | None = None) -> None:
        with self._hub.requests() as requests:
            requests.terminate(self.id, reason and _json(reason))

    def suspend(self, reason: str | None = None) -> None:
        with self._hub.requests() as requests:
            requests.suspend(self.id, reason)

    def resume(self, reason: str | None = None) -> None:
        with self._hub.requests() as requests:
            requests.resume(self.id, reason)

    def _read(self) -> Instance:
        with self._hub.requests() as requests:
            return requests.read(self.id)

    def __repr__(self) -> str:
        instance = self._hub.engine.instances.get(self.id)
        return f"<Orchestration {f'{instance} {instance.status}' if instance else self.id}>"


class Entity:
    """One entity, which need not exist yet."""

    def __init__(self, hub: TaskHub, name: str, key: str) -> None:
        self._hub = hub
        self.id = entity_id(name, key)

    def signal(self, operation: str, input: object = None) -> None:
        """Queue an operation, as the SDK's client would."""
        with self._hub.requests() as requests:
            data = self._hub.engine.codec.wrap(_json(input))
            requests.signal(self.id, operation, data, None)

    @property
    def state(self) -> Any:
        """Its state once the work that is ready has run, or `None`. A failed signal raises here."""
        with self._hub.requests() as requests:
            record = requests.entities().get(self.id)
            if error := self._hub.engine.unreported.pop(self.id, None):
                raise error
            return record and loads(record.state)

    def __repr__(self) -> str:
        return f"<Entity {self.id}>"


class Durable:
    """The app's task hub."""

    def __init__(self, hub: TaskHub) -> None:
        self._hub = hub

    def start(
        self,
        name: str,
        input: object = None,
        *,
        instance_id: str | None = None,
        version: str | None = None,
    ) -> Orchestration:
        """Queue an orchestration, as the SDK's client would. It runs when it is asked about."""
        self._hub.engine.functions.find(Role.ORCHESTRATOR, name)
        data = None if input is None else self._hub.engine.codec.wrap(_json(input))
        with self._hub.requests() as requests:
            instance = requests.start(name, instance_id, data, version=version)
        return Orchestration(self._hub, instance.id)

    def get(self, instance_id: str) -> Orchestration:
        """Return an instance, whoever started it."""
        with self._hub.requests() as requests:
            if instance_id not in self._hub.engine.instances:
                requests.catch_up()  # It may be a child that is yet to be started.
            return Orchestration(self._hub, requests.find(instance_id).id)

    @property
    def orchestrations(self) -> list[Orchestration]:
        """Every instance so far, sub-orchestrations included, oldest first."""
        return [Orchestration(self._hub, id_) for id_ in list(self._hub.engine.instances)]

    def entity(self, name: str, key: str) -> Entity:
        self._hub.engine.functions.find(Role.ENTITY, name)
        return Entity(self._hub, name, key)

    def stub(
        self, name: str, function: Callable[[Any], object], *, duration: timedelta = timedelta()
    ) -> None:
        """Have orchestrators call `function`, with the input, in place of an activity.

        Args:
            duration: How long it takes on the virtual clock, which lets it lose to a timeout.
        """
        if not callable(function):
            raise TypeError(f"A stub is a function of the input, such as lambda _: {function!r}.")
        check_delay("duration", duration)
        activity = self._hub.engine.functions.find(Role.ACTIVITY, name)
        self._hub.engine.activities.stubs[activity.name] = Stub(function, duration)

    def stub_http(self, url: str, response: httpx2.Response | HttpHandler) -> None:
        """Answer `call_http` at `url` and below, with a response or a function of the request."""
        if not (callable(response) or isinstance(response, httpx2.Response)):
            raise TypeError("Give an httpx2.Response, or a function that returns one.")
        if not httpx2.URL(url).is_absolute_url:
            raise BadRequest(f"{url!r} is not a whole URL, such as https://example.com/orders.")
        handler = response if callable(response) else lambda _: response
        self._hub.engine.activities.http_stubs[str(httpx2.URL(url))] = handler

    @property
    def limits(self) -> Limits:
        """Where work is taken to be endless, or blocked. Assign to a field to change it."""
        return self._hub.engine.work.limits


def _json(value: object) -> str:
    try:
        return dumps(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadRequest(f"Durable Functions carries JSON data: {error}.") from None
