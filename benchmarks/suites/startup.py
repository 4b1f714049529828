"""What the command line costs before it does anything."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Row, race


def rows(folder: Path) -> Iterator[Row]:
    def python(*arguments: str) -> Callable[[], object]:
        command = [sys.executable, *arguments]
        return lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True)

    ours, bare = race(python("-m", "fxhost", "--version"), python("-c", "pass"), rounds=30)
    yield Row("`fxhost --version`", ours, "`python -c pass`", bare, target=1 / 4)
