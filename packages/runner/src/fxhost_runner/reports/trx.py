"""TRX, the format of Visual Studio and Azure Pipelines."""

import socket
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid4, uuid5

from fxhost_core import __version__
from fxhost_core.config import Config
from fxhost_core.results import Outcome, Result
from fxhost_runner.reports.cases import Case, cases, timestamp
from fxhost_runner.reports.markup import DECLARATION, element, opening, text_element
from fxhost_runner.summary import Summary

_NAMESPACE = "http://microsoft.com/schemas/VisualStudio/TeamTest/2010"
_UNIT_TEST_TYPE = "13CDC9D9-DDB5-4fa4-A97D-D965CCFC6D4B"
_NOT_IN_A_LIST = "8C84FA94-04C1-424b-9868-57A2D4851A1D"
_ALL_RESULTS = "19431567-8539-422a-85D7-44EE4E166BDA"
_OUTCOMES = {Outcome.PASSED: "Passed", Outcome.SKIPPED: "NotExecuted"}
_UNUSED_COUNTERS = (
    "error aborted inconclusive passedButRunAborted notRunnable disconnected warning completed "
    "inProgress pending"
)


class _Entry(NamedTuple):
    case: Case
    test_id: str
    """The same in every run, which is how a server follows a test's history."""
    execution_id: str


def render(summary: Summary, config: Config) -> Iterator[str]:
    entries = [
        _Entry(case, str(uuid5(NAMESPACE_URL, ascii(case.leaf.uid))), str(uuid4()))
        for case in cases(summary, config)
    ]
    project, computer = config.root.name, socket.gethostname()
    start, finish = timestamp(summary.started_at), timestamp(summary.started_at + summary.duration)

    yield DECLARATION
    yield opening("TestRun", id=uuid4(), name=f"{project} {start}", xmlns=_NAMESPACE)
    yield element("Times", creation=start, queuing=start, start=start, finish=finish)
    deployment = element("Deployment", runDeploymentRoot=project)
    yield element("TestSettings", deployment, name="default", id=uuid4())
    yield opening("Results")
    yield from (_result(entry, computer) for entry in entries)
    yield "</Results>\n<TestDefinitions>\n"
    yield from (_definition(entry, project) for entry in entries)
    yield "</TestDefinitions>\n<TestEntries>\n"
    for _, test, execution in entries:
        yield element("TestEntry", testId=test, executionId=execution, testListId=_NOT_IN_A_LIST)
    yield "</TestEntries>\n"
    yield element(
        "TestLists",
        element("TestList", name="Results Not in a List", id=_NOT_IN_A_LIST),
        element("TestList", name="All Loaded Results", id=_ALL_RESULTS),
    )
    outcome = "Failed" if summary.exit_code else "Completed"
    yield element("ResultSummary", _counters(entries), outcome=outcome)
    yield "</TestRun>\n"


def _result(entry: _Entry, computer: str) -> str:
    case, result = entry.case, entry.case.result
    minutes, ticks = divmod(round(result.duration * 10**7), 60 * 10**7)
    return element(
        "UnitTestResult",
        _output(result),
        executionId=entry.execution_id,
        testId=entry.test_id,
        testName=case.name,
        computerName=computer,
        duration=f"{minutes // 60:02}:{minutes % 60:02}:{ticks / 10**7:010.7f}",
        startTime=timestamp(case.started_at),
        endTime=timestamp(case.finished_at),
        testType=_UNIT_TEST_TYPE,
        outcome=_OUTCOMES.get(result.outcome, "Failed"),
        testListId=_NOT_IN_A_LIST,
        relativeResultsDirectory=entry.execution_id,
    )


def _output(result: Result) -> str:
    error = text_element("Message", result.message) + text_element("StackTrace", result.detail)
    streams = text_element("StdOut", result.stdout), text_element("StdErr", result.stderr)
    # Some readers expect this element even when it is empty.
    return element("Output", *streams, error and element("ErrorInfo", error))


def _definition(entry: _Entry, project: str) -> str:
    case = entry.case
    storage = case.file or project
    categories = [element("TestCategoryItem", TestCategory=tag) for tag in case.tags]
    return element(
        "UnitTest",
        element("TestCategory", *categories) if categories else "",
        element("Execution", id=entry.execution_id),
        element(
            "TestMethod",
            codeBase=storage,
            adapterTypeName=f"executor://fxhost/{__version__}",
            className=case.class_name,
            name=case.name,
        ),
        name=case.name,
        storage=storage,
        id=entry.test_id,
    )


def _counters(entries: list[_Entry]) -> str:
    counts = Counter(entry.case.result.outcome for entry in entries)
    executed = len(entries) - counts[Outcome.SKIPPED]
    return element(
        "Counters",
        total=len(entries),
        executed=executed,
        passed=counts[Outcome.PASSED],
        # Readers judge a run by this counter, so it includes the tests that timed out.
        failed=executed - counts[Outcome.PASSED],
        timeout=counts[Outcome.TIMED_OUT],
        notExecuted=counts[Outcome.SKIPPED],
        **dict.fromkeys(_UNUSED_COUNTERS.split(), 0),
    )
