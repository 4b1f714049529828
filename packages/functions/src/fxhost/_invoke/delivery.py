"""From what a test or a listener has, to what a trigger hands to its function."""

from collections.abc import Mapping
from typing import Any

from fxhost import _rpc as rpc
from fxhost import events
from fxhost._errors import BindingError
from fxhost._invoke import traps
from fxhost._invoke.binding_type import Bound, PayloadError, Signal
from fxhost._invoke.dates import JsonDate, read_dates
from fxhost._invoke.invocation import Delivery
from fxhost._invoke.values import json_overlay
from fxhost._stores.rules import StoreError

__tracebackhide__ = True


def deliver(trigger: Bound, payload: object, metadata: Mapping[str, object] = {}) -> Delivery:
    """Raise `PayloadError` if the trigger takes no such payload. `metadata` beats all else."""
    try:
        data, built_in = _signal(trigger, payload)
    except (BindingError, StoreError) as error:
        return Delivery(None, refusal=trigger.failure(error))
    values = dict(built_in)
    if isinstance(data, str) and (overlay := json_overlay(data)):
        traps.warn_of_overwritten(trigger, _lay_over(values, overlay))
    _lay_over(values, metadata)
    sent = {name: value for name, value in values.items() if value is not None and name != "sys"}
    return Delivery(data, sent, lambda: values)


def _signal(trigger: Bound, payload: object) -> Signal:
    kind = trigger.type
    if kind.deliver_many and (trigger.binding.is_batch or not kind.deliver):
        items = payload if isinstance(payload, list | tuple) else [payload]
        if not items:
            raise PayloadError(f"The {trigger} never gets an empty batch.")
        batch = [
            kind.complete(trigger, _as_event(trigger, item), n) for n, item in enumerate(items)
        ]
        signal = kind.deliver_many(trigger, batch)
        if trigger.is_deferred:
            models = [_model(trigger, event) for event in batch]
            collection = rpc.CollectionModelBindingData(model_binding_data=models)
            return signal._replace(data=rpc.TypedData(collection_model_binding_data=collection))
        return signal
    if not kind.deliver:
        raise PayloadError(f"The {trigger} cannot be given a payload.")
    if isinstance(payload, list | tuple) and any(map(_is_event, payload)):
        advice = ' Declare cardinality="many" for batches.' if kind.deliver_many else ""
        raise PayloadError(f"The {trigger} takes one event at a time, not a list of them.{advice}")
    event = kind.complete(trigger, _as_event(trigger, payload), 0)
    signal = kind.deliver(trigger, event)
    if trigger.is_deferred:
        return signal._replace(data=rpc.TypedData(model_binding_data=_model(trigger, event)))
    return signal


def _as_event(trigger: Bound, payload: object) -> Any:
    accepted = trigger.type.events
    if not accepted or isinstance(payload, accepted):
        return payload
    if _is_event(payload):
        names = " or ".join(event.__name__ for event in accepted)
        raise PayloadError(
            f"The {trigger} takes {names}, or a plain payload, not {type(payload).__name__}."
        )
    wrap = trigger.type.wrap or accepted[0]
    return wrap() if payload is None else wrap(payload)


def _is_event(value: object) -> bool:
    return type(value).__module__ == events.__name__


def _model(trigger: Bound, event: object) -> rpc.ModelBindingData:
    assert trigger.type.defer, "checked at start-up"
    traps.refuse_lost_deferral(trigger)
    return trigger.type.defer(trigger, event)


def _lay_over(values: dict[str, object], layer: Mapping[str, object]) -> list[str]:
    """Write a layer into `values`, whose spelling stands. Return the names that it changed."""
    if not layer:
        return []
    spellings = {name.lower(): name for name in values}
    changed = []
    for name, value in layer.items():
        name = spellings.setdefault(name.lower(), name)
        if name in values and str(values[name]) != str(value):
            if isinstance(date := read_dates(values[name]), JsonDate) and date.printed == value:
                continue  # Kafka's envelope repeats its timestamp, which Python gets as ISO 8601.
            changed.append(name)
        values[name] = value
    return changed
