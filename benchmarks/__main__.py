"""Print a table of ratios: `python -m benchmarks [suite ...]`.

A suite is a module in `benchmarks/suites` whose `rows(folder)` yields `Row`s.
"""

import argparse
import os
import pkgutil
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks import suites
from benchmarks.harness import Row, measure


def show_time(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


def show_row(row: Row) -> str:
    target = "" if row.target is None else f"{row.target:.2g}x"
    if row.target is not None and row.ratio < row.target:
        target += " (missed)"
    cells = [row.subject, show_time(row.ours), row.peer, show_time(row.theirs)]
    return f"| {' | '.join(cells)} | {row.ratio:.2f}x | {target} |"


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="suite", help=", ".join(known))
    chosen = parser.parse_args().suites or known
    if unknown := set(chosen) - set(known):
        parser.error(f"unknown suite {unknown.pop()!r}; choose from {', '.join(known)}")

    # Time things as they are on a developer's machine.
    for name in ("CI", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        os.environ.pop(name, None)
    sys.dont_write_bytecode = False

    print("| What | fxhost | Beside | Its time | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
    for name in chosen:
        # A process for each, so that one suite's heap does not slow the next one's collections.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            for row in process.submit(measure, f"{suites.__name__}.{name}").result():
                print(show_row(row), flush=True)


if __name__ == "__main__":
    main()
