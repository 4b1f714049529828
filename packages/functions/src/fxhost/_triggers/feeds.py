"""Listeners that read along a log, and move on whether or not their function succeeds."""

import json
from collections import OrderedDict

from fxhost._bindings import cosmos, event_hubs
from fxhost._errors import BindingError
from fxhost._triggers.listener import Listener, at_least_one
from fxhost.events import CosmosChanges

__tracebackhide__ = True

_BATCH_SIZE = 100


class EventHubListener(Listener):
    def prepare(self) -> None:
        trigger, hub = self.trigger, event_hubs.name(self.trigger)
        option = "extensions.eventHubs.maxEventBatchSize"
        self._size = trigger.settings.option(option, at_least_one, _BATCH_SIZE)
        self._events = trigger.account.event_hubs.events(hub)
        self._read = 0
        self.checkpoint = "consumer group", hub.lower(), event_hubs.consumer_group(trigger).lower()

    def backlog(self) -> int:
        return 0 if self.busy else len(self._events) - self._read

    def step(self) -> int:
        is_batch = self.trigger.binding.is_batch
        count = min(self.backlog(), self._size if is_batch else 1)
        if events := self._events[self._read : self._read + count]:
            self._read += count
            self.run_with_retries(events if is_batch else events[0])
        return count


class ChangeFeedListener(Listener):
    def prepare(self) -> None:
        text = self.trigger.text
        size = text("maxItemsPerInvocation")
        self._size = int(size) if size.isdecimal() and int(size) else _BATCH_SIZE
        self._container = cosmos.container(self.trigger)
        self._read = 0
        self._latest: OrderedDict[object, dict[str, object]] = OrderedDict()
        leases = [
            text(f"lease{unit}{part}")
            for unit in ("Container", "Collection")
            for part in ("Name", "Prefix")
        ]
        self.checkpoint = (
            "lease prefix",
            cosmos.name(self.trigger),
            text("leaseDatabaseName"),
            *leases,
        )

    def backlog(self) -> int:
        # The feed shows only the latest version of a document, in the place of its latest change.
        for text in self._container.changes[self._read :]:
            document = json.loads(text)
            identity = document["id"], self._container.partition(document)
            self._latest[identity] = document
            self._latest.move_to_end(identity)
            self._read += 1
        return 0 if self.busy else len(self._latest)

    def step(self) -> int:
        count = min(self.backlog(), self._size)
        documents = [self._latest.popitem(last=False)[1] for _ in range(count)]
        if documents and self.trigger.text("changeFeedMode").lower().startswith("all"):
            error = BindingError("fxhost keeps no change feed of all versions and deletes.")
            self.failures.final(error, f"Give {self.name!r} its changes with host.invoke().")
        elif documents:
            self.run_with_retries(CosmosChanges(documents))
        return count
