"""One attempt of one function: bind its inputs, call the worker, commit its outputs."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from fxhost import _rpc as rpc
from fxhost._app.functions import RETURN, Binding, Function
from fxhost._errors import BindingError, summarise
from fxhost._ids import new_guid
from fxhost._invoke import traps
from fxhost._invoke.binding_type import BindingType, Bound, Surroundings
from fxhost._invoke.invocation import Delivery, Invocation
from fxhost._invoke.values import Output, compact, fill
from fxhost._stores.rules import StoreError
from fxhost._worker.channel import Channel

__tracebackhide__ = True

OTHER = "*"
"""The row of the table for every type that has none of its own."""

_REFUSALS = (BindingError, StoreError, UnicodeError)


class Attempt(NamedTuple):
    """Where a retry policy stands."""

    number: int
    """From 0."""
    max_count: int
    last_error: BaseException | None


class Pipeline:
    """Runs functions for every kind of trigger. It blocks, and any thread may call it."""

    worker: Channel
    """Set once the app has loaded."""

    def __init__(
        self,
        types: Mapping[str, BindingType],
        surroundings: Surroundings,
        unsupported: list[Exception],
    ) -> None:
        """An error that is added to `unsupported` fails the running function, even if caught."""
        self.invocations: list[Invocation] = []
        self.inputs: dict[tuple[str, str], object] = {}
        """What a test has set for an input, by the names of the function and the binding."""
        self._types = types
        self._surroundings = surroundings
        self._unsupported = unsupported

    def bind(
        self,
        function: Function,
        binding: Binding,
        data: Callable[[], Mapping[str, object]] | None = None,
    ) -> Bound:
        return Bound(function, binding, self._type(binding), self._surroundings, data)

    def run(
        self,
        function: Function,
        delivery: Delivery,
        inputs: Mapping[str, object] = {},
        attempt: Attempt | None = None,
    ) -> Invocation:
        """Run one attempt. Its failure is recorded, not raised."""
        invocation = Invocation(function, delivery.invocation_id or new_guid())
        started = time.perf_counter()
        try:
            message = self._request(function, delivery, inputs, attempt)
        except BindingError as error:
            invocation.error = error.with_traceback(None)
            self.invocations.append(invocation)
            return invocation
        message.invocation_request.invocation_id = invocation.id
        self.invocations.append(invocation)
        earlier = len(self._unsupported)
        reply, invocation.error = self.worker.invoke(message, invocation.logs.append)
        del message  # It may hold a large blob, as may the reply.
        if self._unsupported and (unsupported := self._unsupported[earlier:]):
            del self._unsupported[earlier:]
            if invocation.error is None:
                invocation.error = unsupported[0]
                invocation.error.add_note(
                    f"{function.name!r} caught this, and so went on as it would not in Azure."
                )
        if invocation.error is None:
            self._capture(function, reply.invocation_response, invocation)
            del reply
            if invocation.sent:
                self._commit(function, delivery, invocation)
        else:
            traps.explain(function, invocation.error)
        invocation.duration = time.perf_counter() - started
        return invocation

    def _type(self, binding: Binding) -> BindingType:
        return self._types.get(binding.kind) or self._types[OTHER]

    def _request(
        self,
        function: Function,
        delivery: Delivery,
        inputs: Mapping[str, object],
        attempt: Attempt | None,
    ) -> rpc.StreamingMessage:
        if delivery.refusal:
            raise BindingError(*delivery.refusal.args)
        message = rpc.StreamingMessage()
        request = message.invocation_request
        request.function_id = function.id
        fill(request.input_data.add(name=function.trigger.name).data, delivery.data)
        for binding in function.inputs:
            value = self._read(self.bind(function, binding, delivery.binding_data), inputs)
            fill(request.input_data.add(name=binding.name).data, value)
        if delivery.metadata:
            metadata = request.trigger_metadata
            for name, value in delivery.metadata.items():
                fill(metadata[name], value)
        if delivery.trace_parent:
            request.trace_context.trace_parent = delivery.trace_parent
            request.trace_context.trace_state = delivery.trace_state
        if attempt:
            request.retry_context.retry_count = attempt.number
            request.retry_context.max_retry_count = attempt.max_count
            if attempt.last_error is not None:
                request.retry_context.exception.message = summarise(attempt.last_error)
        return message

    def _read(self, bound: Bound, inputs: Mapping[str, object]) -> object:
        name = bound.binding.name
        key = bound.function.name, name
        try:
            if name in inputs or key in self.inputs:
                bound.check_expressions()
                given = inputs[name] if name in inputs else self.inputs[key]
                return None if given is None else bound.shape(given)
            if bound.is_deferred and bound.type.defer:
                return rpc.TypedData(model_binding_data=bound.type.defer(bound, None))
            if not bound.type.read:
                raise unanswered(bound, f"fxhost has no store for {bound.binding.type} inputs.")
            return bound.type.read(bound)
        except _REFUSALS as error:
            raise bound.failure(error) from None

    def _capture(
        self, function: Function, response: rpc.InvocationResponse, invocation: Invocation
    ) -> None:
        wire = invocation.wire
        for parameter in response.output_data:
            wire[parameter.name] = parameter.data
        if response.HasField("return_value"):
            wire[RETURN] = response.return_value
        for binding in function.outputs:
            if self._type(binding).write and (output := _take(binding, function, wire)):
                invocation.sent[binding.name] = output

    def _commit(self, function: Function, delivery: Delivery, invocation: Invocation) -> None:
        """Write every output, as Azure does, even after one has failed."""
        for binding in function.outputs:
            bound = self.bind(function, binding, delivery.binding_data)
            if bound.type.write and (output := invocation.sent.get(binding.name)):
                try:
                    if not bound.type.place:
                        bound.check_expressions()
                    bound.type.write(bound, output)
                except _REFUSALS as error:
                    if invocation.error is None:
                        invocation.error = bound.failure(error)
                    else:
                        invocation.error.add_note(str(bound.failure(error)))


def unanswered(bound: Bound, reason: str) -> BindingError:
    """Return the error for an input that only the test can answer."""
    function, name = bound.function.name, bound.binding.name
    return BindingError(
        f"{reason} Say what it yields with host.set_input({function!r}, {name!r}, value), "
        f"or pass inputs={{{name!r}: value}} to invoke."
    )


def _take(binding: Binding, function: Function, wire: dict[str, rpc.TypedData]) -> Output | None:
    """Return an output as it was set, or as part of a returned object that has no binding."""
    if binding.name in wire:
        return Output.of(wire.pop(binding.name))
    if RETURN not in wire or any(output.name == RETURN for output in function.outputs):
        return None
    returned = wire[RETURN].json and Output(wire[RETURN].json).json()
    if not isinstance(returned, dict) or (part := returned.get(binding.name)) is None:
        return None
    return Output(part) if isinstance(part, str) else Output(compact(part), is_json=True)
