"""The members of `FunctionHost` that reach its stores, its listeners and its clock."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

from fxhost._app.functions import Function
from fxhost._clock import check_delay
from fxhost._errors import FxhostError
from fxhost._invoke.binding_type import STORAGE, StoreKind
from fxhost._invoke.invocation import Invocation
from fxhost._services import Services
from fxhost._stores.accounts import Account
from fxhost._stores.handles import (
    Blobs,
    CosmosContainer,
    EventHub,
    Finder,
    Queue,
    ServiceBusEntity,
    Table,
)
from fxhost._stores.queue_codec import QueueCodec
from fxhost._stores.rules import check_name
from fxhost_core.errors import suggest

if TYPE_CHECKING:
    from fxhost._durable.api import Durable

__tracebackhide__ = True


class Stores(ABC):
    """The queues, blobs, tables and containers that an app's bindings read and write."""

    def queue(self, name: str) -> Queue:
        """Return a storage queue. Its poison queue is `<name>-poison`."""
        check_name("queue", name.lower())
        codec = QueueCodec.of(self._services.settings)
        return Queue(name.lower(), self._finder("queues", name.lower()), codec)

    def service_bus(self, name: str, subscription: str | None = None) -> ServiceBusEntity:
        """Return a Service Bus queue or topic, or one subscription of a topic."""
        finder = self._finder("service_bus", name.lower())
        return ServiceBusEntity(name, finder, subscription, self._check_receiver)

    def event_hub(self, name: str) -> EventHub:
        return EventHub(name, self._finder("event_hubs", name))

    def table(self, name: str) -> Table:
        return Table(name, self._finder("tables", name))

    def cosmos(self, database: str, container: str) -> CosmosContainer:
        name = f"{database}/{container}"
        return CosmosContainer(name, self._finder("cosmos", name))

    @property
    def blobs(self) -> Blobs:
        """A mapping from `container/name` to blob."""
        return Blobs(partial(self._find, "blobs"), self._accounts)

    @property
    @abstractmethod
    def _services(self) -> Services:
        """They exist before the host starts, and after it closes."""

    def _find(self, store: StoreKind, name: str) -> Account:
        return self._services.places.account(store, name)

    def _accounts(self) -> list[Account]:
        return self._services.places.storage_accounts()

    def _finder(self, store: StoreKind, name: str) -> Finder:
        def find(*, to_read: bool = False) -> Account:
            account = self._find(store, name)
            if to_read:
                self._services.places.check_spelling(store, name, account)
            return account

        find()  # A name that could mean two things is refused at once.
        return find

    def _check_receiver(self, path: str) -> None:
        self._services.places.check_receiver(path)


class AccountStores(Stores):
    """The stores behind one connection."""

    def __init__(self, services: Services, account: Account) -> None:
        self._host_services, self._account = services, account

    @property
    def _services(self) -> Services:
        return self._host_services

    def _find(self, store: StoreKind, name: str) -> Account:
        return self._account

    def _accounts(self) -> list[Account]:
        return [self._account]


class VirtualClock:
    """The time that timers, delays, retries and orchestrations go by. Only a test moves it."""

    def __init__(self, services: Services) -> None:
        self._services = services

    @property
    def now(self) -> datetime:
        """In UTC."""
        return self._services.clock.now

    def advance(self, by: timedelta, *, raise_errors: bool = True) -> list[Invocation]:
        """Move time on, and run all that falls due, in order. Return and raise as `drain` does."""
        check_delay("advance", by)
        if by < timedelta():
            raise FxhostError("The clock cannot go back. Start the host at an earlier `now`.")
        return self._services.advance(by, raise_errors=raise_errors)

    def on_move(self, callback: Callable[[datetime], object]) -> None:
        """Call back with the time, now and at each move, before anything runs at the new time.

        This is how a library such as time-machine keeps the app's `datetime.now()` in step.
        """
        self._services.clock.followers.append(callback)
        callback(self.now)

    def __repr__(self) -> str:
        return f"<VirtualClock {self.now.isoformat()}>"


class StoreAccess(Stores):
    def account(self, connection: str = STORAGE, *, name: str | None = None) -> AccountStores:
        """Return the stores behind a connection, given as a binding gives it: by its setting.

        Args:
            name: The account's own name instead, as in its URL, which needs no setting.
        """
        services = self._services
        if name:
            return AccountStores(services, services.accounts.named(name.lower()))
        known = services.places.connections
        is_bound = connection.lower() in map(str.lower, known)
        if not is_bound and services.settings.connection(connection) is None:
            shown = "That" if "=" in connection else repr(connection)
            raise FxhostError(
                f"{shown} is not the name of a setting, nor the connection of any binding. "
                f"{suggest(connection, known)}"
            )
        return AccountStores(services, services.accounts.of(connection))

    def set_input(self, function: str, binding: str, value: object) -> None:
        """Say what an input binding yields from now on: text, bytes, JSON data or `None`."""
        self._services.set_input(self._function(function), binding, value)

    def drain(self, *, raise_errors: bool = True) -> list[Invocation]:
        """Run triggered functions until nothing is left, and return their invocations.

        Args:
            raise_errors: At the end, raise a failure that no later attempt recovered, or the
                reason that a message was poisoned. One that still awaits its retry is raised by
                the call that gives up on it, or else by `close()`.
        """
        return self._services.scheduler.drain(raise_errors=raise_errors)

    @property
    def clock(self) -> VirtualClock:
        return VirtualClock(self._services)

    @property
    def durable(self) -> "Durable":
        """The app's orchestrations and entities."""
        from fxhost._durable.api import Durable

        if (hub := self._services.task_hub) is None:
            raise FxhostError("No function that this host loaded has a Durable Functions binding.")
        return Durable(hub)

    @abstractmethod
    def _function(self, name: str) -> Function: ...
