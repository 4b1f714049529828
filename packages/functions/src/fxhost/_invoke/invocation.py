"""What goes into an invocation, and the record of what came out."""

from collections.abc import Callable, Mapping
from logging import LogRecord
from typing import Any, NamedTuple

from fxhost import _rpc as rpc
from fxhost._app.functions import RETURN, Function
from fxhost._errors import BindingError, FxhostError
from fxhost._invoke.values import Output
from fxhost._payload import Payload
from fxhost_core.errors import suggest

__tracebackhide__ = True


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


class Outputs(dict[str, Payload]):
    """What a function set. Asking after a binding that it does not have is an error."""

    def __init__(self, outputs: Mapping[str, Payload], function: Function) -> None:
        super().__init__(outputs)
        self._function = function

    def __contains__(self, name: object) -> bool:
        declared = {RETURN, *(binding.name for binding in self._function.outputs)}
        if name not in declared:
            hint = suggest(str(name), declared)
            raise FxhostError(f"{self._function.name!r} has no output {name!r}. {hint}")
        return super().__contains__(name)

    def get(self, name: str, default: Any = None, /) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


class Invocation:
    """One attempt of one function."""

    __slots__ = ("_declared", "duration", "error", "function", "id", "logs", "sent", "wire")

    def __init__(self, function: Function, id: str) -> None:
        self._declared = function
        self.function = function.name
        self.id = id
        self.error: BaseException | None = None
        self.logs: list[LogRecord] = []
        self.duration = 0.0
        """In seconds of real time."""
        self.wire: dict[str, rpc.TypedData] = {}
        """What the worker sent for the trigger to answer with: HTTP outputs, and `$return`."""
        self.sent: dict[str, Output] = {}
        """What it sent for the other output bindings."""

    def __repr__(self) -> str:
        return f"Invocation(function={self.function!r}, id={self.id!r}, error={self.error!r})"

    @property
    def succeeded(self) -> bool:
        return self.error is None

    @property
    def outputs(self) -> dict[str, Payload]:
        """What the function set, by binding name, with what it returned as `$return`."""
        outputs = {name: self._output(name) for name in (*self.wire, *self.sent)}
        return Outputs({name: value for name, value in outputs.items() if value}, self._declared)

    @property
    def return_value(self) -> Any:
        """What the function returned, as the host got it: text, bytes, JSON data or `None`."""
        output = self._output(RETURN)
        return output and output.value

    def _output(self, name: str) -> Output | None:
        return Output.of(self.wire[name]) if name in self.wire else self.sent.get(name)
