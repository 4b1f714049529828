"""The contract between the platform and a test engine."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from fxhost_core.results import Result
from fxhost_core.tree import Leaf, Tree


class Suite(NamedTuple):
    """What an engine is to collect. The working directory is `root`."""

    root: Path
    paths: tuple[str, ...] = ()
    """Relative to `root`. With none, the engine's own discovery decides."""
    args: tuple[str, ...] = ()
    """For the engine's own command line."""
    uids: tuple[str, ...] | None = None
    """A hint: only these are wanted. Collect less only if every one is sure to be found."""
    typed_args: tuple[str, ...] = ()
    """Those of `args` that came from the command line. Only these can ask for an `EngineAnswer`."""


class Run(Protocol):
    """The platform's side of a run, which a provider reports to."""

    @property
    def stopping(self) -> bool:
        """Whether to start no further leaf, and go on to the teardowns."""

    @property
    def interactive(self) -> bool:
        """Whether the standard streams lead to a terminal that a debugger's prompt can use."""

    def select(self, tree: Tree) -> Sequence[Leaf]:
        """Offer everything collected, once, and get the leaves to run, in order."""

    def start(self, uid: str) -> None:
        """Announce a leaf before any of its set-up: its time budget begins here."""

    def finish(self, result: Result) -> None:
        """Give a leaf's folded result, once, after its teardown."""

    def write(self, text: str) -> None:
        """Show the user something that belongs to no leaf."""

    def fail(self, message: str) -> None:
        """Fail the run for a reason that no leaf carries, such as a coverage threshold."""

    def stop(self, reason: str) -> None:
        """Say that the engine ended the run early on purpose, as `pytest -x` does."""


class Provider(Protocol):
    """One test engine. A process is used for a single `discover` or `run`."""

    def discover(self, suite: Suite) -> Tree:
        """Collect with the engine's own collector, and run no test.

        What fails to load becomes a stub. Raise `EngineError` when there is no tree at all.
        """

    def run(self, suite: Suite, run: Run) -> None:
        """Collect as `discover` does, then run what `run.select` returns.

        A selected stub ends as an error with its reason. `KeyboardInterrupt` cancels: run the
        teardowns and return. While collecting, let it pass.
        """

    def warm_up(self) -> None:
        """Load what the engine loads on every run, but nothing of the project.

        It is called in the process that generations are forked from, and must leave behind no
        thread, and no state that could change a run.
        """
