"""The members of `FunctionHost` that reach its stores."""

from abc import ABC, abstractmethod

from fxhost._access.handles import Blobs, CosmosContainer, EventHub, Queue, ServiceBusEntity, Table
from fxhost._access.places import Places
from fxhost._app.connections import STORAGE
from fxhost._stores.accounts import Account

__tracebackhide__ = True


class Stores(ABC):
    """The queues, blobs, tables and containers that an app's bindings read and write."""

    _account: Account | None = None
    """Without one, each name is looked for on the account that its bindings lead to."""

    @property
    @abstractmethod
    def _places(self) -> Places:
        """They exist before the host starts, and after it closes."""

    def queue(self, name: str) -> Queue:
        """Return a storage queue. Its poison queue is `<name>-poison`."""
        return Queue(name, self._places, self._account)

    def service_bus(self, name: str, subscription: str | None = None) -> ServiceBusEntity:
        """Return a Service Bus queue or topic, or one subscription of a topic."""
        return ServiceBusEntity(name, subscription, self._places, self._account)

    def event_hub(self, name: str) -> EventHub:
        return EventHub(name, self._places, self._account)

    def table(self, name: str) -> Table:
        return Table(name, self._places, self._account)

    def cosmos(self, database: str, container: str) -> CosmosContainer:
        return CosmosContainer(f"{database}/{container}", self._places, self._account)

    @property
    def blobs(self) -> Blobs:
        """A mapping from `container/name` to blob."""
        return Blobs(self._places, self._account)

    def account(self, connection: str = STORAGE, *, name: str | None = None) -> "Stores":
        """Return the stores behind a connection, given as a binding gives it: by its setting.

        Args:
            name: The account's own name instead, as in its URL, which needs no setting.
        """
        places = self._places
        account = places.account_named(name) if name else places.account_behind(connection)
        return AccountStores(places, account)


class AccountStores(Stores):
    """The stores of one account."""

    def __init__(self, places: Places, account: Account) -> None:
        self._host_places, self._account = places, account

    @property
    def _places(self) -> Places:
        return self._host_places
