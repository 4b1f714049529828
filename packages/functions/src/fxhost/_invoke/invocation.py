"""What goes into an invocation, and the record of what came out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from logging import LogRecord
from typing import NamedTuple

from fxhost import _rpc as rpc


class Delivery(NamedTuple):
    """What a trigger hands to a function."""

    data: rpc.TypedData
    metadata: Mapping[str, rpc.TypedData] = {}
    """Sent to the worker as `trigger_metadata`."""
    binding_data: Callable[[], Mapping[str, object]] = dict
    """The values that `{expressions}` may use, worked out only if one does."""
    invocation_id: str | None = None
    """The id for the first attempt, when the trigger must know it beforehand."""
    trace_parent: str = ""
    trace_state: str = ""


@dataclass(eq=False)
class Invocation:
    """One attempt of one function."""

    function: str
    id: str
    error: BaseException | None = None
    logs: list[LogRecord] = field(default_factory=list)
    duration: float = 0.0
    wire: dict[str, rpc.TypedData] = field(default_factory=dict, repr=False)
    """What the worker sent, by output name, with its return value as `$return`."""

    @property
    def succeeded(self) -> bool:
        return self.error is None
