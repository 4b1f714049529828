"""pytest's reports as results."""

from collections.abc import Generator, Sequence
from typing import Any

import pytest

from fxhost_core.failures import failing_line, show_values, summarize
from fxhost_core.folding import expected_failure, fold
from fxhost_core.results import Outcome, Result
from fxhost_core.tree import Location

Report = pytest.TestReport | pytest.CollectReport


class FailureNotes:
    """Notes on a failed report what only the live exception can tell.

    The notes are plain data, so that they come back from a pytest-xdist worker with the report.
    """

    def __init__(self) -> None:
        self._compared: tuple[object, object] | None = None

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._compared = (right, left) if op == "==" else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        compared, self._compared = self._compared, None
        if call.excinfo and report.failed:
            vars(report)["fxhost_failure"] = _describe(item, call.excinfo, compared)
        return report


def _describe(
    item: pytest.Item,
    excinfo: pytest.ExceptionInfo[BaseException],
    compared: tuple[object, object] | None,
) -> dict[str, Any]:
    from doctest import DocTestFailure

    error = excinfo.value
    message = summarize(error)
    line = failing_line(excinfo.tb, str(item.path))
    if isinstance(error, DocTestFailure):
        message = f"Failed example: {error.example.source.strip()}"
        compared, line = (error.example.want, error.got), None
    elif isinstance(error, pytest.FixtureLookupError):
        message, line = error.msg or f"fixture {error.argname!r} not found", None
    elif not (isinstance(error, AssertionError) and " == " in message):
        compared = None  # It was an earlier assertion, which the test caught.
    expected, actual = show_values(*compared) if compared else (None, None)
    return {
        # Other kinds of item have exceptions of their own for a check that does not hold.
        "is_assertion": isinstance(error, AssertionError | pytest.fail.Exception)
        or not isinstance(item, pytest.Function),
        "message": message,
        "error_type": type(error).__name__,
        "failed_at": line and tuple(line),
        "expected": expected,
        "actual": actual,
    }


def is_conclusive(reports: Sequence[pytest.TestReport]) -> bool:
    """Whether the reports say how a test ended: a set-up and a teardown that passed do not."""
    return any(
        report.failed or (not _is_subtest(report) and (report.skipped or report.when == "call"))
        for report in reports
    )


def fold_reports(uid: str, reports: Sequence[Report]) -> Result:
    """Return the one result of a leaf's phases and subtests."""
    if len(reports) == 3 and all(report.passed and not report.sections for report in reports):
        return Result(uid, Outcome.PASSED, sum(report.duration for report in reports))
    # A subtest that was skipped does not make its test a skipped one.
    parts = [_part(uid, report) for report in reports if report.failed or not _is_subtest(report)]
    stdout, stderr, others = [], [], []
    # Each phase's report repeats the sections of those before it.
    for title, text in dict.fromkeys(tuple(s) for report in reports for s in report.sections):
        if title.startswith("Captured stdout"):
            stdout.append(text)
        elif title.startswith("Captured stderr"):
            stderr.append(text)
        else:
            others.append(f"--- {title} ---\n{text}")
    return fold(uid, parts)._replace(stdout=_join(stdout + others), stderr=_join(stderr))


def _join(texts: Sequence[str]) -> str:
    return "".join(text if text.endswith("\n") else f"{text}\n" for text in texts)


def _is_subtest(report: Report) -> bool:
    """Know those of pytest 9 and of the pytest-subtests plugin, which differ in letter case."""
    return type(report).__name__.lower() == "subtestreport"


def _part(uid: str, report: Report) -> Result:
    duration = 0.0 if _is_subtest(report) else getattr(report, "duration", 0.0)
    if report.passed:
        return Result(uid, Outcome.PASSED, duration)
    if report.skipped:
        return Result(uid, Outcome.SKIPPED, duration, _skip_reason(report))
    detail = report.longreprtext
    notes = dict(getattr(report, "fxhost_failure", {"message": detail.partition("\n")[0]}))
    is_assertion = notes.pop("is_assertion", True) and report.when == "call"
    if failed_at := notes.get("failed_at"):
        notes["failed_at"] = Location(*failed_at)
    if _is_subtest(report):
        detail = f"In subtest {report.head_line}:\n{detail}"
    elif report.when in ("setup", "teardown"):
        detail = f"In {report.when}:\n{detail}"
    outcome = Outcome.FAILED if is_assertion else Outcome.ERROR
    return Result(uid, outcome, duration, detail=detail, **notes)


def _skip_reason(report: Report) -> str:
    if hasattr(report, "wasxfail"):
        return expected_failure(report.wasxfail.removeprefix("reason: ")).message
    if isinstance(report.longrepr, tuple | list):
        return str(report.longrepr[2]).removeprefix("Skipped: ")
    return report.longreprtext
