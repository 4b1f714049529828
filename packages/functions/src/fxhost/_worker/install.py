"""Where Microsoft's runtime is, and fetching it on Pythons that it does not declare.

Its two wheels ask for Python 3.13, yet run unchanged on 3.11 and 3.12. There they cannot be
dependencies, so the same wheels are installed into the user's cache on first use.
"""

import sys
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from fxhost._errors import WorkerError

_PINS = {
    "azure-functions-runtime==1.3.0": (
        "5045cf1e1a9a33ff262043eb52cf976834d2f2b6c67c20da61588fe7dc2fcf64"
    ),
    "azure-functions-runtime-v1==1.2.0": (
        "6ae0abb681e28c61a404b52e1c4481f203bb113e5027fbe908989ea9585a02a0"
    ),
}


@cache
def runtime_folder() -> Path:
    """Return the folder that holds both runtime packages, installing them if need be."""
    spec = PathFinder.find_spec("azure_functions_runtime")
    if spec and spec.origin:
        return Path(spec.origin).parent.parent

    from platformdirs import user_cache_path

    versions = "-".join(pin.partition("==")[2] for pin in _PINS)
    folder = user_cache_path("fxhost", appauthor=False) / f"runtime-{versions}"
    if not folder.is_dir():
        try:
            _install(folder)
        except OSError as error:
            raise WorkerError(
                f"Microsoft's runtime cannot be installed in {folder}: {error.strerror}. Make "
                "that place writable, or use Python 3.13 or later."
            ) from error
    return folder


def _install(folder: Path) -> None:
    import subprocess
    import tempfile

    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if folder.is_dir():
            return
        print(f"fxhost: installing Microsoft's Python runtime in {folder}", file=sys.stderr)
        requirements, target = Path(scratch, "requirements.txt"), Path(scratch, "runtime")
        lines = [f"{pin} --hash=sha256:{digest}\n" for pin, digest in _PINS.items()]
        requirements.write_text("".join(lines), encoding="utf-8")
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-user", "--no-deps"]
        command += ["--ignore-requires-python", "--require-hashes", "--only-binary=:all:"]
        command += ["--target", str(target), "--requirement", str(requirements)]
        pip = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if pip.returncode:
            raise WorkerError(
                "pip could not fetch Microsoft's runtime. On a machine without a package index, "
                f"run `python -m fxhost --install-runtime` ahead of time.\n{pip.stderr.strip()}"
            )
        target.rename(folder)
