"""Copies of an app in the test process: the one that tests share, and private ones."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

from fxhost._app.app import App
from fxhost._errors import AppLoadError
from fxhost._isolation import environment
from fxhost._isolation.borrowed import imported_names
from fxhost._isolation.captured import CapturedMocks
from fxhost._isolation.imports import Variables, by_running_tests
from fxhost._isolation.modules import ModuleSet, loaded_modules
from fxhost._isolation.reads import Read, recording_reads
from fxhost._worker.deployment import check_deployment
from fxhost._worker.handshake import Folders, Index, handshake
from fxhost._worker.logs import undoing_setup
from fxhost._worker.runtime import STREAMING
from fxhost._worker.shell import Shell

__tracebackhide__ = True

_MOST_SHARED = 16
_shared: dict[Path, "AppCopy"] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.clear)  # Their loops' threads stay behind.


class AppCopy:
    """An app's modules, with the loop and the runtime that serve them."""

    def __init__(self, app: App, *, private: bool) -> None:
        self.modules = ModuleSet(app.folder, private=private)
        self.reads: dict[Read, object] = {}
        """The settings that its import looked up, with the values that it got."""
        self.indexes: dict[Folders, Index] = {}
        self.proofs: dict[Folders, dict[str, AppLoadError]] = {}
        """What failed in a private copy, which was loaded because tests had imported this one."""
        self.captured: list[CapturedMocks] = []
        self.hosts = 0
        self._script = app.script
        self._exports: environment.Changes = {}
        self._shell: Shell | None = None
        self._undo = ExitStack()

    @property
    def shell(self) -> Shell:
        assert self._shell
        return self._shell

    def load(self, app: App, folders: Folders) -> Index:
        """Import and index the app, unless that is done. Its modules must be installed."""
        environment.change(self._exports)
        if folders not in self.indexes:
            before, reads = dict(os.environ), set[Read]()
            earlier = set(map(id, loaded_modules(app.folder).values()))
            try:
                with (
                    recording_reads(reads, app.folder),
                    undoing_setup(self._undo, app.folder),
                ):
                    streams = _imports_streaming(app.folder)
                    self._shell = self._shell or Shell(app.script, streams=streams)
                    with self.modules.importing(as_folders=bool(folders)):
                        self.indexes[folders] = handshake(self.shell.ask, app, folders)
            finally:
                self.reads = {read: read.value_in(before) for read in reads} | self.reads
            self._exports |= environment.difference(before, os.environ)
            if not self.modules.private:
                new = {n: m for n, m in loaded_modules(app.folder).items() if id(m) not in earlier}
                self.captured.append(CapturedMocks(new))
            if not earlier:  # Tests import more than the app does.
                check_deployment(app.folder)
        return self.indexes[folders]

    def suits(self, variables: Variables) -> bool:
        """Whether an import under these variables would have read the same settings."""
        for read, value in self.reads.items():
            # A test may have reloaded the module. It then saw what the app's import had set.
            again = None if read.name in self._exports else by_running_tests.get(read.module)
            if any(read.value_in(it) != value for it in (variables, again or variables)):
                return False
        return True

    def is_current(self) -> bool:
        """Whether it has loaded, and tests have since neither removed nor reloaded it."""
        if not self.indexes and not self.proofs:
            return False
        script = self.modules.latest.get(self._script.stem)
        apps = self._shell.apps if self._shell else []
        held = map(id, vars(script).values()) if script else ()
        return self.modules.is_current() and set(map(id, apps)).issubset(held)

    def release(self) -> None:
        """Note that a host has done with it."""
        self.hosts -= 1
        if self.modules.private:
            self.close()

    def close(self) -> None:
        if self._shell:
            self._shell.close()
        while self.captured:
            self.captured.pop().close()
        if self.modules.private:  # Shared modules live on, with whatever they have set up.
            self._undo.close()


def shared_copy(app: App) -> AppCopy:
    """Return the copy whose modules are the ones that tests import."""
    copy = _shared.pop(app.script, None)
    if copy and not copy.hosts and not copy.is_current():
        copy.close()
        copy = None
    for script in [script for script, other in _shared.items() if not other.hosts][:-_MOST_SHARED]:
        _shared.pop(script).close()
    _shared[app.script] = copy or AppCopy(app, private=False)
    return _shared[app.script]


def _imports_streaming(folder: Path) -> bool:
    """Whether modules that tests have already imported were what turned streaming on."""
    modules = loaded_modules(folder).values() if STREAMING in sys.modules else ()
    return any(name.startswith(STREAMING) for module in modules for name in imported_names(module))
