"""JUnit XML, in the dialect that Azure Pipelines, GitLab and GitHub's reporters all read."""

import socket
from collections import Counter
from collections.abc import Iterator, Sequence

from fxhost_core.config import Config
from fxhost_core.results import Outcome, Result
from fxhost_runner.reports.cases import Case, cases, timestamp
from fxhost_runner.reports.markup import DECLARATION, element, opening, text_element
from fxhost_runner.summary import Summary

_CHILD = {
    Outcome.PASSED: None,
    Outcome.SKIPPED: "skipped",
    Outcome.FAILED: "failure",
    Outcome.ERROR: "error",
    Outcome.TIMED_OUT: "error",
    Outcome.CANCELED: "error",
}


def render(summary: Summary, config: Config) -> Iterator[str]:
    everything = cases(summary, config)
    suites: dict[str, list[Case]] = {}
    for case in everything:
        suites.setdefault(case.class_name, []).append(case)

    yield DECLARATION
    yield opening(
        "testsuites",
        name=config.root.name,
        **_counts(everything),
        time=f"{summary.duration:.3f}",
        timestamp=timestamp(summary.started_at),
    )
    for name, members in suites.items():
        yield opening(
            "testsuite",
            name=name,
            **_counts(members),
            time=f"{sum(case.result.duration for case in members):.3f}",
            timestamp=timestamp(members[0].started_at),
            hostname=socket.gethostname(),
        )
        yield from map(_testcase, members)
        yield "</testsuite>\n"
    yield "</testsuites>\n"


def _counts(members: Sequence[Case]) -> dict[str, int]:
    counts = Counter(_CHILD[case.result.outcome] for case in members)
    return {
        "tests": len(members),
        "failures": counts["failure"],
        "errors": counts["error"],
        "skipped": counts["skipped"],
    }


def _testcase(case: Case) -> str:
    leaf, result = case.leaf, case.result
    properties = [("uid", leaf.uid), *((f"trait.{key}", value) for key, value in leaf.traits)]
    return element(
        "testcase",
        element("properties", *(element("property", name=k, value=v) for k, v in properties)),
        _outcome(result),
        text_element("system-out", result.stdout),
        text_element("system-err", result.stderr),
        classname=case.class_name,
        name=case.name,
        time=f"{result.duration:.3f}",
        file=case.file,
    )


def _outcome(result: Result) -> str:
    if (child := _CHILD[result.outcome]) is None:
        return ""
    if child == "skipped":
        return element(child, message=result.message)
    # GitLab shows the body alone, so it repeats the message.
    body = f"{result.message}\n\n{result.detail}".strip("\n")
    return text_element(
        child, body, message=result.message, type=result.error_type or result.outcome
    )
