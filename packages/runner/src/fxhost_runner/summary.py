"""What a run came to, and the exit code that follows from it."""

from collections import Counter
from typing import NamedTuple

from fxhost_core.errors import ExitCode
from fxhost_core.results import Outcome, Result
from fxhost_core.runs import Fault
from fxhost_core.tree import Leaf


class Policy(NamedTuple):
    """How many tests a run needs in order to pass."""

    minimum_tests: int | None = None
    """Skipped tests do not count."""
    allow_all_skipped: bool = True


class Summary(NamedTuple):
    """A finished run. Times are in seconds."""

    results: list[tuple[Leaf, Result]]
    """One for every selected leaf and every requested uid that named nothing, as they ended."""
    faults: list[Fault]
    started_at: float
    """Since the epoch."""
    duration: float
    finished_at: dict[str, float]
    """When each uid's result arrived, since the epoch."""
    not_run: int = 0
    """How many of the skipped leaves were deselected, or cut off by a stop or a cancel."""
    stop_reason: str | None = None
    canceled: bool = False
    max_failures: int | None = None
    policy: Policy = Policy()

    @property
    def counts(self) -> Counter[Outcome]:
        return Counter(result.outcome for _, result in self.results)

    @property
    def failures(self) -> list[tuple[Leaf, Result]]:
        return [(leaf, result) for leaf, result in self.results if result.outcome.is_failure]

    @property
    def executed(self) -> int:
        return len(self.results) - self.counts[Outcome.SKIPPED]

    @property
    def exit_code(self) -> ExitCode:
        """The first ending that applies."""
        failures, executed = len(self.failures), self.executed
        counted = len(self.results) - self.not_run if self.policy.allow_all_skipped else executed
        endings = [
            (ExitCode.ABORTED, self.canceled),
            *((code, code != ExitCode.SESSION_FAILED) for _, code in self.faults),
            (ExitCode.TOO_MANY_FAILURES, 0 < (self.max_failures or 0) <= failures),
            (ExitCode.SESSION_FAILED, bool(self.faults)),
            (ExitCode.TESTS_FAILED, failures > 0),
            (ExitCode.TOO_FEW_TESTS, executed < (self.policy.minimum_tests or 0)),
            (ExitCode.ZERO_TESTS, counted == 0),
        ]
        return next((code for code, applies in endings if applies), ExitCode.SUCCESS)
