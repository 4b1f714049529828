"""Watching one import: what it reads, and what it does that no later run may inherit."""

import atexit
import logging
import os
import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dis import opname
from functools import partial
from types import FrameType
from typing import Any, NoReturn

from fxhost_runner.testhost.preloading.checks import EVERY_VARIABLE
from fxhost_runner.testhost.preloading.units import Unit, is_standard

_FORBIDDEN = {
    "socket.connect": "it connects to something at import",
    "socket.getaddrinfo": "it connects to something at import",
    "tempfile.mkdtemp": "it makes a temporary folder at import",
    "tempfile.mkstemp": "it makes a temporary file at import",
}
_CLOCKS = frozenset({
    "asctime", "clock_gettime", "clock_gettime_ns", "ctime", "gmtime", "localtime", "monotonic",
    "monotonic_ns", "perf_counter", "perf_counter_ns", "strftime", "time", "time_ns",
    "date.today", "datetime.now", "datetime.today", "datetime.utcnow",
})  # fmt: skip
_TIME_ARGUMENT = {"asctime": 1, "ctime": 1, "gmtime": 1, "localtime": 1, "strftime": 2}
"""With this many arguments, each converts the time that it is given, and reads no clock."""
_HARMLESS = (
    "dateutil.parser",  # It keeps the year, and a host lasts no longer than its day.
    "multiprocessing.process",  # It draws a key that forks share anyway.
    "numpy.f2py",  # It keeps the time for a comment in generated code.
    "numpy.random",  # The finder seeds it anew.
    "opentelemetry.context",  # Its random keys have to be unique only within a process.
)
"""Modules that may read the clock or draw random numbers."""


class _Refused(BaseException):
    """Stops an import that no `except Exception` should carry on with."""


class Effects:
    """Fills in what a unit reads as it is imported, and gathers reasons not to preload it."""

    def __init__(self, unit: Unit, excluded: set[str]) -> None:
        self.objections: list[str] = []
        self.files: set[str] = set()
        """Those that it opened, or looked for in vain."""
        self._unit, self._excluded = unit, excluded

    @contextmanager
    def watching(self) -> Iterator[None]:
        unit, before = self._unit, _process_state()
        observers: list[tuple[Any, str, Callable[..., None]]] = [
            (type(os.environ), "__getitem__", lambda _, key: unit.variables.add(os.fsdecode(key))),
            (type(os.environ), "__iter__", lambda _: unit.variables.add(EVERY_VARIABLE)),
            (atexit, "register", self._on_exit_handler),
            (os, "stat", self._on_stat),
            (random.Random, "seed", self._on_seed),
        ]
        with ExitStack() as stack:
            printed = stack.enter_context(_capturing_output())
            unit.warnings = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.simplefilter("always")
            for observer in observers:
                stack.enter_context(_observing(*observer))
            # Only a profiler sees calls of built-ins without replacing them.
            stack.callback(sys.setprofile, sys.getprofile())
            sys.setprofile(None if is_standard(unit.name) else self._profiler())
            yield
            if printed():
                self.objections.append("it prints at import")
        after = _process_state()
        self.objections += [f"it changes {k} at import" for k in after if after[k] != before[k]]
        if any(generator.getstate() != state for generator, state in unit.generators.items()):
            self.objections.append("it draws random numbers at import")

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            self._note_file(arguments[0])
        elif event in _FORBIDDEN:
            self.refuse(_FORBIDDEN[event])
        elif event == "import" and arguments[0] in self._excluded:
            self.refuse(f"it imports {arguments[0]}")

    def refuse(self, reason: str) -> NoReturn:
        """End the import at once."""
        self.objections.append(reason)
        raise _Refused

    def _profiler(self) -> Callable[[FrameType, str, Any], None]:
        names = {"urandom", "getrandom", *(name.rpartition(".")[2] for name in _CLOCKS)}

        def profile(frame: FrameType, event: str, function: Any) -> None:
            if event == "c_call" and function.__name__ in names:
                self._on_call(frame, function.__qualname__)

        return profile

    def _on_call(self, frame: FrameType, function: str) -> None:
        if function in ("urandom", "getrandom"):
            while is_standard(_module(frame)) and frame.f_code.co_name != "<module>":
                frame = frame.f_back or frame
            objection = "it draws random numbers at import"
        elif _reads_clock(frame, function) and not is_standard(_module(frame)):  # That times waits.
            objection = "it reads the clock at import"
        else:
            return
        if not _module(frame).startswith(_HARMLESS):
            self.objections.append(objection)

    def _on_seed(
        self, generator: random.Random, a: object = None, *_: object, **__: object
    ) -> None:
        self._unit.generators[generator] = generator.getstate()
        if a is not None:
            self.objections.append("it seeds a random generator at import")

    def _on_exit_handler(self, handler: Any, /, *arguments: object, **keywords: object) -> None:
        if not is_standard(str(getattr(handler, "__module__", ""))):
            atexit.unregister(handler)
            self._unit.exit_handlers.append(partial(handler, *arguments, **keywords))

    def _on_stat(self, path: object, **_: object) -> None:
        if isinstance(path, str | os.PathLike) and not os.access(path, os.F_OK):
            self._note_file(path)

    def _note_file(self, file: Any) -> None:
        if ".pyc" not in (name := os.fsdecode(file)):
            path = os.path.abspath(name)
            if not path.startswith(("/dev/", "/proc/", "/sys/")):
                self.files.add(path)


def _reads_clock(frame: FrameType, function: str) -> bool:
    operation, count = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    is_given = opname[operation] in ("CALL", "PRECALL") and count == _TIME_ARGUMENT.get(function)
    return function in _CLOCKS and not is_given


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _process_state() -> dict[str, object]:
    """Return what a run that never imports a package must not inherit from it."""
    return {
        "the running threads": threading.active_count(),
        "the open files": len(os.listdir("/dev/fd")) if os.path.isdir("/dev/fd") else 0,
        "the environment": dict(os.environ._data),  # type: ignore[attr-defined]
        "the working directory": os.getcwd(),
        "sys.path": list(sys.path),
        "the recursion limit": sys.getrecursionlimit(),
        "the root logger": (logging.root.level, list(logging.root.handlers)),
        "the random generator": random.getstate(),
    }


@contextmanager
def _observing(owner: Any, attribute: str, observer: Callable[..., None]) -> Iterator[None]:
    original, active = getattr(owner, attribute), True

    def observed(*arguments: Any, **keywords: Any) -> Any:
        try:
            return original(*arguments, **keywords)
        finally:
            if active and arguments:  # A module may keep this function with `from ... import`.
                observer(*arguments, **keywords)

    supporting = [
        s
        for s in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks)
        if original in s
    ]
    for functions in supporting:
        functions.add(observed)
    setattr(owner, attribute, observed)
    yield
    setattr(owner, attribute, original)
    for functions in supporting:
        functions.discard(observed)
    active = False


@contextmanager
def _capturing_output() -> Iterator[Callable[[], bool]]:
    """Swallow what the block prints, and give it a way to ask whether there was any."""
    (reader, writer), saved = os.pipe(), os.dup(2)
    os.set_blocking(writer, False)

    def printed() -> bool:
        sys.stdout.flush()
        sys.stderr.flush()
        os.write(writer, b".")
        return len(os.read(reader, 2)) > 1

    os.dup2(writer, 1)
    os.dup2(writer, 2)
    yield printed
    os.dup2(saved, 1)
    os.dup2(saved, 2)
    for pipe in (reader, writer, saved):
        os.close(pipe)
