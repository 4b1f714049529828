"""CTRF, the Common Test Report Format."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from fxhost_core import __version__
from fxhost_core.config import Config
from fxhost_core.results import Outcome
from fxhost_runner.reports.cases import Case, cases, timestamp
from fxhost_runner.summary import Summary

_STATUS = {
    Outcome.PASSED: ("passed", None),
    Outcome.SKIPPED: ("skipped", None),
    Outcome.FAILED: ("failed", None),
    Outcome.ERROR: ("failed", "errored"),
    Outcome.TIMED_OUT: ("failed", "timedOut"),
    Outcome.CANCELED: ("other", "cancelled"),
}


def render(summary: Summary, config: Config) -> Iterator[str]:
    everything = cases(summary, config)
    counts = Counter(_STATUS[case.result.outcome][0] for case in everything)
    end = summary.started_at + summary.duration
    totals = {
        "tests": len(everything),
        **{name: counts[name] for name in ("passed", "failed", "skipped", "pending", "other")},
        "start": _milliseconds(summary.started_at),
        "stop": _milliseconds(end),
    }
    document = json.dumps(
        {
            "reportFormat": "CTRF",
            "specVersion": "0.0.0",
            "timestamp": timestamp(end),
            "generatedBy": f"fxhost {__version__}",
            "results": {
                "tool": {"name": config.testing_framework},
                "summary": totals,
                "tests": [_test(case) for case in everything],
            },
        },
        ensure_ascii=False,
    )
    # Half of a surrogate pair, even escaped, makes readers such as jq refuse the whole file.
    yield re.sub("[\ud800-\udfff]", "\ufffd", document)
    yield "\n"


def _test(case: Case) -> dict[str, object]:
    leaf, result = case.leaf, case.result
    status, raw_status = _STATUS[result.outcome]
    optional = {
        "testId": leaf.uid,
        "suite": [case.class_name],
        "start": _milliseconds(case.started_at),
        "stop": _milliseconds(case.finished_at),
        "rawStatus": raw_status,
        "message": result.message,
        "trace": result.detail,
        "filePath": case.file,
        "line": leaf.location and leaf.location.line_start,
        "tags": case.tags,
        "stdout": _lines(result.stdout),
        "stderr": _lines(result.stderr),
    }
    required = {"name": case.name, "status": status, "duration": _milliseconds(result.duration)}
    return required | {key: value for key, value in optional.items() if value}


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
