"""What fxhost costs before it does anything, installed from its wheel as users have it."""

import subprocess
import sys
import venv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, race
from tests.project import REPOSITORY

run = partial(subprocess.run, check=True, capture_output=True)


def install(environment: Path) -> Path:
    """Make an environment with fxhost in it, and return its interpreter."""
    venv.create(environment, symlinks=True)
    python = environment / "bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    run([*pip, "install", "-c", REPOSITORY / "constraints.txt", REPOSITORY])
    return python


def rows(folder: Path) -> Iterator[Row]:
    ours, other = install(folder / "with"), install(folder / "without")
    run([sys.executable, "-m", "pip", "--python", other, "uninstall", "-y", "fxhost"])

    def command(*words: str | Path) -> Callable[[], object]:
        return partial(run, words, cwd=folder)

    times = race(command(ours, "-m", "fxhost", "--version"), command(ours, "-c", "pass"), rounds=30)
    yield Row("`fxhost --version`", times[0], "`python -c pass`", times[1], 1 / 4)

    for subject, files, each in ("one empty test", 1, 1), ("500 empty tests", 25, 20):
        (suite := folder / f"tests{files}").mkdir()
        for file in range(files):
            tests = "".join(f"def test_{number}(): pass\n" for number in range(each))
            (suite / f"test_{file}.py").write_text(tests)
        pair = (command(python, "-m", "pytest", "-q", suite) for python in (ours, other))
        installed, absent = race(*pair, rounds=30)
        yield Row(f"Plain pytest, {subject}", installed, "fxhost uninstalled", absent, 1 / 1.03)
