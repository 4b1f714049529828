"""Report files. Each format is a module here, whose `render` yields the document in parts."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from fxhost_core.errors import FxhostError, UsageError, suggest
from fxhost_core.runs import Fault, RunRequest
from fxhost_runner.session import Listener
from fxhost_runner.summary import Summary

FORMATS = {"junit": "junit{}.xml", "trx": "results{}.trx", "ctrf": "ctrf{}.json"}
"""Each format's default file name, with a place for the shard."""


class ResultsFolder:
    """Where one run's files go. Trouble with any before the run raises `FxhostError`."""

    def __init__(self, path: Path | None, request: RunRequest) -> None:
        self.written: list[Path] = []
        self._path = path or request.config.root / "TestResults"
        self._request = request
        self._planned: dict[Path, str] = {}
        """The format of each report that is yet to be written."""

    def plan_report(self, format: str, name: str | None) -> None:
        """Make way for a report before the run, so that no old one can be taken for it."""
        shard = self._request.selection.shard
        default = FORMATS[format].format(f"-{shard.number}of{shard.total}" if shard else "")
        file = self._claim(name or default)
        with _explained(file):
            _draft_of(file).touch()
            _draft_of(file).unlink()
            file.unlink(missing_ok=True)
        self._planned[file] = format

    def write_reports(self, summary: Summary) -> Iterator[Fault]:
        """Put each report in its place whole, or yield why it is not there."""
        for file, format in self._planned.items():
            render = import_module(f"{__name__}.{format}").render
            try:
                _write_whole(file, render(summary, self._request.config))
            except FxhostError as error:
                yield Fault(str(error), error.exit_code)
            else:
                self.written.append(file)

    @contextmanager
    def open_log(self) -> Iterator[Listener]:
        """Log a session's events as they happen."""
        from fxhost_runner.reports.diagnostic import DiagnosticLog

        file = self._claim("log_{time}_{pid}.diag")
        with _explained(file):
            stream = file.open("wb", buffering=0)
        with stream:
            self.written.append(file)
            yield DiagnosticLog(stream, self._request)

    def _claim(self, name: str) -> Path:
        file = Path(os.path.realpath(self._path / re.sub(r"\{(\w+)\}", self._placeholder, name)))
        if file in self._planned:
            raise UsageError(f"Two reports are both named {file}. Give each its own name.")
        if os.path.exists(file) and not os.path.isfile(file):
            raise UsageError(f"A report cannot replace {file}, which is not a regular file.")
        with _explained(file):
            file.parent.mkdir(parents=True, exist_ok=True)
        return file

    def _placeholder(self, match: re.Match[str]) -> str:
        known = {
            "pname": "fxhost",
            "pid": str(os.getpid()),
            "asm": self._request.config.root.name,
            "tfm": "py{}.{}".format(*sys.version_info),
            "time": time.strftime("%Y-%m-%d_%H-%M-%S", time.gmtime()),
        }
        if match[1] not in known:
            hint = suggest(match[1], known)
            raise UsageError(f"Unknown placeholder {match[0]} in a report's name. {hint}")
        return known[match[1]]


def _write_whole(file: Path, parts: Iterator[str]) -> None:
    draft = _draft_of(file)
    with _explained(file):
        try:
            file.parent.mkdir(parents=True, exist_ok=True)  # A test may have tidied up.
            with draft.open("w", encoding="utf-8", newline="\n") as stream:
                stream.writelines(parts)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file)
        finally:
            with suppress(OSError):
                draft.unlink()


def _draft_of(file: Path) -> Path:
    return file.with_name(f".fxhost-{os.getpid()}.tmp")


@contextmanager
def _explained(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FxhostError(
            f"{file} cannot be written: {error.strerror or error}. "
            "Fix that, or choose another folder with --results-directory."
        ) from error
