"""What every benchmark shares: timing two things in turn, and the row that reports them."""

import statistics
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    """One ratio: how many times faster `ours` is than `theirs`. Times are in seconds."""

    subject: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None
    """The least acceptable ratio. "At most 1.4x the peer's time" is `1 / 1.4`."""

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def race(*contestants: Callable[[], object], rounds: int = 9, calls: int = 1) -> list[float]:
    """Return each contestant's median time per call.

    They take turns, so that a busy moment slows them all. The first round is a warm-up.
    """
    times: list[list[float]] = [[] for _ in contestants]
    for _ in range(rounds + 1):
        for contestant, taken in zip(contestants, times, strict=True):
            start = time.perf_counter()
            for _ in range(calls):
                contestant()
            taken.append((time.perf_counter() - start) / calls)
    return [statistics.median(taken[1:]) for taken in times]


def measure(suite: str) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return list(import_module(suite).rows(Path(folder)))
