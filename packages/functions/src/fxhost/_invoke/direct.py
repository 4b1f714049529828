"""Running a function because it is asked for by name, and giving its inputs in place of a store."""

from collections.abc import Mapping

from fxhost._app.functions import Function
from fxhost._errors import FxhostError
from fxhost._invoke.delivery import deliver
from fxhost._invoke.invocation import Invocation
from fxhost._invoke.pipeline import Attempt, Pipeline
from fxhost._payload import as_body
from fxhost_core.errors import suggest

__tracebackhide__ = True


def invoke(
    pipeline: Pipeline,
    function: Function,
    payload: object = None,
    inputs: Mapping[str, object] = {},
    metadata: Mapping[str, object] = {},
) -> Invocation:
    """Run one attempt of a function whose trigger is not HTTP."""
    given = {name: _input(pipeline, function, name, value) for name, value in inputs.items()}
    trigger = pipeline.bind(function, function.trigger)
    policy = function.retry if trigger.type.retries else None
    attempt = policy and Attempt(0, policy.max_count, None)
    return pipeline.run(function, deliver(trigger, payload, metadata), given, attempt)


def set_input(pipeline: Pipeline, function: Function, name: str, value: object) -> None:
    pipeline.inputs[function.name, name] = _input(pipeline, function, name, value)


def _input(pipeline: Pipeline, function: Function, name: str, value: object) -> str | bytes | None:
    """Check and copy what a test gives for an input."""
    bindings = {binding.name: binding for binding in function.inputs}
    if name not in bindings:
        raise FxhostError(f"{function.name!r} has no input {name!r}. {suggest(name, bindings)}")
    if (bound := pipeline.bind(function, bindings[name])).is_deferred:
        raise FxhostError(f"The {bound} is an SDK client, which reads the stores. Seed those.")
    return None if value is None else as_body(value)
