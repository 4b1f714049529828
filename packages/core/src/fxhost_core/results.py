"""What running a leaf gives."""

from enum import StrEnum
from typing import NamedTuple

from fxhost_core.tree import Location


class Outcome(StrEnum):
    """How a leaf ended, from best to worst."""

    PASSED = "passed"
    SKIPPED = "skipped"
    FAILED = "failed"
    """An assertion did not hold."""
    ERROR = "error"
    """Anything else went wrong."""
    TIMED_OUT = "timed-out"
    CANCELED = "canceled"

    @property
    def is_failure(self) -> bool:
        return self not in (Outcome.PASSED, Outcome.SKIPPED)


class Result(NamedTuple):
    """The end of one leaf, with its phases and subtests folded in."""

    uid: str
    outcome: Outcome
    duration: float = 0.0
    """In seconds."""
    message: str = ""
    """What went wrong, in brief, or why the leaf was skipped."""
    detail: str = ""
    """The engine's own account: the traceback with its assertion detail."""
    error_type: str = ""
    failed_at: Location | None = None
    """The failing line, in the test's own file where the traceback passes through it."""
    expected: str | None = None
    actual: str | None = None
    stdout: str = ""
    """Captured output, followed by any other section the engine captured, such as logs."""
    stderr: str = ""
