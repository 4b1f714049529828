"""An output stream: its colors, and the one line at its foot that can be drawn again."""

import io
import os
import sys
from _thread import RLock
from collections.abc import Iterable
from typing import ClassVar, Literal, TextIO

from fxhost_core.errors import FxhostError
from fxhost_runner.terminal.text import plain

Color = Literal["red", "green", "yellow", "dim", "bold"]

_CODES = {"red": 31, "green": 32, "yellow": 33, "dim": 2, "bold": 1}
_ERASE_LINE = "\r\x1b[K"


class Screen:
    """Writes from any thread. `ansi` is what the user asked for, or `None` to go by the stream."""

    # Standard output and standard error share one terminal, and so one status line.
    _lock = RLock()
    _showing_status: ClassVar["Screen | None"] = None
    _mid_line: ClassVar["Screen | None"] = None

    def __init__(self, stream: TextIO | None, *, ansi: bool | None = None) -> None:
        self._stream = stream or io.StringIO()
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        self.is_terminal = self._stream.isatty()
        self.in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
        capable = self.is_terminal and os.environ.get("TERM") != "dumb"
        self.moves_cursor = ansi is not False and capable and not self.in_ci
        automatic = (capable or self.in_ci) and not os.environ.get("NO_COLOR")
        self._colored = automatic if ansi is None else ansi
        if sys.platform == "win32" and self.is_terminal and ansi is not False:
            import colorama

            colorama.just_fix_windows_console()

    def paint(self, text: str, color: Color) -> str:
        return f"\x1b[{_CODES[color]}m{text}\x1b[m" if self._colored and text else text

    def write(self, text: str) -> None:
        """Write whole lines of text that is already plain."""
        with self._lock:
            self.end_line()
            self.clear_status()
            self._send([text])

    def relay(self, text: str) -> None:
        """Write plain text that may leave its line open, as a debugger's prompt does."""
        with self._lock:
            self.clear_status()
            self._send([text])
            Screen._mid_line = None if text.endswith("\n") else self

    def end_line(self) -> None:
        with self._lock:
            if screen := Screen._mid_line:
                Screen._mid_line = None
                screen._send(["\n"])

    def log_status(self, line: str) -> None:
        """Write the status as a line of its own, unless a prompt is waiting."""
        with self._lock:
            if not Screen._mid_line:
                self.write(f"{line}\n")

    def write_document(self, parts: Iterable[str]) -> None:
        """Write for a program to read: UTF-8 and bare newlines, whatever the platform."""
        if isinstance(self._stream, io.TextIOWrapper):
            self._stream.reconfigure(encoding="utf-8", newline="\n")
        self._send(parts)

    def show_status(self, line: str) -> None:
        """Replace the status line, unless a prompt is waiting. It is drawn with wrapping off."""
        with self._lock:
            if not Screen._mid_line:
                self._send([f"{_ERASE_LINE}\x1b[?7l{line}\x1b[?7h"])
                Screen._showing_status = self

    def clear_status(self) -> None:
        with self._lock:
            if screen := Screen._showing_status:
                Screen._showing_status = None
                screen._send([_ERASE_LINE])

    def _send(self, parts: Iterable[str]) -> None:
        try:
            self._stream.writelines(parts)
            self._stream.flush()
        except OSError as error:
            # What is still buffered would fail again as the interpreter exits.
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            # A reader such as `head` may leave. The tests still decide the exit code.
            if not isinstance(error, BrokenPipeError) and self._stream is not sys.stderr:
                raise FxhostError(f"The output cannot be written: {error.strerror}.") from error


def complain(message: str, label: str = "error") -> None:
    """Tell the user, on standard error, of something that went wrong."""
    Screen(sys.stderr).write(f"{label}: {plain(message).rstrip()}\n")
