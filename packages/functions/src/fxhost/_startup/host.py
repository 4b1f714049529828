"""A host's start, step by step. Each step leaves its undoing on one stack."""

import atexit
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from logging import LogRecord
from typing import TYPE_CHECKING, NamedTuple

from fxhost import _journal
from fxhost import _rpc as rpc
from fxhost._app.app import App
from fxhost._app.catalog import FunctionFilter, build_catalog
from fxhost._app.declarations import Dropped, read_function_folders
from fxhost._app.functions import Function
from fxhost._errors import AppLoadError, AppWarning, warn
from fxhost._http.exchange import Exchanges
from fxhost._http.gateway import Gateway
from fxhost._http.keys import Keys
from fxhost._http.routes import RouteCheck
from fxhost._isolation.mocks import StrayMocks
from fxhost._isolation.patches import Patches
from fxhost._isolation.stage import Scene
from fxhost._startup.services import Services
from fxhost._startup.shims import linked_scene
from fxhost._worker.channel import Channel, LogSink, Reply, failed, findings_in
from fxhost._worker.handshake import Index
from fxhost._worker.install import runtime_folder

if TYPE_CHECKING:
    from fxhost._worker.memory import MemoryWorker
    from fxhost._worker.process import ProcessWorker

__tracebackhide__ = True


class Options(NamedTuple):
    """The options of `FunctionHost` that are not part of the app's configuration."""

    patches: Mapping[str, object]
    functions: Iterable[str] | None
    fresh: bool | None
    strict: bool
    worker: str


class Running(NamedTuple):
    """The parts of a host that has started."""

    scene: Scene
    patches: Patches
    """Those of `host.patch`."""
    services: Services
    gateway: Gateway
    functions: dict[str, Function]
    load_errors: dict[str, AppLoadError]
    lost_logs: list[LogRecord]


def start(app: App, services: Services, options: Options, keys: Keys, undo: ExitStack) -> Running:
    runtime_folder()  # Any download happens in the user's own environment, not in the app's.
    allowed = FunctionFilter(app, options.functions)
    folders = () if app.script.is_file() else read_function_folders(allowed.function_files())
    scene = linked_scene(app, services.uplink)
    scene.open()
    undo.callback(scene.close)

    lost_logs: list[LogRecord] = []
    worker = _make_worker(scene, services, options, lost_logs.append)
    undo.callback(worker.close)
    index = worker.start(folders)
    functions, load_errors = _admit(app, index, allowed, services, strict=options.strict)
    exchanges = Exchanges(services.scheduler.failures.final) if index.streams else None
    if exchanges:
        services.uplink |= exchanges.services()
    parts = services.pipeline, keys, services.webhooks, exchanges
    gateway = Gateway(app, functions, load_errors, *parts)
    for finding in (*index.findings, *gateway.routes.findings):
        warn(*finding)
    mocks = StrayMocks(app.folder, in_other_process=options.worker == "process")
    mocks.check_names()

    unloaded = {functions[name].id: load_errors[name] for name in functions.keys() & load_errors}
    services.send = partial(gateway.handle, raise_errors=False, supply_key=False)
    services.start(functions, _CheckedWorker(worker, unloaded, mocks))
    undo.callback(services.close)
    # A host that is never closed has at least this chance to tell of a failure.
    undo.callback(atexit.unregister, atexit.register(services.scheduler.failures.close))
    undo.callback(gateway.close)

    entry = _journal.Entry(services.pipeline.invocations, gateway.refusals, lost_logs)
    _journal.open_hosts.append(entry)
    undo.callback(_journal.retire, entry)
    patches = Patches()
    scene.add(patches.installed)
    return Running(scene, patches, services, gateway, functions, load_errors, lost_logs)


def _make_worker(
    scene: Scene, services: Services, options: Options, lost: LogSink
) -> "MemoryWorker | ProcessWorker":
    """Import only the one that is needed: gRPC and the Azure SDK each take a while."""
    if options.worker == "process":
        from fxhost._worker.process import ProcessWorker

        return ProcessWorker(scene.app, services.uplink, lost)
    _refuse_mocked_sdk()
    from fxhost._worker.memory import MemoryWorker

    return MemoryWorker(scene, lost, fresh=options.fresh, patches=options.patches)


def _admit(
    app: App, index: Index, allowed: FunctionFilter, services: Services, *, strict: bool
) -> tuple[dict[str, Function], dict[str, AppLoadError]]:
    """Return the functions that Azure would serve, and the errors of those it could not."""
    allowed.check_names(function.name for function in index.functions)
    if not index.functions:
        raise AppLoadError(_no_functions(app))
    declared = [function for function in index.functions if function.name in allowed]
    catalog = build_catalog(app, declared, [RouteCheck(app.route_prefix), services.check])
    errors = {entry.name: _load_error(app, entry) for entry in catalog.dropped} | index.unloaded
    if errors and strict:
        cause = next(filter(None, (error.__cause__ for error in errors.values())), None)
        raise AppLoadError("\n\n".join(map(str, errors.values()))) from cause
    return catalog.functions, errors


def _load_error(app: App, dropped: Dropped) -> AppLoadError:
    reason = app.settings.redact(str(dropped.error))
    return AppLoadError(
        f"{dropped.place}: Azure would drop the function {dropped.name!r}. {reason}"
    )


def _no_functions(app: App) -> str:
    if app.script.is_file():
        return (
            f"{app.script}:1: The app has no functions. Decorate one with @app.route or another "
            "trigger, or pass a blueprint to app.register_functions."
        )
    return (
        f"{app.folder} has no functions: it holds neither {app.script.name} nor a folder with a "
        "function.json. If the app's file has another name, set PYTHON_SCRIPT_FILE_NAME."
    )


def _refuse_mocked_sdk() -> None:
    for name in ("azure", "azure.functions"):
        if name in sys.modules and not hasattr(sys.modules[name], "__path__"):
            raise AppLoadError(
                f"A test has put a stand-in in sys.modules[{name!r}], and a host needs the real "
                "package. Remove that line, or undo it when the test ends."
            )


class _CheckedWorker:
    """A started worker, which warns of what goes wrong in silence around an invocation."""

    def __init__(
        self, worker: Channel, unloaded: Mapping[str, AppLoadError], mocks: StrayMocks
    ) -> None:
        """`unloaded` has the functions that failed to load, by id. Each call to one fails."""
        self._worker, self._unloaded, self._mocks = worker, unloaded, mocks

    def invoke(self, message: rpc.StreamingMessage, log: LogSink) -> Reply:
        if self._unloaded and (error := self._unloaded.get(message.invocation_request.function_id)):
            return failed(error)
        try:
            self._mocks.check()
            reply = self._worker.invoke(message, log)
            for finding in findings_in(reply.message.invocation_response.result):
                warn(*finding)
        except AppWarning as warning:  # A filter has made it an error.
            return failed(warning)
        return reply

    def close(self) -> None:
        self._worker.close()
