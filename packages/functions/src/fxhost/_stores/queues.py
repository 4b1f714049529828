"""Storage queues."""

import heapq
import itertools
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple, Protocol

from fxhost._clock import Clock
from fxhost._ids import new_guid
from fxhost._stores.mailbox import Mailbox
from fxhost._stores.rules import Missing, StoreError, check_name

MOST_BYTES = 64 * 1024
AT_ONCE = timedelta()
TIME_TO_LIVE = timedelta(days=7)
POISON = "-poison"
BLOB_POISON = "webjobs-blobtrigger-poison"


class StoredMessage(NamedTuple):
    """A message as the service holds it."""

    id: str
    text: str
    """As it travels: whether that is base64 is up to senders and receivers."""
    inserted: datetime
    expires: datetime | None
    """`None` for never."""
    visible_at: datetime
    pop_receipt: str
    dequeue_count: int = 0


class QueueStore(Protocol):
    """What bindings and tests need of an account's queues. A refusal is a `StoreError`."""

    def ensure(self, queue: str) -> None:
        """Create a queue unless it exists."""

    def exists(self, queue: str) -> bool: ...

    def names(self) -> list[str]:
        """Return at least those that this host has created."""

    def put(self, queue: str, text: str, hide_for: timedelta = AT_ONCE) -> StoredMessage: ...

    def backlog(self, queue: str) -> int:
        """Count the visible messages, or more. A missing queue has none."""

    def receive(self, queue: str, count: int, hide_for: timedelta) -> list[StoredMessage]: ...

    def update(self, queue: str, id: str, pop_receipt: str, hide_for: timedelta) -> object: ...

    def delete(self, queue: str, id: str, pop_receipt: str) -> None: ...

    def messages(self, queue: str) -> list[StoredMessage]:
        """Return all that nobody has taken, the hidden ones too. A missing queue has none."""

    def reset(self) -> None:
        """Remove all that this host has put here."""


@dataclass
class _Queue:
    mailbox: Mailbox[StoredMessage]
    metadata: Mapping[str, str] = field(default_factory=dict)
    expiries: list[tuple[datetime, int, str, bool]] = field(default_factory=list)
    """A heap of times, places and ids, each with whether the sender chose that time."""
    lapsed: list[StoredMessage] = field(default_factory=list)
    """Expired by default. Tests still see them, or a long `advance` would hide what was sent."""


class MemoryQueues:
    """A `QueueStore`, with what else the SDK asks of the service."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.RLock()
        self._order = itertools.count()
        self._queues: dict[str, _Queue] = {}

    def ensure(self, queue: str) -> None:
        with self._lock:
            if queue not in self._queues:
                check_name("queue", queue)
                self._queues[queue] = _Queue(Mailbox(self._clock))

    def exists(self, queue: str) -> bool:
        return queue in self._queues

    def names(self) -> list[str]:
        return sorted(self._queues)

    def drop(self, queue: str) -> None:
        with self._lock:
            self._find(queue)
            del self._queues[queue]

    def metadata(self, queue: str) -> Mapping[str, str]:
        return self._find(queue).metadata

    def set_metadata(self, queue: str, metadata: Mapping[str, str]) -> None:
        self._find(queue).metadata = dict(metadata)

    def put(
        self,
        queue: str,
        text: str,
        hide_for: timedelta = AT_ONCE,
        time_to_live: timedelta | None = None,
    ) -> StoredMessage:
        """Add a message. It lives for a week by default, unless it is hidden for longer."""
        check_size(text)
        is_chosen = time_to_live is not None
        life = time_to_live or (TIME_TO_LIVE if hide_for < TIME_TO_LIVE else timedelta.max)
        after = self._clock.after
        expires = None if life == timedelta.max else after(life)
        message = StoredMessage(
            new_guid(), text, self._clock.now, expires, after(hide_for), new_guid()
        )
        with self._lock:
            found = self._find(queue)
            found.mailbox.put(message.id, message, message.visible_at)
            if expires:
                heapq.heappush(found.expiries, (expires, next(self._order), message.id, is_chosen))
        return message

    def backlog(self, queue: str) -> int:
        with self._lock:
            return self._find(queue).mailbox.count_visible() if queue in self._queues else 0

    def count(self, queue: str) -> int:
        return len(self._find(queue).mailbox)

    def receive(self, queue: str, count: int, hide_for: timedelta) -> list[StoredMessage]:
        """Hide the first messages, for a time above zero, and return them."""
        received: list[StoredMessage] = []
        with self._lock:
            mailbox = self._find(queue).mailbox
            while len(received) < count and (message := mailbox.first()):
                counted = message._replace(dequeue_count=message.dequeue_count + 1)
                received.append(self._hide(mailbox, counted, hide_for))
        return received

    def peek(self, queue: str, count: int) -> list[StoredMessage]:
        with self._lock:
            return list(itertools.islice(self._find(queue).mailbox.visible(), count))

    def update(
        self, queue: str, id: str, pop_receipt: str, hide_for: timedelta, text: str | None = None
    ) -> StoredMessage:
        with self._lock:
            message = self._held(queue, id, pop_receipt)
            if text is not None:
                check_size(text)
                message = message._replace(text=text)
            return self._hide(self._find(queue).mailbox, message, hide_for)

    def delete(self, queue: str, id: str, pop_receipt: str) -> None:
        with self._lock:
            self._held(queue, id, pop_receipt)
            self._find(queue).mailbox.remove(id)

    def clear(self, queue: str) -> None:
        self._queues[queue] = _Queue(Mailbox(self._clock), self.metadata(queue))

    def messages(self, queue: str) -> list[StoredMessage]:
        with self._lock:
            found = self._find(queue) if queue in self._queues else None
            return (
                sorted([*found.lapsed, *found.mailbox], key=lambda m: m.inserted) if found else []
            )

    def reset(self) -> None:
        self._queues = {}

    def _find(self, queue: str) -> _Queue:
        """Return a queue, without the messages that have expired."""
        if not (found := self._queues.get(queue)):
            raise Missing("queue", queue, f"queue({queue!r}).create()")
        with self._lock:
            while found.expiries and found.expiries[0][0] <= self._clock.now:
                *_, id, is_chosen = heapq.heappop(found.expiries)
                if message := found.mailbox.get(id):
                    found.mailbox.remove(id)
                    if not is_chosen:
                        found.lapsed.append(message)
        return found

    def _held(self, queue: str, id: str, pop_receipt: str) -> StoredMessage:
        message = self._find(queue).mailbox.get(id)
        if not message:
            raise StoreError(f"The message {id} does not exist.", 404, "MessageNotFound")
        if message.pop_receipt != pop_receipt:
            raise StoreError(
                f"The message {id} has a newer pop receipt.", 400, "PopReceiptMismatch"
            )
        return message

    def _hide(
        self, mailbox: Mailbox[StoredMessage], message: StoredMessage, delay: timedelta
    ) -> StoredMessage:
        message = message._replace(visible_at=self._clock.after(delay), pop_receipt=new_guid())
        mailbox.put(message.id, message, message.visible_at)
        return message


def check_size(text: str) -> None:
    if (size := len(text.encode())) > MOST_BYTES:
        raise StoreError(
            f"The message takes {size:,} bytes on the wire, and a storage queue allows "
            f"{MOST_BYTES:,} ({MOST_BYTES * 3 // 4:,} before base64). Put the data in a blob, "
            "and send its path.",
            413,
            "RequestBodyTooLarge",
        )
