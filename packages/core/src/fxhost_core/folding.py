"""Making a leaf's one result out of its parts: phases, subtests, or the cases of a stub."""

from collections.abc import Sequence

from fxhost_core.provider import Run
from fxhost_core.results import Outcome, Result
from fxhost_core.tree import Leaf

UNEXPECTED_PASS = Result(
    "", Outcome.FAILED, message="Unexpected pass: the test is marked as an expected failure."
)

_SEVERITY = {outcome: rank for rank, outcome in enumerate(Outcome)}


def fold(uid: str, parts: Sequence[Result]) -> Result:
    """Return one result for `uid` from one or more parts.

    The first of the worst parts gives the outcome and the message. Durations add up, and the
    details and output of every part are kept, in order.
    """
    if len(parts) == 1 and not parts[0].detail:
        return Result(uid, *parts[0][1:])
    worst = max(parts, key=lambda part: _SEVERITY[part.outcome])
    return worst._replace(
        uid=uid,
        duration=sum(part.duration for part in parts),
        detail="\n\n".join(part.detail.rstrip("\n") for part in parts if part.detail),
        stdout="".join(part.stdout for part in parts),
        stderr="".join(part.stderr for part in parts),
    )


def expected_failure(reason: str | None = None) -> Result:
    """Return the part for a test that failed, as it was marked to."""
    message = f"expected failure: {reason}" if reason else "expected failure"
    return Result("", Outcome.SKIPPED, message=message)


def interrupted_result(uid: str, run: Run) -> Result:
    """Return the end of a leaf that met a `KeyboardInterrupt`: a cancel, or else its own error."""
    if run.stopping:
        return Result(uid, Outcome.CANCELED, message="The run was canceled.")
    message = "The test raised KeyboardInterrupt, which ends the run."
    return Result(uid, Outcome.ERROR, message=message, error_type="KeyboardInterrupt")


def stub_result(stub: Leaf) -> Result:
    """Return the error that a selected stub ends with: its reason's first line is the message."""
    message, _, detail = (stub.not_runnable or "").partition("\n")
    return Result(stub.uid, Outcome.ERROR, message=message, detail=detail.strip("\n"))
