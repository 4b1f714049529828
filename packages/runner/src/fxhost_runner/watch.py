"""`--watch`: run the tests again whenever a file is saved."""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from importlib.metadata import distributions
from pathlib import Path
from queue import Empty, SimpleQueue
from urllib.parse import urlsplit
from urllib.request import url2pathname

import watchfiles

from fxhost_core.errors import ExitCode, FxhostError
from fxhost_core.installed import PACKAGE_FOLDER_NAMES
from fxhost_core.runs import RunRequest
from fxhost_runner.summary import Summary

_SOURCES = (".py", ".toml", ".ini", ".cfg")
_SCRATCH = ("~", ".log", ".swp", ".tmp")
_IGNORED_FOLDERS = {"TestResults", "__pycache__", "node_modules", *PACKAGE_FOLDER_NAMES}
_LAG = 0.25
"""Seconds within which a change that a run made has been heard of."""
_SETTLE_MS = 5
"""An editor's save is several changes, this close together."""


def watch(request: RunRequest, run_once: Callable[[RunRequest], Summary]) -> ExitCode:
    """Run now and after each save, the last failures first, until `KeyboardInterrupt`."""
    with _Saves(request.config.root) as saves:
        while True:
            summary = run_once(request)
            request = request._replace(first=tuple(leaf.uid for leaf, _ in summary.failures))
            print("Watching for changes. Press Ctrl+C to stop.", flush=True)
            saves.wait()


def _editable_installs() -> Iterator[Path]:
    for distribution in distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if origin.get("dir_info", {}).get("editable") and distribution.name != "fxhost":
            yield Path(url2pathname(urlsplit(origin["url"]).path))


class _Saves:
    """The changes, in a project and its editable installs, that call for another run."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders = [root, *filter(Path.is_dir, _editable_installs())]
        self._changes: SimpleQueue[tuple[str, float] | Exception] = SimpleQueue()
        self._stop, self._ready = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._collect, daemon=True)

    def __enter__(self) -> "_Saves":
        self._thread.start()
        self._ready.wait()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._thread.join()

    def wait(self) -> None:
        """Return once a source has been saved since the last run began, or data since it ended.

        Any other file that changed during a run may be the tests' own output, and must not loop.
        """
        ended = time.time()
        while True:
            try:
                change = self._changes.get(timeout=0.5)  # On Windows, Ctrl+C cannot end a wait.
            except Empty:
                continue
            if isinstance(change, Exception):
                raise FxhostError(f"{self._root} cannot be watched: {change}")
            path, seen = change
            if path.endswith(_SOURCES) or (seen > ended + _LAG and not os.path.isdir(path)):
                break
        while not self._changes.empty():
            self._changes.get()

    def _collect(self) -> None:
        try:
            for changes in watchfiles.watch(
                *self._folders,
                watch_filter=self._is_wanted,
                step=_SETTLE_MS,
                debounce=100,
                stop_event=self._stop,
                rust_timeout=20,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                self._ready.set()
                for _, path in changes:
                    self._changes.put((path, time.time()))
        except Exception as error:
            self._changes.put(error)
        self._ready.set()

    def _is_wanted(self, change: watchfiles.Change, path: str) -> bool:
        top = next(filter(Path(path).is_relative_to, self._folders), self._root)
        *folders, name = Path(os.path.relpath(path, top)).parts or (".",)
        if any(folder.startswith(".") or folder in _IGNORED_FOLDERS for folder in folders):
            return False
        return name == ".env" or not (name.startswith((".", "#")) or name.endswith(_SCRATCH))
