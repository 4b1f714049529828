"""Taking a failed instance back to just before its failure."""

from itertools import pairwise

from fxhost._durable.engine import Engine
from fxhost._durable.events import ANSWERS, COMMANDS, Event, Kind, Status
from fxhost._durable.instance import Instance


def rewind(engine: Engine, instance: Instance) -> None:
    """Undo the episodes from the last failure on, and give the failed commands again."""
    cut = _cut(instance.history)
    kept, undone = instance.history[:cut], instance.history[cut:]
    answered = {event.command for event in kept}
    unanswered = dict.fromkeys(e for e in kept if e.kind in ANSWERS and e not in answered)
    instance.history = kept
    instance.status, instance.failure, instance.output = Status.RUNNING, None, None
    engine.unreported.pop(instance, None)
    for event in undone:
        if event.kind in (Kind.STARTED, Kind.RAISED):
            engine.deliver(instance, event)
        elif event.command in unanswered and not event.failure:
            del unanswered[event.command]
            engine.deliver(instance, event)
    for command in unanswered:
        child = engine.instances.get(command.target)
        if child and child.parent == (instance, command) and child.status is not Status.TERMINATED:
            instance.open[command] = None
            if child.failure:
                rewind(engine, child)
            elif child.finished:
                engine.answer(instance, command, child.output, None)
        else:
            engine.dispatch(instance, command)


def _cut(history: list[Event]) -> int:
    """Return where the step that failed began to get its answers."""
    starts = [index for index, event in enumerate(history) if event.kind is Kind.EPISODE]
    episodes = [history[start:end] for start, end in pairwise([*starts, len(history)])]
    failed = [
        n for n, events in enumerate(episodes) if any(e.command and e.failure for e in events)
    ]
    number = failed[-1] if failed else len(episodes) - 1
    while number and not any(event.kind in COMMANDS for event in episodes[number - 1]):
        number -= 1
    return starts[number]
