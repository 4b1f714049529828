"""Which account a connection leads to, and the stores of each."""

import threading
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from fxhost._app.connections import account_name
from fxhost._app.settings import Settings
from fxhost._clock import Clock
from fxhost._stores.blobs import BlobStore, MemoryBlobs
from fxhost._stores.cosmos import Cosmos
from fxhost._stores.event_hubs import EventHubs
from fxhost._stores.queues import MemoryQueues, QueueStore
from fxhost._stores.service_bus import Namespace
from fxhost._stores.tables import MemoryTables, TableStore


class Storage(NamedTuple):
    """The three services of a storage account."""

    blobs: BlobStore
    queues: QueueStore
    tables: TableStore


class Account:
    """The stores behind one account name or namespace."""

    def __init__(self, name: str, storage: Storage, clock: Clock) -> None:
        self.name = name
        self.blobs, self.queues, self.tables = storage
        self.service_bus = Namespace(clock)
        self.event_hubs = EventHubs(clock)
        self.cosmos = Cosmos()
        self.poison_reasons: dict[str, str] = {}
        """By the id of the message in the poison queue."""

    def reset(self) -> None:
        stores = self.blobs, self.queues, self.tables, self.service_bus, self.event_hubs
        for store in (*stores, self.cosmos):
            store.reset()
        self.poison_reasons.clear()


class Accounts:
    """The accounts of one host, each made when it is first named."""

    def __init__(self, settings: Settings, clock: Clock, storage: Storage | None = None) -> None:
        """With `storage`, all accounts share it, in place of their own in memory."""
        self._clock = clock
        self._storage = storage
        self._lock = threading.Lock()
        self._named: dict[str, Account] = {}
        self.setting = cache(settings.connection)
        """Return what a connection's setting holds."""
        self._connected: dict[str, Account] = {}
        self.open_sessions: dict[str, dict[str, bytes]] = {}
        """For each Service Bus session that a trigger took, the session states of its entity."""

    def __iter__(self) -> Iterator[Account]:
        return iter(list(self._named.values()))

    def named(self, name: str) -> Account:
        with self._lock:
            if name not in self._named:
                storage = self._storage or _in_memory(self._clock)
                self._named[name] = Account(name, storage, self._clock)
            return self._named[name]

    def of(self, connection: str) -> Account:
        """Return the account that a binding's `connection` leads to."""
        if connection not in self._connected:
            name = account_name(self.setting(connection))
            self._connected[connection] = self.named(name)
        return self._connected[connection]


def _in_memory(clock: Clock) -> Storage:
    return Storage(MemoryBlobs(clock), MemoryQueues(clock), MemoryTables(clock))
