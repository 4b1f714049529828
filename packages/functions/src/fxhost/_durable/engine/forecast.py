"""Seeing early that a loop is endless.

Each replay is longer than the last, so reaching the limit of replays for real takes many seconds.
One replay of the history that the loop would have by then shows whether it ends on the way.
"""

from collections.abc import Sequence
from dataclasses import replace

from fxhost._durable.events import Event, Kind

_LONGEST_LAP = 100
"""In events."""


def repeating_lap(history: Sequence[Event]) -> Sequence[Event]:
    """Return the last lap of a loop that has long had the same answers from the same callees."""
    later = history[len(history) // 2 :]
    steps = [(event.kind, event.name, event.command and event.data) for event in later]
    for size in range(1, min(_LONGEST_LAP, len(steps) // 2)):
        if steps[size:] == steps[:-size]:
            return history[-size:]
    return ()


def extend(history: Sequence[Event], lap: Sequence[Event], replays: int) -> list[Event]:
    """Return a history that goes on with its last lap, for more than so many replays."""
    events, size = list(history), len(lap)
    successors = dict(zip(events[-2 * size : -size], lap, strict=True))
    laps = replays // sum(event.kind is Kind.EPISODE for event in lap) + 1
    for _ in range(laps * size):
        before, last = events[-2 * size], events[-size]
        successors[last] = replace(
            last,
            id=last.id + (last.id - before.id),
            time=last.time + (last.time - before.time),
            due=last.due and before.due and last.due + (last.due - before.due),
            command=last.command and successors.get(last.command, last.command),
        )
        events.append(successors[last])
    return events
