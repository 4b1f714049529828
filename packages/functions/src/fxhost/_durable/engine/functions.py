"""Finding and running an app's orchestrators, activities and entities, by their durable names."""

from collections.abc import Iterable
from enum import Enum

from fxhost._app.functions import RETURN, Function
from fxhost._durable import CLIENTS
from fxhost._durable.engine.work import WorkQueue
from fxhost._durable.errors import BadRequest, DurableError
from fxhost._durable.events import Failure
from fxhost._invoke.invocation import Delivery, Invocation
from fxhost._invoke.pipeline import Pipeline
from fxhost_core.errors import suggest

__tracebackhide__ = True

_BUILT_IN = "BuiltIn__"


class Role(Enum):
    """The type of a function's trigger, and the property of it that may rename the function."""

    ORCHESTRATOR = ("orchestrationtrigger", "orchestration")
    ACTIVITY = ("activitytrigger", "activity")
    ENTITY = ("entitytrigger", "entityName")

    def __str__(self) -> str:
        return self.name.lower()

    def name_of(self, function: Function) -> str:
        return str(function.trigger.get(self.value[1]) or function.name)


class Functions:
    def __init__(self, functions: Iterable[Function], pipeline: Pipeline, work: WorkQueue) -> None:
        self._functions = {
            (role, role.name_of(function).lower()): function
            for function in functions
            for role in Role
            if function.trigger.kind == role.value[0]
        }
        self._pipeline = pipeline
        self._work = work
        self.invocations = pipeline.invocations

    def find(self, role: Role, name: str) -> Function:
        function = self._functions.get((role, name.lower()))
        if function is None:
            names = (role.name_of(f) for (r, _), f in self._functions.items() if r is role)
            known = (name for name in names if not name.startswith(_BUILT_IN))
            raise BadRequest(f"There is no {role} {name!r}. {suggest(name, known)}")
        if function.disabled:
            raise BadRequest(f"The {role} {name!r} is disabled.")
        return function

    def source(self, role: Role, name: str) -> str:
        """Name a function for a report, with its place if the app declares it."""
        function = self._functions.get((role, name.lower()))
        declared = function and not function.name.startswith(_BUILT_IN)
        return f"{role} {name!r}" + (f" ({function.place})" if function and declared else "")

    def run(self, function: Function, delivery: Delivery) -> Invocation:
        calls_back = any(binding.kind in CLIENTS for binding in function.inputs)
        with self._work.released(calls_back=calls_back):
            return self._pipeline.run(function, delivery)


def conclude(run: Invocation, failure: Failure | None) -> None:
    """Fail a replay or an operation whose reply held a failure, as Azure does, and drop the reply.

    Each reply of 1.x repeats all those before it, and none is of use to a test.
    """
    run.wire.pop(RETURN, None)
    if failure:
        run.error = DurableError(str(failure)) if failure.error is None else failure.error
