"""What a test holds to fill and read the stores.

A handle finds its account anew at each use, so it stays good across `reset()`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import islice
from typing import Any, NoReturn, Protocol

from fxhost._clock import check_delay
from fxhost._payload import as_body, brief
from fxhost._stores.accounts import Account
from fxhost._stores.blobs import BlobStore, container_of, put_anywhere
from fxhost._stores.cosmos import Container
from fxhost._stores.queue_codec import QueueCodec, as_message
from fxhost._stores.queues import AT_ONCE
from fxhost._stores.rules import StoreError
from fxhost._stores.service_bus import DEAD_LETTERS, entity_path
from fxhost.events import Blob, EventHubEvent, QueueMessage, ServiceBusMessage
from fxhost_core.errors import suggest

__tracebackhide__ = True


class Finder(Protocol):
    def __call__(self, *, to_read: bool = False) -> Account:
        """Return a store's account. If it is `to_read`, refuse a name that looks misspelt."""


class _Handle:
    def __init__(self, name: str, account: Finder) -> None:
        self.name = name
        self._account = account

    def __bool__(self) -> NoReturn:
        """Refuse, or `assert host.queue(name)` could never fail."""
        contents = "items" if hasattr(type(self), "items") else "messages"
        raise TypeError(f"{self!r} is neither true nor false. Ask about its .{contents}.")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"


class Queue(_Handle):
    """A storage queue."""

    def __init__(self, name: str, account: Finder, codec: QueueCodec) -> None:
        super().__init__(name, account)
        self._codec = codec

    def create(self) -> None:
        """Make it exist, as an SDK client needs. Sending does so too."""
        self._account().queues.ensure(self.name)

    def send(self, body: object, *, delay: timedelta = AT_ONCE) -> None:
        """Add a message as an output binding would. It stays hidden for `delay`."""
        self.send_raw(self._codec.encode(as_body(body)), delay=delay)

    def send_raw(self, text: str, *, delay: timedelta = AT_ONCE) -> None:
        """Add a message exactly as given, as a sender does that knows nothing of base64."""
        check_delay("delay", delay)
        self.create()
        self._account().queues.put(self.name, text, delay)

    @property
    def messages(self) -> list[QueueMessage]:
        """All that are left, hidden or not, oldest first. One that cannot be decoded is as sent."""
        account = self._account(to_read=True)
        return [
            as_message(
                stored,
                stored.text if (body := self._codec.decode(stored.text)) is None else body,
                account.poison_reasons.get(stored.id),
            )
            for stored in account.queues.messages(self.name)
        ]


class ServiceBusEntity(_Handle):
    """A Service Bus queue, topic or subscription."""

    def __init__(
        self,
        name: str,
        account: Finder,
        subscription: str | None,
        check_receiver: Callable[[str], None],
    ) -> None:
        super().__init__(name, account)
        self._path = entity_path(name, subscription)
        self._check_receiver = check_receiver

    def send(self, body: object) -> None:
        """Send a body or a `ServiceBusMessage`. What a topic gets, all its subscriptions do."""
        message = body if isinstance(body, ServiceBusMessage) else ServiceBusMessage(body)
        self._account().service_bus.send(entity_path(self.name), message)

    @property
    def messages(self) -> list[ServiceBusMessage]:
        """All that are not yet completed. For a topic, all that were ever sent to it."""
        return self._account(to_read=True).service_bus.messages(self._path)

    @property
    def dead_letters(self) -> list[ServiceBusMessage]:
        self._check_receiver(self._path)
        return self._account().service_bus.messages(self._path + DEAD_LETTERS)


class EventHub(_Handle):
    """An event hub."""

    def send(self, body: object) -> None:
        """Send a body or an `EventHubEvent`."""
        event = body if isinstance(body, EventHubEvent) else EventHubEvent(body)
        self._account().event_hubs.send(self.name, event)

    @property
    def messages(self) -> list[EventHubEvent]:
        """All that were ever sent: reading takes nothing from a hub."""
        return list(self._account(to_read=True).event_hubs.events(self.name))


class Table(_Handle):
    """A storage table."""

    def create(self) -> None:
        """Make it exist, as an SDK client needs. Adding does so too."""
        self._account().tables.ensure(self.name)

    def add(self, item: Mapping[str, Any]) -> None:
        """Seed an entity, which has a `PartitionKey` and a `RowKey`."""
        if nested := [name for name, value in item.items() if isinstance(value, dict | list)]:
            raise StoreError(f"A table cannot hold the nested value {nested[0]!r}. Store its JSON.")
        self.create()
        self._account().tables.put(self.name, item, "replace")

    @property
    def items(self) -> list[dict[str, Any]]:
        """In the order of their keys."""
        tables = self._account(to_read=True).tables
        rows = tables.query(self.name) if tables.exists(self.name) else []
        return [dict(row.entity) for row in rows]


class CosmosContainer(_Handle):
    """A Cosmos DB container."""

    def add(self, item: Mapping[str, Any]) -> None:
        """Seed a document. No trigger sees it."""
        self._container.upsert(item, quiet=True)

    def upsert(self, item: Mapping[str, Any]) -> None:
        """Write a document, and put it on the change feed."""
        self._container.upsert(item)

    @property
    def items(self) -> list[dict[str, Any]]:
        return self._account(to_read=True).cosmos.container(self.name).documents()

    @property
    def partition_key(self) -> str | None:
        """A path such as `/tenant`. Set it first if documents of two partitions share an id."""
        return self._container.partition_path

    @partition_key.setter
    def partition_key(self, path: str) -> None:
        self._container.partition_by(f"/{path.removeprefix('/')}")

    @property
    def _container(self) -> Container:
        return self._account().cosmos.container(self.name)


class NoSuchBlob(KeyError):
    """A `KeyError` that shows its message unquoted."""

    __str__ = Exception.__str__


@dataclass(frozen=True, eq=False, repr=False)
class Blobs(MutableMapping[str, Any]):
    """Blobs by `container/name`. Assigning text, bytes, JSON data or a `Blob` fires no trigger."""

    _account: Callable[[str], Account]
    _accounts: Callable[[], Iterable[Account]]

    def create_container(self, name: str) -> None:
        """Make one exist, as an SDK client needs. Writing a blob here does so too."""
        self._account(name).blobs.ensure(name)

    def upload(self, path: str, data: object) -> None:
        """Write a blob, for its triggers to see at the next `drain()`."""
        put_anywhere(self._store(path), _blob(path, data))

    def __setitem__(self, path: str, data: object) -> None:
        put_anywhere(self._store(path), _blob(path, data), quiet=True)

    def __getitem__(self, path: str) -> Blob:
        if blob := self._store(path).get(path):
            return blob
        near = [other for other in self if container_of(other) == container_of(path)] or self
        raise NoSuchBlob(f"There is no blob {path!r}. {suggest(path, islice(near, 1000))}")

    def get(self, path: str, default: Any = None) -> Any:
        return self._store(path).get(path) or default

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and self.get(path) is not None

    def __delitem__(self, path: str) -> None:
        self._store(path).delete(self[path].path)

    def clear(self) -> None:
        for path in self:
            del self[path]

    def __iter__(self) -> Iterator[str]:
        return iter(
            sorted({path for account in self._accounts() for path in account.blobs.paths()})
        )

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<Blobs {brief(list(self))}>"

    def _store(self, path: str) -> BlobStore:
        return self._account(container_of(path)).blobs


def _blob(path: str, data: object) -> Blob:
    return replace(data, path=path) if isinstance(data, Blob) else Blob(data, path=path)
