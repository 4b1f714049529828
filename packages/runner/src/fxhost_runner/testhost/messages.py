"""What a host and its children tell each other over pipes, besides a run's events."""

import pickle
from collections.abc import Mapping
from enum import Enum, auto
from typing import IO, Any, NamedTuple

from fxhost_core.config import Config
from fxhost_core.runs import RunRequest, Shard

MARKER = b"fxhost child speaks protocol "
"""Starts a child's first line. Anything before it was printed while Python started."""

SHELL_VARIABLES = ("_", "OLDPWD", "SHLVL")
"""A shell's bookkeeping, which changes with every command and never makes an import stale."""

Changes = tuple[tuple[str, str | None], ...]
"""Environment variables that were set, or unset."""


class Circumstances(NamedTuple):
    """How a run came to import a module."""

    changes: Changes
    within: tuple[str, ...] = ()
    """The modules whose own import was under way."""


Lesson = dict[str, Circumstances]
"""Installed modules that a run imported, in order."""


class Prepare(NamedTuple):
    """Load the provider. It is a child's first message."""

    config: Config


class Warm(NamedTuple):
    """Preload modules, and answer `Warmed` or `Spoiled`."""

    lesson: Lesson
    banned: frozenset[str]
    inner: frozenset[str]
    """Modules in an import cycle that the run entered elsewhere. They load with its entrance."""


class Warmed(NamedTuple):
    """What the preloaded modules depend on."""

    modules: int
    stamps: Mapping[str, Any]
    variables: frozenset[str]


class Spoiled(NamedTuple):
    """What to add to `Warm` for the next process. The sender is of no further use."""

    unfit: dict[str, str]
    """Why each of these modules must be banned."""
    inner: frozenset[str]


class Unfit(NamedTuple):
    """A preloaded module would not act as a fresh import does. The sender is of no further use."""

    module: str
    reason: str


class Fork(NamedTuple):
    """Asks the warm parent for a generation, and is its answer when it is ready for the pipes."""


class Job(NamedTuple):
    """Collect and run, or only list, and then exit."""

    request: RunRequest
    environment: Mapping[str, str]
    listing: bool = False
    interactive: bool = False
    share: Shard = Shard(1, 1)
    """Which worker this is."""
    done: frozenset[str] = frozenset()
    """Leaves that an earlier generation has dealt with."""


class Nudge(Enum):
    """What a host can ask of a generation that is at work."""

    STOP = auto()
    """Start no further leaf."""
    INTERRUPT = auto()
    """Stop, and raise `KeyboardInterrupt`."""
    OVERRUN = auto()
    """Print every thread's stack, and interrupt."""


class Born(NamedTuple):
    """A generation's process id, which leads its process group."""

    pid: int


class Finished(NamedTuple):
    """A generation has reached its end, exit handlers included."""

    lesson: Lesson


class Exited(NamedTuple):
    """A child is gone. A negative status is the signal that killed it."""

    status: int | None


def send(pipe: IO[bytes], message: object) -> None:
    data = pickle.dumps(message, 5)
    pipe.write(len(data).to_bytes(8) + data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """Return the next message, or None once the sender is gone."""
    size = int.from_bytes(pipe.read(8))
    data = pipe.read(size)
    return pickle.loads(data) if data and len(data) == size else None
