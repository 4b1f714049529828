"""What a host and its children tell each other over pipes, besides a run's events."""

import pickle
from collections.abc import Mapping
from enum import Enum, auto
from typing import IO, Any, NamedTuple

from fxhost_core.config import Config
from fxhost_core.runs import RunRequest

MARKER = b"fxhost child speaks protocol "
"""Starts a child's first line. Anything before it was printed while Python started."""

SHELL_VARIABLES = ("_", "OLDPWD", "SHLVL")
"""A shell's bookkeeping, which changes with every command and never makes an import stale."""

Variables = tuple[tuple[str, str | None], ...]
"""Environment variables that were set, or unset."""


class ImportContext(NamedTuple):
    """How a run came to import a module."""

    variables: Variables
    within: tuple[str, ...] = ()
    """The modules whose own import was under way."""


Imports = dict[str, ImportContext]
"""Installed modules that a run had to import, each after those that it needs."""


class LoadEngine(NamedTuple):
    """A child's first message, unless it only lists."""

    config: Config


class Preload(NamedTuple):
    """Asks the warm parent to import modules. It answers `Preloaded` or `Rejected`."""

    imports: Imports
    excluded: frozenset[str]
    inside_cycles: frozenset[str]
    """Modules in an import cycle that the run entered elsewhere. They load with its entrance."""


class Preloaded(NamedTuple):
    """How many modules there are, and the files and variables that they depend on."""

    modules: int
    stamps: Mapping[str, Any]
    variables: frozenset[str]


class Rejected(NamedTuple):
    """What the next `Preload` must leave out. It needs a new process, as this one is tainted."""

    excluded: dict[str, str]
    """By module, the reason."""
    inside_cycles: frozenset[str]


class Fork(NamedTuple):
    """Asks the warm parent for a generation, and is its answer when it is ready for the pipes."""


class Job(NamedTuple):
    """Collect and run, or only list, and then exit."""

    request: RunRequest
    environment: Mapping[str, str]
    listing: bool = False
    interactive: bool = False
    partial: bool = False
    """Whether the host answers `Selected` with the set of uids to run. If not, all are run."""


class Ready(NamedTuple):
    """A generation takes nudges from now on. Its process id leads its process group."""

    pid: int


class Nudge(Enum):
    """What a host can ask of a generation that is at work."""

    STOP = auto()
    """Start no further leaf."""
    INTERRUPT = auto()
    """Stop, and raise `KeyboardInterrupt`."""
    OVERRUN = auto()
    """Print every thread's stack, and interrupt."""


class Mismatch(NamedTuple):
    """A generation gives up, as a preloaded module would not act as a fresh import does."""

    module: str
    reason: str


class Indivisible(NamedTuple):
    """A generation gives up, as the suite must not be divided among workers."""

    reason: str


class Finished(NamedTuple):
    """A generation has reached its end, exit handlers included."""

    imports: Imports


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
