"""The order of a queue, in which an item may be hidden for a while."""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from fxhost._clock import Alarm, Clock

T = TypeVar("T")


@dataclass(slots=True)
class _Slot(Generic[T]):
    place: int
    item: T
    hidden_until: datetime | None = None
    alarm: Alarm | None = None
    listed: bool = False
    """Whether its place is in the heap of visible items."""


class Mailbox(Generic[T]):
    """Items by key, oldest first. One that is hidden keeps its place. The owner does the locking.

    Both heaps may hold stale entries, which are dropped as they come to the top.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._places = itertools.count()
        self._slots: dict[str, _Slot[T]] = {}
        self._visible: list[tuple[int, str]] = []
        self._hidden: list[tuple[datetime, str]] = []
        self._visible_count = 0

    def __len__(self) -> int:
        return len(self._slots)

    def __iter__(self) -> Iterator[T]:
        return (slot.item for slot in self._slots.values())

    def get(self, key: str) -> T | None:
        slot = self._slots.get(key)
        return slot.item if slot else None

    def put(self, key: str, item: T, visible_at: datetime | None = None) -> None:
        """Add an item, or replace one in its place. A key that was removed must not come back."""
        if slot := self._slots.get(key):
            self._withdraw(slot)
            slot.item = item
        else:
            slot = self._slots[key] = _Slot(next(self._places), item)
        if visible_at is None or visible_at <= self._clock.now:
            self._show(key, slot)
        else:
            slot.hidden_until, slot.alarm = visible_at, self._clock.wake_at(visible_at)
            heapq.heappush(self._hidden, (visible_at, key))

    def remove(self, key: str) -> None:
        self._withdraw(self._slots.pop(key))
        if self._hidden and self._hidden[-1][1] == key:
            self._hidden.pop()

    def count_visible(self) -> int:
        while self._hidden and self._hidden[0][0] <= self._clock.now:
            until, key = heapq.heappop(self._hidden)
            if (slot := self._slots.get(key)) and slot.hidden_until == until:
                self._show(key, slot)
        return self._visible_count

    def first(self) -> T | None:
        """Return the oldest visible item. It stays the first until it is hidden or removed."""
        while self.count_visible():
            slot = self._slots.get(self._visible[0][1])
            if slot and slot.hidden_until is None:
                return slot.item
            heapq.heappop(self._visible)
            if slot:
                slot.listed = False
        return None

    def visible(self) -> Iterator[T]:
        self.count_visible()
        return (slot.item for slot in self._slots.values() if slot.hidden_until is None)

    def _show(self, key: str, slot: _Slot[T]) -> None:
        slot.hidden_until = slot.alarm = None
        self._visible_count += 1
        if not slot.listed:
            slot.listed = True
            heapq.heappush(self._visible, (slot.place, key))

    def _withdraw(self, slot: _Slot[T]) -> None:
        if slot.alarm:
            slot.alarm.cancel()
        else:
            self._visible_count -= 1
