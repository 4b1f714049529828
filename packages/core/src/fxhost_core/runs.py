"""What a runner asks of a test host, and the events that come back."""

from typing import NamedTuple

from fxhost_core.config import Config
from fxhost_core.errors import ExitCode
from fxhost_core.results import Result
from fxhost_core.tree import Tree


class Shard(NamedTuple):
    """Part `number` (from 1) of `total` disjoint parts of a suite."""

    number: int
    total: int


class Selection(NamedTuple):
    """Which leaves are wanted. A leaf must meet every condition that is set."""

    paths: tuple[str, ...] = ()
    """Files and folders to collect, relative to the root, in place of `test_paths`."""
    uids: tuple[str, ...] | None = None
    """Leaves or groups. An empty tuple selects nothing."""
    name: str | None = None
    """A regular expression that is searched for in test names."""
    tree_filter: str | None = None
    shard: Shard | None = None


class RunRequest(NamedTuple):
    """One run. Options given on the command line are already part of `config`."""

    config: Config
    selection: Selection = Selection()
    first: tuple[str, ...] = ()
    """Uids to run ahead of the others, such as the last run's failures."""
    workers: int = 1
    max_failures: int | None = None
    """Start no further leaf once this many have failed."""
    debug_port: int | None = None
    """Wait for a debugger on this loopback port (0 for any), and suspend the time budgets."""


class Selected(NamedTuple):
    """The leaves that are about to run. It comes once, before any of them starts."""

    tree: Tree
    unmatched: tuple[str, ...] = ()
    """Requested uids that name nothing."""
    deselected: tuple[str, ...] = ()
    """Requested uids that name only what the engine's own options leave out."""


class Started(NamedTuple):
    """A leaf has begun. Several may be under way at once."""

    uid: str


class Output(NamedTuple):
    """Text for the user that belongs to no leaf, such as a coverage table."""

    text: str


class AwaitingDebugger(NamedTuple):
    """The run goes on when a debugger attaches to this loopback port."""

    port: int


class Fault(NamedTuple):
    """The run has failed for a reason that no leaf carries."""

    message: str
    exit_code: ExitCode = ExitCode.SESSION_FAILED


class Stopped(NamedTuple):
    """The run was cut short on purpose, so the leaves that never started are not lost."""

    reason: str


Event = Selected | Started | Result | Output | AwaitingDebugger | Fault | Stopped
