"""What a test holds to fill and read the stores.

A handle finds its account anew at each use, so it stays good across `reset()`.
"""

from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from typing import Any, ClassVar, NoReturn

from fxhost._access.places import Places
from fxhost._clock import check_delay
from fxhost._invoke.binding_type import StoreKind
from fxhost._payload import as_body, brief
from fxhost._stores.accounts import Account
from fxhost._stores.blobs import BlobStore, check_path, container_of, write_blob
from fxhost._stores.cosmos import Container
from fxhost._stores.queue_codec import QueueCodec, as_message
from fxhost._stores.queues import AT_ONCE
from fxhost._stores.rules import StoreError, check_name
from fxhost._stores.service_bus import DEAD_LETTERS, entity_path
from fxhost.events import Blob, EventHubEvent, QueueMessage, ServiceBusMessage
from fxhost_core.errors import suggest

__tracebackhide__ = True


class _Handle:
    """One named store. Without an account, it is on the one that its bindings lead to."""

    _store: ClassVar[StoreKind]

    def __init__(self, name: str, places: Places, account: Account | None) -> None:
        self.name = name
        self._places, self._chosen = places, account
        self._account()  # A name that could mean two things is refused at once.

    def _account(self) -> Account:
        return self._chosen or self._places.account_of(self._store, self.name)

    def _to_read(self) -> Account:
        self._places.check_read(self._store, self.name, account := self._account())
        return account

    def _to_send(self) -> Account:
        self._places.check_send(self._store, self.name, account := self._account())
        return account

    def _to_seed(self) -> Account:
        self._places.used.add((self._store, self.name))
        return self._account()

    def __bool__(self) -> NoReturn:
        """Refuse, or `assert host.queue(name)` could never fail."""
        contents = "items" if hasattr(type(self), "items") else "messages"
        raise TypeError(f"{self!r} is neither true nor false. Ask about its .{contents}.")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"


class Queue(_Handle):
    """A storage queue."""

    _store = "queues"

    def __init__(self, name: str, places: Places, account: Account | None) -> None:
        check_name("queue", name.lower())
        super().__init__(name.lower(), places, account)
        self._codec = QueueCodec.of(places.app.settings)

    def create(self) -> None:
        """Make it exist, as an SDK client needs. Sending does so too."""
        self._to_seed().queues.ensure(self.name)

    def send(self, body: object, *, delay: timedelta = AT_ONCE) -> None:
        """Add a message as an output binding would. It stays hidden for `delay`."""
        self.send_raw(self._codec.encode(as_body(body)), delay=delay)

    def send_raw(self, text: str, *, delay: timedelta = AT_ONCE) -> None:
        """Add a message exactly as given, as a sender does that knows nothing of base64."""
        check_delay("delay", delay)
        (queues := self._to_send().queues).ensure(self.name)
        queues.put(self.name, text, delay)

    @property
    def messages(self) -> list[QueueMessage]:
        """All that nobody has taken, oldest first. One that cannot be decoded is as sent."""
        account = self._to_read()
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

    _store = "service_bus"

    def __init__(
        self, name: str, subscription: str | None, places: Places, account: Account | None
    ) -> None:
        super().__init__(name.lower(), places, account)
        self._subscription = subscription
        self._path = entity_path(name, subscription)

    def send(self, body: object) -> None:
        """Send a body or a `ServiceBusMessage`. What a topic gets, all its subscriptions do."""
        message = body if isinstance(body, ServiceBusMessage) else ServiceBusMessage(body)
        self._to_send().service_bus.send(self.name, message)

    @property
    def messages(self) -> list[ServiceBusMessage]:
        """All that are not yet completed. For a topic, all that were ever sent to it."""
        if self._subscription:
            self._places.check_subscription(self.name, self._subscription)
        return self._to_read().service_bus.messages(self._path)

    @property
    def dead_letters(self) -> list[ServiceBusMessage]:
        self._places.check_receiver(self._path)
        return self._account().service_bus.messages(self._path + DEAD_LETTERS)

    @property
    def session_states(self) -> dict[str, bytes]:
        """What functions have passed to `set_session_state`, by session id."""
        self._places.check_receiver(self._path)
        return dict(self._account().service_bus.session_states[self._path])


class EventHub(_Handle):
    """An event hub."""

    _store = "event_hubs"

    def send(self, body: object) -> None:
        """Send a body or an `EventHubEvent`."""
        event = body if isinstance(body, EventHubEvent) else EventHubEvent(body)
        self._to_send().event_hubs.send(self.name, event)

    @property
    def messages(self) -> list[EventHubEvent]:
        """All that were ever sent: reading takes nothing from a hub."""
        return list(self._to_read().event_hubs.events(self.name))


class Table(_Handle):
    """A storage table."""

    _store = "tables"

    def create(self) -> None:
        """Make it exist, as an SDK client needs. Adding does so too."""
        self._to_seed().tables.ensure(self.name)

    def add(self, item: Mapping[str, Any]) -> None:
        """Seed an entity, which has a `PartitionKey` and a `RowKey`."""
        if nested := [name for name, value in item.items() if isinstance(value, dict | list)]:
            raise StoreError(f"A table cannot hold the nested value {nested[0]!r}. Store its JSON.")
        self.create()
        self._account().tables.put(self.name, item, "replace")

    @property
    def items(self) -> list[dict[str, Any]]:
        """In the order of their keys."""
        tables = self._to_read().tables
        rows = tables.query(self.name) if tables.exists(self.name) else []
        return [dict(row.entity) for row in rows]


class CosmosContainer(_Handle):
    """A Cosmos DB container."""

    _store = "cosmos"

    def add(self, item: Mapping[str, Any]) -> None:
        """Seed a document. No trigger sees it."""
        self._container.upsert(item, quiet=True)

    def upsert(self, item: Mapping[str, Any]) -> None:
        """Write a document, and put it on the change feed."""
        self._to_send().cosmos.container(self.name).upsert(item)

    @property
    def items(self) -> list[dict[str, Any]]:
        return self._to_read().cosmos.container(self.name).documents()

    @property
    def partition_key(self) -> str | None:
        """A path such as `/tenant`. Set it first if documents of two partitions share an id."""
        return self._to_read().cosmos.container(self.name).partition_path

    @partition_key.setter
    def partition_key(self, path: str) -> None:
        self._container.partition_by(f"/{path.removeprefix('/')}")

    @property
    def _container(self) -> Container:
        return self._to_seed().cosmos.container(self.name)


class NoSuchBlob(KeyError):
    """A `KeyError` that shows its message unquoted."""

    __str__ = Exception.__str__


class _BlobContainer(_Handle):
    _store = "blobs"

    def create(self) -> None:
        self._to_seed().blobs.ensure(self.name)

    def get(self, path: str) -> Blob | None:
        return self._to_read().blobs.get(path)

    def put(self, path: str, data: object, *, quiet: bool) -> None:
        blob = replace(data, path=path) if isinstance(data, Blob) else Blob(data, path=path)
        account = self._to_seed() if quiet else self._to_send()
        write_blob(account.blobs, blob, quiet=quiet)

    def delete(self, path: str) -> None:
        self._account().blobs.delete(path)


class Blobs(MutableMapping[str, Any]):
    """Blobs by `container/name`. Assigning text, bytes, JSON data or a `Blob` fires no trigger."""

    def __init__(self, places: Places, account: Account | None) -> None:
        self._places, self._chosen = places, account

    def create_container(self, name: str) -> None:
        """Make one exist, as an SDK client needs. Writing a blob here does so too."""
        self._container(name).create()

    def upload(self, path: str, data: object) -> None:
        """Write a blob, for its triggers to see at the next `drain()`."""
        self._container(check_path(path)).put(path, data, quiet=False)

    def __setitem__(self, path: str, data: object) -> None:
        self._container(check_path(path)).put(path, data, quiet=True)

    def __getitem__(self, path: str) -> Blob:
        blob: Blob | None = self.get(path)
        if blob:
            return blob
        near = [other for other in self if container_of(other) == container_of(path)] or self
        raise NoSuchBlob(f"There is no blob {path!r}. {suggest(path, islice(near, 1000))}")

    def get(self, path: str, default: Any = None) -> Any:
        """Refuse a path that could never be there, so that `not in` cannot pass by a slip."""
        if not isinstance(path, str):
            raise TypeError(f"A blob's path is text, such as 'container/name', not {path!r}.")
        return self._container(check_path(path)).get(path) or default

    def __contains__(self, path: Any) -> bool:
        return self.get(path) is not None

    def setdefault(self, path: str, default: Any = None) -> Any:
        self.create_container(check_path(path))
        return super().setdefault(path, default)

    def __delitem__(self, path: str) -> None:
        self._container(container_of(path)).delete(self[path].path)

    def clear(self) -> None:
        for path in self:
            del self[path]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(path for store in self._stores() for path in store.paths()))

    def __len__(self) -> int:
        return sum(store.count() for store in self._stores())

    def __repr__(self) -> str:
        return f"<Blobs {brief(list(self))}>"

    def _container(self, name: str) -> _BlobContainer:
        return _BlobContainer(name, self._places, self._chosen)

    def _stores(self) -> set[BlobStore]:
        """On Azurite, all accounts have the same one."""
        accounts = [self._chosen] if self._chosen else self._places.accounts()
        return {account.blobs for account in accounts}
