"""What the latest hosts did, for the report of a failed test."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import NamedTuple

from fxhost._invoke.invocation import Invocation

_MOST_INVOCATIONS = 20
_FORMAT = logging.Formatter("%(levelname)-8s %(message)s")
_SDK_TRAFFIC = "azure.core.pipeline.policies.http_logging_policy"
"""The logger on which an Azure SDK writes twenty lines for each call."""


class Entry(NamedTuple):
    invocations: Sequence[Invocation]
    refusals: Sequence[str]
    lost_logs: Sequence[logging.LogRecord]


open_hosts: list[Entry] = []
closed_hosts: deque[Entry] = deque(maxlen=3)


def retire(entry: Entry) -> None:
    open_hosts[:] = [other for other in open_hosts if other is not entry]
    closed_hosts.append(entry)


def report() -> str:
    return "\n".join(line for entry in (*closed_hosts, *open_hosts) for line in _lines(entry))


def _lines(entry: Entry) -> Iterator[str]:
    if (earlier := len(entry.invocations) - _MOST_INVOCATIONS) > 0:
        yield f"({earlier} earlier invocations)"
    for run in entry.invocations[-_MOST_INVOCATIONS:]:
        verdict = "succeeded" if run.error is None else f"failed with {type(run.error).__name__}"
        yield f"{run.function} {verdict} in {run.duration * 1000:.1f} ms"
        yield from _log_lines(run.logs)
    yield from entry.refusals
    if entry.lost_logs:
        yield "Logged outside any invocation, where Azure would lose it:"
        yield from _log_lines(entry.lost_logs[-_MOST_INVOCATIONS:])


def _log_lines(records: Sequence[logging.LogRecord]) -> Iterator[str]:
    for record in records:
        if record.name != _SDK_TRAFFIC:
            yield indent(_FORMAT.format(record), "    ")
