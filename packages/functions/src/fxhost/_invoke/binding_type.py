"""What the pipeline asks of a type of binding, and what it offers in return."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from fxhost import _rpc as rpc
from fxhost._app.connections import STORAGE
from fxhost._app.functions import Binding, Function
from fxhost._app.settings import Settings
from fxhost._clock import Clock, as_utc
from fxhost._errors import BindingError, FxhostError, warn
from fxhost._invoke import expressions
from fxhost._invoke.values import Output
from fxhost._payload import as_body
from fxhost._stores.accounts import Account, Accounts

StoreKind = Literal["blobs", "queues", "tables", "service_bus", "event_hubs", "cosmos"]


class PayloadError(FxhostError):
    """A test gave a function something that its trigger could never deliver."""


class Surroundings(NamedTuple):
    """What all the bindings of one host share."""

    settings: Settings
    clock: Clock
    accounts: Accounts


class Signal(NamedTuple):
    """What a trigger sends: its payload, and the values that are its metadata and binding data."""

    data: object
    values: Mapping[str, object] = {}


class Place(NamedTuple):
    """Which store a type of binding uses, and the name in it that one binding leads to."""

    store: StoreKind
    name: Callable[["Bound"], str]
    connection: str = STORAGE
    """For a binding that names none."""


@dataclass(frozen=True, kw_only=True)
class BindingType:
    """One row of the table of binding types. A `BindingError` from it fails the invocation."""

    events: tuple[type, ...] = ()
    """The values of `fxhost.events` that a trigger takes."""
    wrap: Callable[..., object] | None = None
    """Make an event from a plain payload, or from none. By default the first of `events` does."""
    complete: Callable[["Bound", Any, int], Any] = lambda _, event, __: event
    """Fill in what an event leaves out, given its position in the batch."""
    deliver: Callable[["Bound", Any], Signal] | None = None
    deliver_many: Callable[["Bound", list[Any]], Signal] | None = None
    """For `cardinality: many`, and always if there is no `deliver`."""
    retries: bool = False
    """Whether the trigger honours a retry policy."""
    read: Callable[["Bound"], object] | None = None
    """Return an input, as a value for `values.fill`. Without it the test must provide one."""
    write: Callable[["Bound", Output], object] | None = lambda _, output: output.items()
    """Commit an output. `None` leaves it for the trigger to answer with."""
    defer: Callable[["Bound", Any], rpc.ModelBindingData] | None = None
    """Describe one event, or `None` for an input, to a parameter that has an SDK type."""
    required: tuple[str, ...] = ()
    check: Callable[["Bound"], object] | None = None
    """Run for a trigger at start-up. An error from it drops the function."""
    prepare: Callable[["Bound"], object] | None = None
    """Run for an output whenever the stores are new."""
    place: Place | None = None


class Bound:
    """One binding of one function, on one host, with the binding data of one invocation."""

    __slots__ = ("_data", "accounts", "binding", "clock", "function", "settings", "type")

    def __init__(
        self,
        function: Function,
        binding: Binding,
        type: BindingType,
        surroundings: Surroundings,
        data: Callable[[], Mapping[str, object]] | None = None,
    ) -> None:
        """Without `data`, as for a trigger, `{expressions}` are left as they are."""
        self.function = function
        self.binding = binding
        self.type = type
        self.settings, self.clock, self.accounts = surroundings
        self._data = data

    def __str__(self) -> str:
        binding = self.binding
        role = "trigger" if binding.is_trigger else f"{binding.direction}put"
        kind = binding.type[: -len("trigger")] if binding.is_trigger else binding.type
        return f"{kind} {role} {binding.name!r} of {self.function.name!r}"

    @property
    def connection(self) -> str:
        """The name of the setting that holds its connection."""
        declared = self.text("connection") or self.text("connectionStringSetting")
        if "=" in declared:
            raise BindingError(
                "Its connection is a connection string, where Azure wants the name of the app "
                'setting that holds one, as in connection="AzureWebJobsStorage".'
            )
        return declared or (self.type.place.connection if self.type.place else STORAGE)

    @property
    def account(self) -> Account:
        return self.accounts.of(self.connection)

    @property
    def is_deferred(self) -> bool:
        """Whether its parameter has an SDK type, such as `BlobClient`."""
        properties = self.binding.get("properties")
        return isinstance(properties, dict) and bool(properties.get("SupportsDeferredBinding"))

    def text(self, name: str, escape: Callable[[str], str] = str) -> str:
        """Return a property with its expressions resolved, or empty text if it is absent."""
        text = str(self.binding.get(name, ""))
        if "%" in text:
            text = expressions.resolve_settings(text, self.settings.get)
        if self._data is None or not ("{" in text or "}" in text):
            return text
        data = self._data()
        return "".join(
            part if isinstance(part, str) else escape(self._expand(part, data))
            for part in expressions.parse(text)
        )

    def check_expressions(self) -> None:
        """Fail as Azure would on any that has no value, though no store here needs its text."""
        for value in self.binding.properties.values():
            if self._data and isinstance(value, str) and "{" in value:
                for token in expressions.plain_tokens(value):
                    expressions.expand(token, self._data(), self.clock.now, self.function.name)

    def flag(self, name: str, default: bool = False) -> bool:
        return str(self.binding.get(name, default)).lower() == "true"

    def time(self, given: datetime | None) -> datetime:
        """Return an event's time in UTC. If it has none, it is now."""
        return as_utc(given) if given else self.clock.now

    def shape(self, value: object) -> str | bytes:
        """Return a body in the form that the binding's `dataType` asks for."""
        body = as_body(value)
        if self.binding.data_type in ("binary", "stream"):
            return body.encode() if isinstance(body, str) else body
        if isinstance(body, str):
            return body
        try:
            return body.decode()
        except UnicodeDecodeError:
            self.warn(
                "reads binary data as UTF-8 text, which corrupts it, whatever the parameter's "
                'annotation. Declare data_type="binary" on the binding.'
            )
            return body.decode(errors="replace")

    def warn(self, problem: str) -> None:
        warn(self.mask(f"The {self} {problem}"), self.function.file, self.function.line)

    def failure(self, error: Exception) -> BindingError:
        return BindingError(self.mask(f"The {self} failed. {error}"))

    def mask(self, message: str) -> str:
        """Return a message with the binding's `%settings%` in place of their values."""
        for declared in self.binding.properties.values():
            for name in str(declared).split("%")[1:-1:2]:
                if value := self.settings.get(name):
                    found = re.compile(rf"(?i)(?<![\w%]){re.escape(value)}(?![\w%])")
                    message = f"%{name}%".join(found.split(message))
        return message

    def _expand(self, token: expressions.Token, data: Mapping[str, object]) -> str:
        text = expressions.expand(token, data, self.clock.now, self.function.name)
        if text is None:
            self.warn(f"uses {token}, which is not text or a number: Azure puts nothing there.")
        return text or ""
