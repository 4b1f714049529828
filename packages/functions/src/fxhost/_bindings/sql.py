"""Azure SQL and MySQL. Their inputs come from the test, and their outputs are only captured."""

from collections.abc import Mapping

from fxhost._bindings.common import json_objects
from fxhost._invoke.binding_type import Bound, PayloadError, Signal
from fxhost._invoke.values import compact
from fxhost.events import SqlChange

_OPERATIONS = ("insert", "update", "delete")


def wrap(payload: object = None) -> list[SqlChange]:
    """A plain payload is a row that was inserted, or a change as the host would send it."""
    return [_change(row) for row in json_objects({} if payload is None else payload)]


def deliver(trigger: Bound, batches: list[SqlChange | list[SqlChange]]) -> Signal:
    changes = [c for batch in batches for c in (batch if isinstance(batch, list) else [batch])]
    for change in changes:
        if change.operation.lower() not in _OPERATIONS:
            raise PayloadError(f"{change.operation!r} is not one of {', '.join(_OPERATIONS)}.")
    is_mysql = trigger.binding.kind == "mysqltrigger"
    rows = [
        {"Operation": 0 if is_mysql else _OPERATIONS.index(c.operation.lower()), "Item": c.item}
        for c in changes
    ]
    return Signal(compact(rows))


def _change(row: Mapping[str, object]) -> SqlChange:
    match row:
        case {"Operation": 0 | 1 | 2 as operation, "Item": dict() as item}:
            return SqlChange(item, ("insert", "update", "delete")[operation])
    return SqlChange(row)
