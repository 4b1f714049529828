"""The log of `--diagnostic`. It is written as the run goes, so it shows where one hung."""

import sys
import time
from contextlib import suppress
from typing import BinaryIO

from fxhost_core import __version__
from fxhost_core.results import Result
from fxhost_core.runs import Fault, RunRequest
from fxhost_core.tree import Leaf, Tree
from fxhost_runner.reports.cases import timestamp
from fxhost_runner.session import Listener
from fxhost_runner.summary import Summary


class DiagnosticLog(Listener):
    """One line an event. It leaves out `[app.settings]`, which may hold secrets."""

    def __init__(self, stream: BinaryIO, request: RunRequest) -> None:
        self._stream = stream
        self._log("fxhost", __version__, sys.executable, sys.version)
        self._log("request", request._replace(config=request.config._replace(app=None)))

    def selected(self, tree: Tree) -> None:
        self._log("selected", len(tree.leaves))

    def started(self, leaf: Leaf) -> None:
        self._log("started", leaf.uid)

    def finished(self, leaf: Leaf, result: Result) -> None:
        self._log(result.outcome, leaf.uid)

    def awaiting_debugger(self, port: int) -> None:
        self._log("awaiting-debugger", port)

    def fault(self, fault: Fault) -> None:
        self._log("fault", *fault)

    def ended(self, summary: Summary) -> None:
        self._log("ended", summary.exit_code)

    def _log(self, event: str, *facts: object) -> None:
        line = " ".join([timestamp(time.time()), event, *map(repr, facts)])
        with suppress(OSError):  # A full disk must not end the run that is being diagnosed.
            self._stream.write(f"{line}\n".encode())
