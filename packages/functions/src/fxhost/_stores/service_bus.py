"""Service Bus queues, topics and subscriptions."""

import itertools
import threading
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

from fxhost._clock import Clock, as_utc
from fxhost._ids import new_guid
from fxhost._payload import as_body
from fxhost._stores.mailbox import Mailbox
from fxhost._stores.rules import StoreError
from fxhost.events import ServiceBusMessage

MOST_BYTES = 256 * 1024
LOCK_DURATION = timedelta(minutes=1)
DEAD_LETTERS = "/$deadletterqueue"
_SUBSCRIPTIONS = "/subscriptions/"

Outcome = Literal["complete", "abandon", "defer", "dead_letter"]


@dataclass
class Lock:
    """A receiver's hold on one message."""

    path: str
    message: ServiceBusMessage
    stored: bool = True
    """False for a message that a test handed straight to a function."""
    outcome: Outcome | None = None


class Namespace:
    """Entities by path. A topic keeps all that it gets, for subscriptions that are named later."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.RLock()
        self.reset()

    def reset(self) -> None:
        self.locks: dict[str, Lock] = {}
        """Those not yet settled, by token."""
        self.session_states: dict[str, dict[str, bytes]] = defaultdict(dict)
        """By path, and then by session id."""
        self._entities: dict[str, Mailbox[ServiceBusMessage]] = {}
        self._subscriptions: dict[str, list[str]] = {}
        self._numbers = itertools.count(1)

    def exists(self, path: str) -> bool:
        return path in self._entities

    def send(self, path: str, message: ServiceBusMessage) -> None:
        if (size := len(message.bytes)) > MOST_BYTES:
            raise StoreError(
                f"The message takes {size:,} bytes, and Service Bus allows {MOST_BYTES:,}. "
                "Put the data in a blob, and send its path."
            )
        due = max(as_utc(message.scheduled_enqueue_time or self._clock.now), self._clock.now)
        with self._lock:
            message = replace(
                message,
                body=as_body(message),
                message_id=message.message_id or new_guid().replace("-", ""),
                sequence_number=next(self._numbers),
                enqueued_time=due,
                delivery_count=0,
            )
            for entity in (path, *self._subscriptions.get(path, ())):
                self._entity(entity).put(_key(message), message, due)

    def messages(self, path: str) -> list[ServiceBusMessage]:
        with self._lock:
            return list(self._entity(path))

    def backlog(self, path: str) -> int:
        with self._lock:
            return self._entity(path).count_visible()

    def receive(self, path: str, count: int) -> list[Lock]:
        """Lock the first messages of an entity."""
        locks: list[Lock] = []
        with self._lock:
            entity = self._entity(path)
            while len(locks) < count and (message := entity.first()):
                self.locks.pop(message.lock_token, None)
                deliveries = message.delivery_count + 1
                message = replace(message, delivery_count=deliveries, lock_token=new_guid())
                entity.put(_key(message), message, self._clock.after(LOCK_DURATION))
                locks.append(self.locks.setdefault(message.lock_token, Lock(path, message)))
        return locks

    def lend(self, path: str, message: ServiceBusMessage) -> None:
        """Let a function settle a message that was never in the entity."""
        self.locks[message.lock_token] = Lock(path, message, stored=False)

    def settle(
        self,
        token: str,
        outcome: Outcome,
        *,
        reason: str | None = None,
        description: str | None = None,
    ) -> None:
        """End a lock. The reason and its description are for a dead letter."""
        with self._lock:
            lock = self.locks.pop(token)
            lock.outcome, message = outcome, lock.message
            if outcome == "dead_letter":
                dead = replace(
                    message,
                    sequence_number=message.sequence_number if lock.stored else next(self._numbers),
                    dead_letter_source=lock.path,
                    dead_letter_reason=reason,
                    dead_letter_error_description=description,
                )
                self._entity(lock.path + DEAD_LETTERS).put(_key(dead), dead)
            if not lock.stored:
                return
            if outcome in ("abandon", "defer"):
                until = self._clock.after(timedelta.max) if outcome == "defer" else None
                self._entity(lock.path).put(_key(message), message, until)
            else:
                self._entity(lock.path).remove(_key(message))

    def _entity(self, path: str) -> Mailbox[ServiceBusMessage]:
        if path not in self._entities:
            entity = self._entities[path] = Mailbox(self._clock)
            topic, is_subscription, _ = path.partition(_SUBSCRIPTIONS)
            if is_subscription and not path.endswith(DEAD_LETTERS):
                self._subscriptions.setdefault(topic, []).append(path)
                for message in self._entity(topic):
                    entity.put(_key(message), message, message.enqueued_time)
        return self._entities[path]


def entity_path(name: str, subscription: str | None = None) -> str:
    return (f"{name}{_SUBSCRIPTIONS}{subscription}" if subscription else name).lower()


def _key(message: ServiceBusMessage) -> str:
    return str(message.sequence_number)
