"""Telling whether what was once read from a file still stands."""

import os
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from fxhost_core.installed import is_interpreters, package_folders

_SECOND = 10**9
_OWN = ("fxhost", "fxhost_core", "fxhost_runner", "fxhost_transport")


class Stamp(NamedTuple):
    """A file or folder as it was."""

    status: tuple[int, ...] | None
    """None if it was absent. Empty if it may have changed while it was being read."""
    entries: frozenset[str] | None = None


def stamp(paths: Iterable[str], read_since: int) -> dict[str, Stamp]:
    """Stamp what was read at some moment after the time `read_since`, in nanoseconds."""
    stamps = {}
    for path in paths:
        status, entries = _status(path), _entries(path)
        if status and entries is None:
            changed = max(status[:2])
            tick = _SECOND // 100 if changed % _SECOND else 2 * _SECOND
            if read_since - tick <= changed <= time.time_ns():
                status = ()
        stamps[path] = Stamp(status, entries)
    return stamps


def changed_paths(stamps: Mapping[str, Stamp]) -> list[str]:
    return [
        path
        for path, (status, entries) in stamps.items()
        if _status(path) != status and (entries is None or _entries(path) != entries)
    ]


def sources_of(modules: Iterable[object]) -> set[str]:
    """Return the files of modules, and the folders of those that are packages."""
    paths = set()
    for module in modules:
        if isinstance(file := namespace_of(module).get("__file__"), str):
            paths.add(file)
            if os.path.basename(file).startswith("__init__."):
                paths.add(os.path.dirname(file))
    return paths


def interpreter_sources() -> set[str]:
    """Return what this process has imported, and what decides what a new one would import."""
    paths = {sys.executable, os.path.join(sys.prefix, "pyvenv.cfg"), *package_folders()}
    for folder in package_folders():
        names = _entries(folder) or ()
        paths.update(os.path.join(folder, name) for name in names if name.endswith(".pth"))
    return paths | sources_of(list(sys.modules.values()))


def namespace_of(module: object) -> dict[str, Any]:
    """Return a module's globals without waking a lazy one."""
    try:
        namespace = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return namespace if type(namespace) is dict else {}


def is_own(module: str) -> bool:
    """Say whether a module is fxhost's, which is the host's own however it was installed."""
    package = module.partition(".")[0]
    return package in _OWN or package.startswith("fxhost_provider_")


def distrust_stale_bytecode() -> None:
    """From now on, empty any cached bytecode that may be older than its source as it is opened.

    Python and the engines check only the source's size and its time in whole seconds. An audit
    hook is the one place that all of their loaders pass through.
    """

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and type(path := arguments[0]) is str and path.endswith(".pyc"):
            _check_bytecode(path)

    is_interpreters("")  # It reads the disk when first asked, which a test may have mocked.
    sys.addaudithook(check)


def discard_bytecode(source: str) -> None:
    """Remove what was compiled from a file that is known to have changed."""
    folder, name = os.path.split(source)
    cache_folder = os.path.join(folder, "__pycache__")
    for entry in _entries(cache_folder) or ():
        if entry.startswith(name.removesuffix("py")):
            with suppress(OSError):
                os.unlink(os.path.join(cache_folder, entry))


def _check_bytecode(path: str, stat: Any = os.stat) -> None:  # A test may have mocked `os.stat`.
    folder, name = os.path.split(path)
    if sys.pycache_prefix and folder.startswith(sys.pycache_prefix):
        folder = folder.removeprefix(sys.pycache_prefix.rstrip(os.sep))
    elif os.path.basename(folder) == "__pycache__":
        folder = os.path.dirname(folder)
    try:
        compiled = stat(path).st_mtime_ns
        source = stat(os.path.join(folder, name.partition(".")[0] + ".py"))
    except OSError:
        return
    if is_interpreters(folder):
        # Installers link and compile files in the same second, and nobody edits them meanwhile.
        suspect = compiled <= source.st_mtime_ns < compiled + _SECOND
    else:
        # Within a second, the source can also have been saved while it was being compiled.
        suspect = compiled < max(source.st_mtime_ns, source.st_ctime_ns) + _SECOND
    if suspect:
        try:
            os.truncate(path, 0)
        except OSError:
            if compiled // _SECOND == source.st_mtime_ns // _SECOND and not is_interpreters(folder):
                raise  # Loaders take a cache that they cannot open for none.


def _status(path: str) -> tuple[int, ...] | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino


def _entries(path: str) -> frozenset[str] | None:
    try:
        return frozenset(os.listdir(path)) - {"__pycache__"}
    except (OSError, ValueError):
        return None
