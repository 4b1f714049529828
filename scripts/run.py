"""Set up an environment in the checkout, and run something in it. Needs only Python and pip.

python scripts/run.py sample               the Todo sample's tests, through fxhost
python scripts/run.py test [ARG ...]       the project's tests; arguments go to pytest
python scripts/run.py lint                 ruff, mypy and import-linter
python scripts/run.py benchmark [SUITE ...]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / f".venv-{sys.version_info.major}.{sys.version_info.minor}"
BIN = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def call(program: str, *arguments: str, cwd: Path = ROOT) -> None:
    if code := subprocess.call([str(BIN / program), *arguments], cwd=cwd):
        sys.exit(code)


def install(*groups: str) -> None:
    """Install the project and some of its dependency groups, unless that has been done."""
    import tomllib

    project, constraints = ROOT / "pyproject.toml", ROOT / "constraints.txt"
    wanted = project.read_bytes() + constraints.read_bytes() + bytes(ROOT)
    stamp = ENVIRONMENT / f"installed-{'-'.join(groups)}"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT.name} ...", flush=True)
    if not list(BIN.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    declared = tomllib.loads(project.read_text(encoding="utf-8"))["dependency-groups"]
    packages = [package for group in groups for package in declared[group]]
    itself = ".[debugpy,ward]" if groups else "."
    call("python", "-m", "pip", "install", "-q", "-c", constraints.name, "-e", itself, *packages)
    call("python", "-m", "fxhost", "--install-runtime")
    stamp.write_bytes(wanted)


def sample(*arguments: str) -> None:
    install()
    call("python", "-m", "fxhost", *arguments, cwd=ROOT / "samples/todo")


def test(*arguments: str) -> None:
    install("test")
    call("python", "-m", "pytest", "-n", "auto", "--maxprocesses", "8", *arguments)


def lint() -> None:
    install("test", "lint")
    call("ruff", "check")
    call("ruff", "format", "--check")
    call("mypy")
    call("lint-imports", "--no-logo")


def benchmark(*suites: str) -> None:
    install("test", "benchmarks")
    call("python", "-m", "benchmarks", *suites)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("fxhost needs Python 3.11 or later.")
    commands = {"sample": sample, "test": test, "lint": lint, "benchmark": benchmark}
    name, *rest = sys.argv[1:] or [""]
    if name not in commands:
        sys.exit(__doc__)
    commands[name](*rest)
