"""Capturing each leaf's output, for engines that cannot do it at the level of file descriptors."""

import io
import os
import sys
import tempfile
import warnings
from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from types import FrameType
from typing import Any, Self

from fxhost_core.provider import Run


class Capture:
    """While it is entered, keeps all that is written to standard output and standard error.

    That includes the output of child processes, of C code and of logging handlers, none of which
    it has to touch. In an interactive run, a debugger has the terminal until the next `take`.
    Warnings are also listed at the end, since nobody reads the output of a test that passes.
    """

    def __init__(self, run: Run, *, enabled: bool = True) -> None:
        self._run = run
        self._enabled = enabled
        self._stack = ExitStack()
        self._streams: list[_Stream] = []
        self._warnings: dict[str, None] = {}

    def __enter__(self) -> Self:
        if self._enabled:
            self._streams = [
                _Stream(1, sys.stdout, self._stack),
                _Stream(2, sys.stderr, self._stack),
            ]
            self._stack.enter_context(redirect_stdout(self._streams[0].writer))
            self._stack.enter_context(redirect_stderr(self._streams[1].writer))
            self._note_warnings()
        if self._run.interactive:
            self._yield_to_debuggers()
        return self

    def __exit__(self, *exc_info: object) -> None:
        with self._stack:
            if rest := "".join(self.take()):
                self._run.write(rest)
        if self._warnings:
            self._run.write("".join(["\nWarnings:\n", *self._warnings]))

    def take(self) -> tuple[str, str]:
        """Return what has been written to each of the two since the last call."""
        stdout, stderr = [stream.take() for stream in self._streams] or ("", "")
        return stdout, stderr

    def post_mortem(self, error: BaseException, detail: str) -> None:
        """Show a failure and open pdb on it, if there is a terminal."""
        if self._run.interactive:
            import pdb

            self._release()
            print(detail, flush=True)
            pdb.post_mortem(error.__traceback__)

    def _note_warnings(self) -> None:
        show = warnings.showwarning

        def note_and_show(
            message: Any, category: Any, filename: str, lineno: int, *rest: Any, **options: Any
        ) -> None:
            self._warnings[f"  {filename}:{lineno}: {category.__name__}: {message}\n"] = None
            show(message, category, filename, lineno, *rest, **options)

        warnings.showwarning = note_and_show
        self._stack.callback(setattr, warnings, "showwarning", show)

    def _release(self) -> None:
        for stream in self._streams:
            stream.release()

    def _yield_to_debuggers(self) -> None:
        from bdb import Bdb

        set_trace = Bdb.set_trace

        def release_first(debugger: Bdb, frame: FrameType | None = None) -> None:
            self._release()
            set_trace(debugger, frame or sys._getframe(1))

        Bdb.set_trace = release_first  # type: ignore[method-assign, assignment]
        self._stack.callback(setattr, Bdb, "set_trace", set_trace)


class _Stream:
    """One descriptor, led into a temporary file."""

    def __init__(self, descriptor: int, original: Any, stack: ExitStack) -> None:
        self._descriptor = descriptor
        self._original = original
        self._file = stack.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        self._saved = os.dup(descriptor)
        stack.callback(os.close, self._saved)
        stack.callback(self.release)
        raw = io.FileIO(descriptor, "w", closefd=False)
        self.writer = io.TextIOWrapper(raw, "utf-8", "backslashreplace", "", write_through=True)
        self._released = True
        self.take()

    def release(self) -> None:
        self._flush()
        os.dup2(self._saved, self._descriptor)
        self._released = True

    def take(self) -> str:
        self._flush()
        if self._released:
            os.dup2(self._file.fileno(), self._descriptor)
            self._released = False
        if not self._file.tell():
            return ""
        self._file.seek(0)
        data = self._file.readall()
        self._file.seek(0)
        self._file.truncate()
        return data.decode("utf-8", "replace")

    def _flush(self) -> None:
        """Flush the stream that was there before, which logging handlers may still hold."""
        with suppress(OSError, ValueError):  # A test may have closed it.
            self._original.flush()
