"""A run as every report format sees it: named cases, with text of a size that readers accept."""

import os
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from fxhost_core.config import Config
from fxhost_core.results import Outcome, Result
from fxhost_core.tree import Leaf
from fxhost_runner.clipping import clip
from fxhost_runner.summary import Summary

MAX_MESSAGE = 16 * 1024
MAX_TEXT = 32 * 1024

_THE_RUN = Leaf("fxhost:run", "test run")


class Case(NamedTuple):
    """A leaf with its result."""

    leaf: Leaf
    result: Result
    class_name: str
    name: str
    """Unique within the class, as some readers drop a repeat."""
    file: str | None
    """From the project's root if it is inside, with forward slashes."""
    finished_at: float

    @property
    def started_at(self) -> float:
        return self.finished_at - self.result.duration

    @property
    def tags(self) -> list[str]:
        return [f"{key}={value}" if value else key for key, value in self.leaf.traits]


def cases(summary: Summary, config: Config) -> list[Case]:
    root = os.path.join(config.root, "")
    end = summary.started_at + summary.duration
    taken: set[tuple[str, str]] = set()
    repeats: Counter[tuple[str, str]] = Counter()
    found = []
    for leaf, result in [*summary.results, *_failure_of_the_run(summary)]:
        file = leaf.location and leaf.location.file.removeprefix(root).replace(os.sep, "/")
        class_name = _class_name(leaf) or file or config.root.name
        name = first_choice = _legible(leaf.display_name or leaf.uid)
        while (class_name, name) in taken:
            repeats[class_name, first_choice] += 1
            name = f"{first_choice} ({repeats[class_name, first_choice] + 1})"
        taken.add((class_name, name))
        finished_at = summary.finished_at.get(leaf.uid, end)
        found.append(Case(leaf, _clipped(result), class_name, name, file or None, finished_at))
    return found


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def _failure_of_the_run(summary: Summary) -> Iterator[tuple[Leaf, Result]]:
    """Yield a case for what no leaf carries. Without it a broken run would read as green."""
    if summary.faults:
        message = "\n".join(fault.message for fault in summary.faults)
        yield _THE_RUN, Result(_THE_RUN.uid, Outcome.ERROR, message=message)
    elif summary.canceled and not summary.failures:
        yield _THE_RUN, Result(_THE_RUN.uid, Outcome.CANCELED, message="The run was canceled.")


def _class_name(leaf: Leaf) -> str:
    if leaf.type is None:
        return ""
    module, type_name, _ = leaf.type
    if type_name == module.rpartition(".")[2]:
        return module
    return f"{module}.{type_name}".strip(".")


def _legible(name: str) -> str:
    """Spell out what cannot be printed. XML would turn two such names into one."""
    if name.isprintable():
        return name
    return "".join(it if it.isprintable() else ascii(it)[1:-1] for it in name)


def _clipped(result: Result) -> Result:
    if not (result.message or result.detail or result.stdout or result.stderr):
        return result
    return result._replace(
        message=clip(result.message, MAX_MESSAGE),
        detail=clip(result.detail, MAX_TEXT),
        stdout=clip(result.stdout, MAX_TEXT),
        stderr=clip(result.stderr, MAX_TEXT),
    )
