"""A private copy of Microsoft's runtime. Every use of its private names is in this module.

The runtime keeps its functions in module globals, under ids that depend on their names alone, so
two apps cannot share it. `tests/functions/test_runtime_contract.py` pins what is relied on here.
"""

import asyncio
import importlib
import logging
import sys
import traceback
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from azure.functions import FunctionRegister

from fxhost import _rpc as rpc
from fxhost._worker.install import runtime_folder

__tracebackhide__ = True

DECORATORS = "azure_functions_runtime"
FOLDERS = "azure_functions_runtime_v1"
STREAMING = "azurefunctions.extensions.http"

_RESPONSES = {
    "worker_init_request": "worker_init_response",
    "functions_metadata_request": "function_metadata_response",
    "function_load_request": "function_load_response",
    "invocation_request": "invocation_response",
}

_caught: ContextVar[BaseException | None] = ContextVar("caught", default=None)


class Runtime:
    """The runtime for one copy of one app."""

    def __init__(
        self,
        package: str,
        run_plain: Callable[[Callable[[], Any]], Awaitable[Any]],
        *,
        streams: bool = False,
    ) -> None:
        """`run_plain` stands for the thread pool. `streams` forces HTTP streaming on."""
        self.apps: list[Any] = []
        """The decorator app, once it is imported."""
        self.web_app: Any = None
        """In streaming mode, the ASGI app that a web server would have served."""
        self._streams = streams
        self._modules = _private_copy(package)
        self._events = events = self._modules["handle_event"]
        self._thread = self._modules["bindings.context"]._invocation_id_local
        pool = SimpleNamespace(run_in_executor=lambda _, *call: run_plain(partial(*call)))
        events.get_current_loop = lambda: pool
        events.get_python_appsetting_state = str  # It copies the environment for a log line.
        self._modules["utils.tracing"].marshall_exception_trace = lambda _: ""  # We do that.
        if package == DECORATORS:
            events.index_function_app = partial(self._index, events.index_function_app)
            events.process_indexed_function = partial(_unlogged, events.process_indexed_function)
            events.initialize_http_server = partial(self._serve, events.initialize_http_server)

    async def answer(
        self, message: rpc.StreamingMessage
    ) -> tuple[rpc.StreamingMessage, BaseException | None]:
        """Return the reply to a message, and the exception behind it if it is a failure."""
        kind = message.WhichOneof("content")
        assert kind
        request = SimpleNamespace(request=message, properties=_PROPERTIES)
        try:
            response = await getattr(self._events, kind)(request)
            error = _caught.get()
        except BaseException as escaped:  # The runtime catches only `Exception`.
            response, error = {}, escaped
        if error is not None:
            _caught.set(None)
            if isinstance(error, ImportError) and "Cannot find module" in str(error):
                error = error.__context__ or error  # The runtime's copy adds all of `sys.path`.
        return rpc.StreamingMessage(**{_RESPONSES[kind]: response}), error

    def is_async(self, function_id: str) -> bool:
        info = self._events._functions.get_function(function_id)
        return info is None or bool(info.is_async)

    def is_streamed(self, function_id: str) -> bool:
        return bool(self.web_app and self._events._functions.get_function(function_id).is_http_func)

    def user_function(self, function_id: str) -> Callable[..., Any]:
        function: Callable[..., Any] = self._events._functions.get_function(function_id).func
        return function

    def wrap_function(self, function_id: str, wrap: Callable[[Any, bool], Any]) -> None:
        """Replace a function by `wrap(function, wants_context)`, which always gets `context`."""
        functions = self._events._functions._functions
        info = functions[function_id]
        if "context" not in info.input_types:
            wrapped = wrap(info.func, info.requires_context)
            functions[function_id] = info._replace(func=wrapped, requires_context=True)

    def thread_invocation_id(self) -> str | None:
        """Return the invocation that this thread works for: `context.thread_local_storage`."""
        return getattr(self._thread, "invocation_id", None)

    def forget_request(self, invocation_id: str) -> None:
        """Drop a streamed request, which the runtime would keep for ever."""
        self._events.http_coordinator._context_references.pop(invocation_id, None)

    def _index(self, index: Callable[[str], object], script: str) -> object:
        # The runtime asks whether anything in the process has imported the streaming extension.
        with _set_aside(STREAMING):
            module = importlib.import_module(Path(script).stem)
            streams = self._streams or STREAMING in sys.modules
        registry = self._events.HttpV2Registry
        registry._http_v2_enabled_checked = True
        registry._http_v2_enabled = streams and registry._check_http_v2_enabled()

        # An app refuses a second `get_functions()`, and tests may call it before us or after.
        self.apps = [app for app in vars(module).values() if isinstance(app, FunctionRegister)]
        with _replaced(self.apps, "functions_bindings", None):
            return index(script)

    def _serve(self, start_server: Callable[[str], str], host: str) -> str:
        runtime = self

        class NoServer:
            def __init__(self, host: str, port: int, app: Any) -> None:
                runtime.web_app = app.get_app()

            async def serve(self) -> None:
                pass

        self._modules["http_v2"].get_unused_tcp_port = lambda: 0
        name = self._events.HttpV2Registry.ext_base().ModuleTrackerMeta.get_module()
        with _replaced([importlib.import_module(name)], "WebServer", NoServer):
            return start_server(host)


def _unlogged(
    process: Callable[..., object],
    protos: object,
    registry: object,
    functions: list[Any],
    *rest: str,
) -> object:
    """Leave no function for the runtime's next log line, which grows with their number squared."""
    processed = process(protos, registry, functions.copy(), *rest)
    functions.clear()
    return processed


def function_at_fault(error: BaseException) -> Callable[..., Any] | None:
    """Return the function whose signature the runtime was checking when it raised."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name in ("add_indexed_function", "add_function"):
            return frame.f_locals.get("func")
    return None


def declared_functions(holder: Any) -> list[Callable[..., Any]]:
    """Return the Python functions of an app or a blueprint."""
    return [builder._function.get_user_function() for builder in holder._function_builders]


def is_asgi(app: object) -> bool:
    return hasattr(app, "startup_task_done")


async def end_lifespan(app: Any) -> None:
    """Shut an ASGI app down, raise what that raises, and let the next request start it again.

    `AsgiFunctionApp` would do it only when it is collected, and on another loop.
    """
    try:
        if app.startup_task_done:
            app.startup_task_done = False
            lifespans = [task for task in asyncio.all_tasks() if _runs(task, app.middleware)]
            await app.middleware.notify_shutdown()
            for task in filter(asyncio.Task.done, lifespans):
                task.result()
    finally:
        app.middleware.__init__(app.middleware._app)


def _runs(task: Any, middleware: object) -> bool:
    frame = getattr(task.get_coro(), "cr_frame", None)
    return bool(frame and frame.f_locals.get("self") is middleware)


@contextmanager
def _set_aside(package: str) -> Iterator[None]:
    """Take a package out of `sys.modules`, and put it back if it was there."""
    earlier = {}
    if package in sys.modules:
        names = [name for name in list(sys.modules) if f"{name}.".startswith(f"{package}.")]
        earlier = {name: sys.modules.pop(name) for name in names}
    try:
        yield
    finally:
        sys.modules.update(earlier)


@contextmanager
def _replaced(owners: Sequence[object], name: str, value: object) -> Iterator[None]:
    earlier = [getattr(owner, name) for owner in owners]
    for owner in owners:
        setattr(owner, name, value)
    try:
        yield
    finally:
        for owner, original in zip(owners, earlier, strict=True):
            setattr(owner, name, original)


def _catching_exception(**fields: Any) -> rpc.RpcException:
    # The runtime builds this message inside its `except` block.
    _caught.set(sys.exception())
    return rpc.RpcException(**fields)


_PROPERTIES = {
    "host": "127.0.0.1",
    "protos": SimpleNamespace(
        **{name: getattr(rpc, name) for name in rpc.__all__} | {"RpcException": _catching_exception}
    ),
}

_SILENCE = logging.Logger("azure.functions", logging.CRITICAL + 1)


class _CopyLoader:
    """Finds and runs the runtime's modules from code that is read only once."""

    def __init__(self, package: str) -> None:
        self.package = package
        self.modules: dict[str, Any] = {}

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name.partition(".")[0] != self.package:
            return None
        file = _code(name).co_filename
        children: list[str] | None = [] if file.endswith("__init__.py") else None
        return spec_from_file_location(name, file, loader=self, submodule_search_locations=children)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.removeprefix(f"{self.package}.")
        self.modules[name] = module
        if name == "bindings.retrycontext":  # It has no state, and takes longest to run.
            vars(module).update(_definitions(module.__name__))
        else:
            exec(_code(module.__name__), vars(module))
        if name == "logging":  # Its chatter belongs in neither the app's logs nor the test's.
            vars(module)["logger"] = _SILENCE


@cache
def _code(name: str) -> CodeType:
    path = runtime_folder().joinpath(*name.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if path.is_dir() and not file.exists():  # A namespace package.
        return compile("", file, "exec")
    code = SourceFileLoader(name, str(file)).get_code(name)
    assert code
    return code


@cache
def _definitions(name: str) -> dict[str, object]:
    exec(_code(name), namespace := vars(sys.modules[name]))
    return dict(namespace)


def _private_copy(package: str) -> dict[str, Any]:
    loader = _CopyLoader(package)
    with _set_aside(package):
        sys.meta_path.insert(0, loader)
        try:
            importlib.import_module(package)
        finally:
            sys.meta_path.remove(loader)
            for module in loader.modules.values():
                sys.modules.pop(module.__name__, None)
    return loader.modules
