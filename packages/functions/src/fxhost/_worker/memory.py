"""The worker that runs the app in the test's own process, and takes messages in memory."""

import os
import sys
import threading
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty

from fxhost import _rpc as rpc
from fxhost._app.folder import has_module
from fxhost._errors import AppLoadError, WorkerError
from fxhost._isolation import imports, mocks, names
from fxhost._isolation.borrowed import LibraryRead, borrowed_names, library_reads
from fxhost._isolation.modules import loaded_modules
from fxhost._isolation.patches import Patches, patching_import
from fxhost._isolation.stage import Scene, tests_environment
from fxhost._worker import cold_start
from fxhost._worker.channel import Finding, LogSink, Reply, failed, timed_out
from fxhost._worker.copies import AppCopy, shared_copy
from fxhost._worker.deployment import undeployed
from fxhost._worker.handshake import Folders, Index
from fxhost._worker.logs import LogRouter
from fxhost._worker.threads import Promise

__tracebackhide__ = True

_STALE_LIBRARY = (
    "This library read {!r} when it was imported, and keeps that value, though this host has "
    'another. Use worker="process", or patch the library.'
)
_STALE_DJANGO = (
    "Django keeps its settings and views for the whole process, so a fresh copy of the app shares "
    'them with every other. Use worker="process" for this host.'
)
_UNKNOWN = object()
_library_reads: dict[Path, list[LibraryRead]] = {}
"""For each app whose imports have been checked."""


class MemoryWorker:
    """Chooses the copy of the app that a host runs, and invokes it with the host on stage."""

    def __init__(
        self,
        scene: Scene,
        lost: LogSink,
        *,
        fresh: bool | None,
        patches: Mapping[str, object],
    ) -> None:
        """With `fresh=None` the shared copy is used if it was imported under the same settings."""
        self._scene, self._app = scene, scene.app
        self._fresh, self._patches = fresh, patches
        self._logs = LogRouter(self._app.folder, lost)
        self._timeout = self._app.function_timeout
        self._running: dict[str, Promise[Reply]] = {}
        self._door, self._closed = threading.Lock(), False
        self._mirror: mocks.Mirror | None = None
        self._undo = ExitStack()

    def start(self, folders: Folders) -> Index:
        folder = self._app.folder
        preloaded = () if folder in _library_reads else set(sys.modules)
        self._scene.add(self._logs.installed)
        shared = None if self._fresh else self._usable_shared_copy(folders)
        self._copy = copy = shared or AppCopy(self._app, private=True)
        copy.hosts += 1
        self._undo.callback(copy.release)
        self._scene.add(copy.modules.installed)
        imports.follow_tests()
        patches = Patches()
        self._scene.add(patches.installed)
        with self._scene:
            with patching_import(self._patches, folder, patches):
                index = copy.load(self._app, folders)
            for captured in copy.captured if copy.hosts == 1 else ():
                captured.renew()
            if folder not in _library_reads:
                _library_reads[folder] = self._check_borrowed(folders, preloaded)
            self._logs.current_sink = copy.shell.current_sink
            self._undo.callback(self._end_lifespans)
        if copy.modules.hidden:
            self._mirror = mocks.Mirror(copy.modules.hidden)
            self._scene.add(self._mirror.installed)
            self._scene.while_others_run = self._mirror.looking_away
        self._scene.add(lambda: names.following(copy.modules.hidden))
        return index._replace(
            unloaded=index.unloaded | copy.proofs.get(folders, {}),
            findings=[*index.findings, *undeployed.get(folder, ()), *self._stale_libraries()],
        )

    def invoke(self, message: rpc.StreamingMessage, log: LogSink) -> Reply:
        invocation_id = message.invocation_request.invocation_id
        with self._scene:
            self._logs.reinstate()
            if self._mirror:
                self._mirror.catch_up()
            with self._door:
                if self._closed:
                    raise WorkerError("This FunctionHost is closed.")
                reply = self._running[invocation_id] = Promise()
                self._copy.shell.invoke(message, log, reply.fulfil)
            try:
                return reply.wait(self._timeout)
            except Empty:
                self._copy.shell.abandon(invocation_id)
                return timed_out(self._timeout)
            except BaseException:  # Ctrl+C, or the timeout of a test engine.
                self._copy.shell.abandon(invocation_id)
                raise
            finally:
                del self._running[invocation_id]

    def close(self) -> None:
        with self._door:
            self._closed = True
        for invocation_id, reply in self._running.copy().items():
            reply.fulfil(failed(WorkerError("The host was closed while this function ran.")))
            self._copy.shell.abandon(invocation_id)
        self._undo.close()

    def _usable_shared_copy(self, folders: Folders) -> AppCopy | None:
        imported = loaded_modules(self._app.folder)
        if self._patches and self._app.script.stem not in imported and not folders:
            return None  # Importing it now would leave the replacements in it for good.
        copy = shared_copy(self._app)
        if imported and folders not in copy.indexes and folders not in copy.proofs:
            self._prove_cold_start(copy, folders)
        return copy if self._fresh is False or copy.suits(self._app.environment) else None

    def _prove_cold_start(self, shared: AppCopy, folders: Folders) -> None:
        """Start a copy that no test has touched: Azure's start may fail where theirs did not."""
        # What can be imported only once in a process must be imported by the copy that stays.
        if not self._patches:
            with suppress(AppLoadError), self._scene, shared.modules.installed():
                shared.load(self._app, folders)
        proof = AppCopy(self._app, private=True)
        try:
            shared.proofs[folders] = cold_start.prove(self._scene, proof, folders, self._patches)
        except AppLoadError:
            shared.indexes.pop(folders, None)
            raise
        # Tests imported the app at some time up to now. If a setting has changed, no host suits it.
        now = tests_environment()
        for read in proof.reads:
            is_known = read.value_in(imports.imported_under(read.module)) == read.value_in(now)
            shared.reads.setdefault(read, read.value_in(now) if is_known else _UNKNOWN)

    def _check_borrowed(self, folders: Folders, preloaded: Container[str]) -> list[LibraryRead]:
        """Check what the app imports from elsewhere, and return the settings that this holds."""
        if not (borrowed := borrowed_names(self._app.folder)):
            return []
        cold_start.check_borrowed(self._scene, folders, borrowed)
        reads, own = [], loaded_modules(self._app.folder)
        for name, module in sys.modules.copy().items():
            if name.partition(".")[0] in borrowed and name not in own:
                by_tests = imports.imported_under(name)
                reads += library_reads(module, by_tests if name in preloaded else os.environ)
        return reads

    def _stale_libraries(self) -> Iterator[Finding]:
        """Find libraries that keep what another copy of the app, or another host, gave them."""
        for name, value, file, line in _library_reads[self._app.folder]:
            if value != os.environ.get(name):
                yield Finding(_STALE_LIBRARY.format(name), file, line)
        if self._copy.modules.private and "django.conf" in sys.modules:
            package = os.environ.get("DJANGO_SETTINGS_MODULE", "").partition(".")[0]
            if package and has_module(self._app.folder, package):
                yield Finding(_STALE_DJANGO, str(self._app.script), 1)

    def _end_lifespans(self) -> None:
        if self._copy.hosts == 1 and self._copy.shell.has_lifespan:
            with self._scene:
                self._copy.shell.end_lifespans()
