"""The worker that runs the app in the test's own process, and takes messages in memory."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from queue import Empty

from fxhost import _rpc as rpc
from fxhost._errors import AppLoadError, WorkerError
from fxhost._isolation import mocks, names
from fxhost._isolation.late_imports import check_late_imports
from fxhost._isolation.modules import Modules, borrowed_modules, loaded_modules
from fxhost._isolation.patches import Patches, patching_import
from fxhost._isolation.stage import Scene
from fxhost._worker.channel import LogSink, Reply, failed, timed_out
from fxhost._worker.copies import AppCopy, shared_copy
from fxhost._worker.handshake import Folders, Index
from fxhost._worker.logs import LogRouter
from fxhost._worker.threads import Promise

__tracebackhide__ = True

_UNKNOWN = object()
_self_contained: set[Path] = set()


class MemoryWorker:
    """Chooses the copy of the app that a host runs, and invokes it with the host on stage."""

    def __init__(
        self,
        scene: Scene,
        lost: LogSink,
        *,
        fresh: bool | None,
        patches: Mapping[str, object],
        start_elsewhere: Callable[[Folders], Index],
        collected_under: Callable[[Modules], Mapping[str, str] | None],
    ) -> None:
        """With `fresh=None` the shared copy is used if it was imported under the same settings."""
        self._scene, self._app = scene, scene.app
        self._fresh, self._patches = fresh, patches
        self._start_elsewhere, self._collected_under = start_elsewhere, collected_under
        self._logs = LogRouter(self._app.folder, lost)
        self._timeout = self._app.function_timeout
        self._running: dict[str, Promise[Reply]] = {}
        self._door, self._closed = threading.Lock(), False
        self._undo = ExitStack()

    def start(self, folders: Folders) -> Index:
        self._scene.add(self._logs.installed)
        shared = None if self._fresh else self._usable_shared_copy(folders)
        self._copy = copy = shared or AppCopy(self._app, private=True)
        copy.hosts += 1
        self._undo.callback(self._release)
        self._scene.add(copy.modules.installed)
        patches = Patches()
        self._scene.add(patches.installed)
        with self._scene:
            with patching_import(self._patches, self._app.folder, patches):
                index = copy.load(self._app, folders)
            self._check_imports(folders)
            self._logs.current_sink = copy.shell.current_sink
            self._undo.callback(self._rest)
        if copy.modules.hidden:
            self._scene.add(mocks.Mirror(copy.modules.hidden).installed)
        self._scene.add(lambda: names.following(copy.modules.hidden))
        return index._replace(unloaded=index.unloaded | copy.proofs.get(folders, index).unloaded)

    def invoke(self, message: rpc.StreamingMessage, log: LogSink) -> Reply:
        invocation_id = message.invocation_request.invocation_id
        with self._scene:
            self._logs.lower_root_level()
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
            self._prove_cold_start(copy, folders, imported)
        return copy if self._fresh is False or copy.suits(self._app.environment) else None

    def _prove_cold_start(self, shared: AppCopy, folders: Folders, imported: Modules) -> None:
        """Start a copy that no test has touched: Azure's start may fail where theirs did not."""
        # What can be imported only once in a process must be imported by the copy that stays.
        if not self._patches:
            with suppress(AppLoadError), self._scene, shared.modules.installed():
                shared.load(self._app, folders)
        proof, patches = AppCopy(self._app, private=True), Patches()
        try:
            with (
                self._scene,
                proof.modules.installed(),
                closing(proof),
                patches.installed(),
                patching_import(self._patches, self._app.folder, patches),
            ):
                index = proof.load(self._app, folders)
        except AppLoadError as error:
            try:
                index = self._start_elsewhere(folders)
            except AppLoadError:
                shared.indexes.pop(folders, None)
                raise error from error.__cause__
        else:
            index = self._start_elsewhere(folders) if index.unloaded else index
        shared.proofs[folders] = index
        # Tests imported the app at some time between these two. If they differ, no host suits it.
        last = self._scene.overlay.beneath
        first = self._collected_under(imported) or last
        for read in proof.reads:
            is_known = read.value_in(first) == read.value_in(last)
            shared.reads.setdefault(read, read.value_in(last) if is_known else _UNKNOWN)

    def _check_imports(self, folders: Folders) -> None:
        """Refuse an app that loaded only thanks to what the test engine has put on `sys.path`."""
        folder = self._app.folder
        if folder in _self_contained:
            return
        check_late_imports(self._app)
        if borrowed := borrowed_modules(folder):
            try:
                errors = list(self._start_elsewhere(folders).unloaded.values())
            except AppLoadError as error:
                errors = [error]
            for failure in errors:
                if any(f"No module named {name!r}" in str(failure) for name in borrowed):
                    raise failure
        _self_contained.add(folder)

    def _rest(self) -> None:
        if self._copy.hosts == 1 and self._copy.shell.has_lifespan:
            with self._scene:
                self._copy.shell.rest()

    def _release(self) -> None:
        self._copy.hosts -= 1
        if self._copy.modules.private:
            self._copy.close()
