"""What goes into an invocation, and the record of what came out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from logging import LogRecord
from typing import Any, NamedTuple

from fxhost import _rpc as rpc
from fxhost._app.functions import RETURN
from fxhost._errors import BindingError
from fxhost._invoke.values import Output
from fxhost._payload import Payload


class Delivery(NamedTuple):
    """What a trigger hands to a function. Its values are those that `values.fill` takes."""

    data: object
    metadata: Mapping[str, object] = {}
    """Sent to the worker as `trigger_metadata`."""
    binding_data: Callable[[], Mapping[str, object]] = dict
    """The values that `{expressions}` may use, worked out only if one does."""
    invocation_id: str | None = None
    """The id for the first attempt, when the trigger must know it beforehand."""
    trace_parent: str = ""
    trace_state: str = ""
    refusal: BindingError | None = None
    """Why the trigger could not be bound. The invocation fails, and the function does not run."""


@dataclass(eq=False, slots=True)
class Invocation:
    """One attempt of one function."""

    function: str
    id: str
    error: BaseException | None = None
    logs: list[LogRecord] = field(default_factory=list, repr=False)
    duration: float = field(default=0.0, repr=False)
    """In seconds of real time."""
    wire: dict[str, rpc.TypedData] = field(default_factory=dict, repr=False)
    """What the worker sent for the trigger to answer with: HTTP outputs, and `$return`."""
    sent: dict[str, Output] = field(default_factory=dict, repr=False)
    """What it sent for the other output bindings."""

    @property
    def succeeded(self) -> bool:
        return self.error is None

    @property
    def outputs(self) -> dict[str, Payload]:
        """What the function set, by binding name, with what it returned as `$return`."""
        return {**self._everything()}

    @property
    def return_value(self) -> Any:
        """What the function returned, as the host got it: text, bytes, JSON data or `None`."""
        output = self._everything().get(RETURN)
        return output and output.value

    def _everything(self) -> dict[str, Output]:
        answers = {name: Output.of(data) for name, data in self.wire.items()}
        return {name: output for name, output in answers.items() if output} | self.sent
