"""How far a run is: one line drawn again on a terminal, or a line now and then in a log."""

import threading
import time
from collections import Counter
from typing import Self

from fxhost_core.results import Outcome, Result
from fxhost_core.tree import Leaf, Tree
from fxhost_runner.execution import Cancellation
from fxhost_runner.session import Listener
from fxhost_runner.terminal.screen import Screen
from fxhost_runner.terminal.text import one_line

_TICK = 0.1
_LOG_INTERVAL = 5.0


class Progress(Listener):
    """Events only count; a thread draws, so the cost does not grow with the number of tests."""

    def __init__(self, screen: Screen, cancellation: Cancellation, wanted: bool | None) -> None:
        self._screen = screen
        self._cancellation = cancellation
        self._wanted = (screen.is_terminal or screen.in_ci) if wanted is None else wanted
        self._total: int | None = None
        self._counts: Counter[Outcome] = Counter()
        self._running: dict[str, Leaf] = {}
        self._announced_cancel = False
        self._start = self._last_logged = time.monotonic()
        self._lock = threading.Lock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep_drawing, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()
        self._screen.clear_status()

    def selected(self, tree: Tree) -> None:
        self._total = len(tree.leaves)

    def started(self, leaf: Leaf) -> None:
        with self._lock:
            self._running[leaf.uid] = leaf

    def finished(self, leaf: Leaf, result: Result) -> None:
        with self._lock:
            self._announce_cancel()
            self._running.pop(leaf.uid, None)
            if not self._running:  # No test is left that could be waiting at a prompt.
                self._screen.end_line()
            self._counts[result.outcome] += 1

    def _keep_drawing(self) -> None:
        while not self._done.wait(_TICK):
            with self._lock:
                self._announce_cancel()
                if self._wanted:
                    self._draw(time.monotonic())
        self._announce_cancel()

    def _announce_cancel(self) -> None:
        # A signal handler must not write: it may have interrupted a write.
        if self._cancellation.requested and not self._announced_cancel:
            self._announced_cancel = True
            hint = " Press Ctrl+C again to kill it." if self._screen.is_terminal else ""
            self._screen.write(f"Canceling the test session...{hint}\n")

    def _draw(self, now: float) -> None:
        if self._screen.moves_cursor:
            self._screen.show_status(self._line(now))
        elif now - self._last_logged >= _LOG_INTERVAL:
            self._last_logged = now
            self._screen.log_status(self._line(now))

    def _line(self, now: float) -> str:
        paint = self._screen.paint
        elapsed = paint(f"({now - self._start:.0f}s)", "dim")
        if self._total is None:
            return f"Collecting tests {elapsed}"
        done, skipped = self._counts.total(), self._counts[Outcome.SKIPPED]
        parts = [f"[{min(done, self._total)}/{self._total}]"]
        if failed := done - skipped - self._counts[Outcome.PASSED]:
            parts.append(paint(f"{failed} failed", "red"))
        if skipped:
            parts.append(paint(f"{skipped} skipped", "yellow"))
        parts.append(elapsed)
        if oldest := next(iter(self._running.values()), None):
            parts.append(one_line(oldest.display_name[:200]))
        return " ".join(parts)
