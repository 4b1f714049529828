"""What the engine needs of a line of the SDK."""

import json
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from fxhost._durable.events import UNSEEN, Event, Failure
from fxhost._durable.instance import Instance
from fxhost._invoke.invocation import Invocation


class Callee(NamedTuple):
    """A function, ready to be called with the text of its trigger."""

    source: str
    """How a failure names it."""
    call: Callable[[str], Invocation]


class Decision(NamedTuple):
    """What came of one episode."""

    commands: Sequence[Event] = ()
    ending: Event | None = None
    """An `ExecutionCompleted`, which may hold a failure, or a `ContinueAsNew`."""
    custom_status: str | None = None
    carried: Sequence[Event] = ()
    """The external events that go on to the next execution."""
    timers: Collection[int] | None = None
    """The ids of the timers that are still wanted, if that is known."""
    waits: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    warnings: Sequence[str] = ()


class Outcome(NamedTuple):
    """What came of one entity operation."""

    state: str | None
    result: str | None = None
    failure: Failure | None = None
    commands: Sequence[Event] = ()
    """Signals to other entities, and an `ExecutionStarted` for each orchestration to start."""


class Codec(Protocol):
    def replay(self, callee: Callee, instance: Instance, new: Sequence[Event]) -> Decision:
        """Run an orchestrator over its history and the `new` events, of which the first is now."""

    def operate(
        self, callee: Callee, state: str | None, operation: Event, now: datetime
    ) -> Outcome:
        """Run one operation of the entity that is its target."""

    def unknown(self, source: str, error: Exception) -> Failure:
        """Return the failure of a call to a function that the app does not have."""

    def wrap(self, text: str) -> str:
        """Return JSON text as this line stores the input of an orchestrator or an entity."""

    def unwrap(self, text: str) -> str:
        """Undo `wrap`, for display."""

    def http_response(self, status: int, headers: Mapping[str, str], content: str) -> str:
        """Return the result of `call_http`."""


def encode_past(instance: Instance, encode: Callable[[Event], Any]) -> list[Any]:
    """Return the instance's history as `encode` writes it, encoding only what is new."""
    unencoded = instance.history[len(instance.encoded) :]
    instance.encoded += [None if event.kind in UNSEEN else encode(event) for event in unencoded]
    return list(filter(None, instance.encoded))


def entity_id(name: str, key: str) -> str:
    return f"@{name.lower()}@{key}"


def split_entity_id(id_: str) -> tuple[str, str]:
    name, _, key = id_.removeprefix("@").partition("@")
    return name, key


def timestamp(time: datetime) -> str:
    return f"{time.replace(tzinfo=None).isoformat()}Z"


def failed_output(name: str, failure: Failure) -> str:
    """Return what Azure gives as the output of a failed instance."""
    return f"Orchestrator function '{name}' failed: {failure.message}"


def dumps(value: object) -> str:
    """Write a value as the SDKs do, objects with `to_json` included."""
    return json.dumps(value, default=_write_object)


def loads(text: str | None) -> Any:
    """Read what the SDKs write. An object whose class is not loaded here stays as JSON."""
    return json.loads(text, object_hook=_read_object) if text else None


def _write_object(value: Any) -> object:
    kind = type(value)
    if not hasattr(value, "to_json"):
        raise TypeError(f"a {kind.__name__} is not JSON data, and has no to_json method")
    data = kind.to_json(value)
    return {"__class__": kind.__name__, "__module__": kind.__module__, "__data__": data}


def _read_object(fields: dict[str, Any]) -> object:
    if fields.keys() == {"__class__", "__module__", "__data__"}:
        kind = getattr(sys.modules.get(fields["__module__"]), fields["__class__"], None)
        if read := getattr(kind, "from_json", None):
            return read(fields["__data__"])
    return fields
