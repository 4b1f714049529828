"""Telling which invocation a log record belongs to."""

import json
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fxhost import _rpc as rpc
from fxhost._app.folder import is_apps_own
from fxhost._errors import sendable
from fxhost._worker.channel import LogSink

_unrestored: dict[int, int] = {}
"""For a level of ours that a test had replaced when its host left, the level from before."""


class LogRouter(logging.Handler):
    """The worker's handler on the root logger."""

    def __init__(self, folder: Path, lost: LogSink) -> None:
        """`lost` gets the app's records that Azure would drop, as they have no invocation."""
        super().__init__()
        self.current_sink: Callable[[], LogSink | None] = lambda: None
        self._lost = lost
        self._folder = folder
        self._tests_thread = threading.get_ident()
        debug = os.environ.get("PYTHON_ENABLE_DEBUG_LOGGING", "").strip().lower()
        self._root_level = (
            logging.DEBUG if debug in ("1", "true", "t", "yes", "y") else logging.INFO
        )

    @contextmanager
    def installed(self) -> Iterator[None]:
        level = logging.root.level
        self.reinstate()
        try:
            yield
        finally:
            logging.root.removeHandler(self)
            if logging.root.level == self._root_level:
                logging.root.setLevel(level)
            else:
                _unrestored[self._root_level] = level

    @classmethod
    def is_installed(cls) -> bool:
        return cls in map(type, logging.root.handlers)

    def reinstate(self) -> None:
        """Hear what Azure does, though a test engine or the app has since set logging up anew."""
        if self not in logging.root.handlers:
            logging.root.addHandler(self)
        if logging.root.level > self._root_level:
            logging.root.setLevel(self._root_level)

    def emit(self, record: logging.LogRecord) -> None:
        sink = self.current_sink()
        if sink is None:
            if record.thread == self._tests_thread or not is_apps_own(
                record.pathname, self._folder
            ):
                return
            sink = self._lost
        if not record.name.startswith(("azure.functions", "fxhost")):
            try:
                self.format(record)  # Fixes `message` before the arguments can change.
                sink(record)
            except Exception:
                self.handleError(record)


@contextmanager
def undoing_setup(undo: ExitStack, folder: Path) -> Iterator[None]:
    """Have `undo` reverse how an import set logging up, or each copy would add its handlers."""

    def handlers() -> set[tuple[logging.Logger, logging.Handler]]:
        loggers = [logging.root, *logging.root.manager.loggerDict.values()]
        return {
            (log, h) for log in loggers if isinstance(log, logging.Logger) for h in log.handlers
        }

    before, level = handlers(), logging.root.level
    try:
        yield
    finally:
        for logger, handler in handlers() - before:
            # A library sets up its own logger only once.
            file = getattr(sys.modules.get(logger.name.partition(".")[0]), "__file__", None)
            if file is None or is_apps_own(file, folder):
                undo.callback(logger.removeHandler, handler)
        if logging.root.level != level:
            undo.callback(logging.root.setLevel, level)


def sweep() -> None:
    """Undo a closed host's root level, which `caplog.set_level` restores after it has gone."""
    if logging.root.level in _unrestored:
        logging.root.setLevel(_unrestored[logging.root.level])
    _unrestored.clear()


_CARRIED = (
    "levelno",
    "levelname",
    "pathname",
    "filename",
    "lineno",
    "funcName",
    "created",
    "exc_text",
)


def to_rpc_log(record: logging.LogRecord, invocation_id: str) -> rpc.RpcLog:
    return rpc.RpcLog(
        invocation_id=invocation_id,
        category=record.name,
        level=rpc.RpcLog.Level.values()[min(max(record.levelno // 10, 0), 5)],
        message=sendable(record.message),
        properties=json.dumps({name: getattr(record, name) for name in _CARRIED}),
    )


def from_rpc_log(log: rpc.RpcLog) -> logging.LogRecord:
    text = {"name": log.category, "msg": log.message, "message": log.message}
    return logging.makeLogRecord(text | json.loads(log.properties))
