"""A `QueueStore` on Azurite.

Azurite keeps real time. So a message that the host hides is hidden there for long, and an alarm on
the virtual clock brings it back. Nothing expires by that clock.
"""

from datetime import timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from xml.etree.ElementTree import Element

from fxhost._clock import Clock
from fxhost._sdk.azurite.client import Client, ignoring
from fxhost._sdk.queues import MOST_AT_ONCE
from fxhost._sdk.wire import element
from fxhost._stores.queues import AT_ONCE, StoredMessage, check_size
from fxhost._stores.rules import StoreError, check_name

_LONG = 60 * 60


class AzuriteQueues:
    def __init__(self, client: Client, clock: Clock) -> None:
        self._call = partial(client.call, "queue")
        self._clock = clock
        self._created_queues: set[str] = set()
        self._created: set[str] = set()
        self._known: dict[str, dict[str, StoredMessage]] = {}
        """The messages for which this host has a receipt, by queue and id."""

    def ensure(self, queue: str) -> None:
        check_name("queue", queue)
        with ignoring(409):
            if self._call("PUT", queue).status == 201:
                self._created_queues.add(queue)

    def exists(self, queue: str) -> bool:
        return self._count(queue) is not None

    def names(self) -> list[str]:
        return sorted(self._created_queues)

    def put(self, queue: str, text: str, hide_for: timedelta = AT_ONCE) -> StoredMessage:
        check_size(text)
        query = {**_visibility(hide_for), "messagettl": -1}
        answer = self._call("POST", f"{queue}/messages", query, {}, _body(text))
        message = _message(answer.xml()[0])._replace(text=text)
        self._created.add(message.id)
        return self._hold(queue, message, hide_for)

    def backlog(self, queue: str) -> int:
        return self._count(queue) or 0

    def receive(self, queue: str, count: int, hide_for: timedelta) -> list[StoredMessage]:
        found = self._get(queue, {**_visibility(hide_for), "numofmessages": count})
        return [self._hold(queue, message, hide_for) for message in found]

    def update(self, queue: str, id: str, pop_receipt: str, hide_for: timedelta) -> None:
        message = self._known[queue].pop(id)
        query = {**_visibility(hide_for), "popreceipt": pop_receipt}
        answer = self._call("PUT", f"{queue}/messages/{id}", query, {}, _body(message.text))
        self._hold(queue, message._replace(pop_receipt=answer.headers["x-ms-popreceipt"]), hide_for)

    def delete(self, queue: str, id: str, pop_receipt: str) -> None:
        self._known[queue].pop(id, None)
        self._call("DELETE", f"{queue}/messages/{id}", {"popreceipt": pop_receipt})

    def messages(self, queue: str) -> list[StoredMessage]:
        """Return those that Azurite shows, and those that it does not but this host knows of."""
        if not (count := self._count(queue)):
            return []
        shown = self._get(queue, {"peekonly": "true", "numofmessages": MOST_AT_ONCE})
        has_more = len(shown) == MOST_AT_ONCE < count
        ids, known = {message.id for message in shown}, self._known.get(queue, {}).values()
        unseen = [m for m in known if m.id not in ids and (has_more or self._is_hidden(m))]
        if has_more and len(shown) + len(unseen) != count:
            raise StoreError(
                f"Azurite shows only {MOST_AT_ONCE} of the {count} messages in {queue!r}. Receive "
                "them with a QueueClient."
            )
        return sorted(shown + unseen, key=lambda message: message.inserted)

    def reset(self) -> None:
        """Remove this host's messages, show those of others again, and drop its empty queues."""
        for queue, messages in self._known.items():
            for message in list(messages.values()):
                with ignoring(400, 404):
                    if message.id in self._created:
                        self.delete(queue, message.id, message.pop_receipt)
                    else:
                        self._show(queue, message)
        self._known, self._created = {}, set()
        while self._created_queues:
            if self._count(queue := self._created_queues.pop()) == 0:
                self._call("DELETE", queue)

    def _count(self, queue: str) -> int | None:
        with ignoring(400, 404):
            answer = self._call("GET", queue, {"comp": "metadata"})
            return int(answer.headers["x-ms-approximate-messages-count"])
        return None

    def _get(self, queue: str, query: dict[str, object]) -> list[StoredMessage]:
        return [_message(node) for node in self._call("GET", f"{queue}/messages", query).xml()]

    def _hold(self, queue: str, message: StoredMessage, hide_for: timedelta) -> StoredMessage:
        message = message._replace(visible_at=self._clock.after(hide_for), expires=None)
        self._known.setdefault(queue, {})[message.id] = message
        if hide_for:
            self._clock.call_at(message.visible_at, partial(self._show, queue, message))
        return message

    def _show(self, queue: str, message: StoredMessage) -> None:
        if self._known.get(queue, {}).get(message.id) is message:
            with ignoring(400, 404):
                self.update(queue, message.id, message.pop_receipt, AT_ONCE)

    def _is_hidden(self, message: StoredMessage) -> bool:
        return message.visible_at > self._clock.now


def _visibility(hide_for: timedelta) -> dict[str, object]:
    return {"visibilitytimeout": _LONG if hide_for else 0}


def _body(text: str) -> bytes:
    return element("QueueMessage", MessageText=text).encode()


def _message(node: Element) -> StoredMessage:
    inserted = parsedate_to_datetime(node.findtext("InsertionTime", ""))
    expires = parsedate_to_datetime(node.findtext("ExpirationTime", ""))
    return StoredMessage(
        node.findtext("MessageId", ""),
        node.findtext("MessageText", ""),
        inserted,
        None if expires.year == 9999 else expires,
        visible_at=inserted,
        pop_receipt=node.findtext("PopReceipt", ""),
        dequeue_count=int(node.findtext("DequeueCount", "0")),
    )
