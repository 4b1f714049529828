"""What several types of binding do alike."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from fxhost._app.dotnet import parse_json
from fxhost._invoke.binding_type import Bound, PayloadError, Signal
from fxhost._invoke.values import Longs, Output
from fxhost._payload import Payload, as_body, brief


def deliver_plain(trigger: Bound, payload: object) -> Signal:
    return Signal(None if payload is None else trigger.shape(payload))


def deliver_plain_batch(trigger: Bound, payloads: list[object]) -> Signal:
    return Signal([trigger.shape(payload) for payload in payloads])


def as_batch(trigger: Bound, signals: Sequence[Signal], longs: str) -> Signal:
    """Join single deliveries: each value becomes an array. `longs` names the 64-bit one."""
    bodies = [signal.data for signal in signals]
    if "" in bodies:
        trigger.warn(
            "has an empty body in its batch. Azure leaves it out, so that bodies and metadata "
            'no longer line up. Declare data_type="binary" to keep it.'
        )
    columns: dict[str, Any] = {
        f"{name}Array": [signal.values[name] for signal in signals] for name in signals[0].values
    }
    return Signal(bodies, columns | {f"{longs}Array": Longs(columns[f"{longs}Array"])})


def json_data(payload: object) -> Any:
    """Return a payload as JSON data. Text that is not JSON stays text."""
    if not isinstance(payload, str | bytes | Payload):
        return payload
    body = as_body(payload)
    text = body if isinstance(body, str) else body.decode(errors="replace")
    try:
        return parse_json(text)
    except ValueError:
        return text


def json_objects(payload: object) -> list[Mapping[str, Any]]:
    """Return a payload that is one JSON object, or a list of them, as a list."""
    data = json_data(payload)
    items = data if isinstance(data, list) else [data]
    if not all(isinstance(item, Mapping) for item in items):
        raise PayloadError(f"Expected a JSON object, or a list of them, not {brief(payload)}.")
    return items


def warn_of_lost_values(bound: Bound, output: Output) -> None:
    if output.from_mapping:
        bound.warn(
            f"was set to a dict. Azure sends one message for each key, {brief(output.value)}, "
            "and loses the values. Set json.dumps(...) of it."
        )


def zoneless(time: datetime) -> datetime:
    """Return a UTC time as .NET sends a `DateTime`, which Python then reads as naive."""
    return time.replace(tzinfo=None)


def stamp(time: datetime) -> str:
    """Return a UTC time as JSON events spell it."""
    return f"{zoneless(time).isoformat()}Z"
