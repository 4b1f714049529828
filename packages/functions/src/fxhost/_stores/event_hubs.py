"""Event hubs. Each has one partition, and keeps its events after they are read."""

import threading
from dataclasses import replace

from fxhost._clock import Clock
from fxhost._payload import as_body
from fxhost._stores.rules import StoreError
from fxhost.events import EventHubEvent

MOST_BYTES = 1024 * 1024


class EventHubs:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._hubs: dict[str, list[EventHubEvent]] = {}

    def exists(self, hub: str) -> bool:
        return hub.lower() in self._hubs

    def events(self, hub: str) -> list[EventHubEvent]:
        """Return the hub's own list, which only ever grows."""
        return self._hubs.setdefault(hub.lower(), [])

    def send(self, hub: str, event: EventHubEvent) -> None:
        if (size := len(event.bytes)) > MOST_BYTES:
            raise StoreError(
                f"The event takes {size:,} bytes, and Event Hubs allows {MOST_BYTES:,}."
            )
        with self._lock:
            events = self.events(hub)
            events.append(
                replace(
                    event,
                    body=as_body(event),
                    sequence_number=len(events),
                    offset=(events[-1].offset or 0) + len(events[-1].bytes) + 1 if events else 0,
                    enqueued_time=self._clock.now,
                )
            )

    def reset(self) -> None:
        self._hubs = {}
