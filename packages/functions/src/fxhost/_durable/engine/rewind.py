"""Running again what made an instance fail."""

from fxhost._durable.engine.orchestrations import Engine
from fxhost._durable.events import ANSWERS, Event, Kind, Status
from fxhost._durable.instance import Instance

_ERASED = (Kind.TASK_FAILED, Kind.CHILD_FAILED)


def rewind(engine: Engine, instance: Instance) -> None:
    """Erase each failed activity from the history, and rewind each failed child, as Azure does.

    What the orchestrator did because of a failure stays, and so fails the next replay.
    """
    children = {c: child for c, child in instance.children.items() if engine.is_stored(child)}
    resumed = {c: child for c, child in children.items() if child.status is not Status.TERMINATED}
    failures = [event for event in instance.history if event.kind in _ERASED]
    erased = {*failures, *(event.command for event in failures if event.command not in resumed)}
    instance.history = [event for event in instance.history[:-1] if event not in erased]
    instance.status, instance.failure, instance.output = Status.RUNNING, None, None
    engine.unreported.pop(instance, None)
    engine.deliver(instance, Event(Kind.REWOUND, engine.work.clock.now))
    answered = {event.command for event in instance.history}
    for command in instance.history:
        if child := command not in answered and resumed.get(command):
            instance.open[command] = None
            if child.failure:
                rewind(engine, child)
            elif child.finished:
                engine.answer(instance, command, child.output, None)
        elif command.kind in ANSWERS and command not in answered:
            engine.dispatch(instance, command)
