"""`FunctionHost`, which is all that a test needs to know."""

import importlib
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import cached_property, partial
from logging import LogRecord
from types import EllipsisType, MappingProxyType, ModuleType
from typing import TYPE_CHECKING, Any, Literal, Self

import httpx2

from fxhost._access.clock import VirtualClock
from fxhost._access.places import Places
from fxhost._access.stores import Stores
from fxhost._app.app import App
from fxhost._app.connections import EMBEDDED
from fxhost._app.functions import Function
from fxhost._errors import AppLoadError, FxhostError
from fxhost._http.clients import Handler, in_thread, make_async_client, make_client
from fxhost._http.keys import Keys
from fxhost._invoke import direct
from fxhost._invoke.invocation import Invocation
from fxhost._startup import host as startup
from fxhost._startup.project import find_app
from fxhost._startup.services import Services
from fxhost_core.errors import suggest

if TYPE_CHECKING:
    from fxhost.durable import Durable

__tracebackhide__ = True

_WORKERS = ("memory", "process")


class FunctionHost(Stores):
    """Plays the Azure Functions host towards an app that runs on Microsoft's Python runtime.

    ```python
    with FunctionHost() as host:
        assert host.http.get("/api/hello").text == "Hello"
    ```

    Args:
        app: The app's folder, relative to the project root. By default `[app] path` of
            `testconfig.toml`, else the project's only app.
        settings: App settings, over all other sources. `None` unsets one.
        patches: Replacements by dotted name, in place before the app is imported.
        host_json: A mapping to merge over `host.json`.
        functions: Load only these.
        fresh: Import the app anew, in place of running the modules that tests import.
            `settings`, `patches`, `storage` and `allow_hosts` imply it.
        strict: Raise `AppLoadError` for a function that Azure would drop at start-up. If false,
            drop it and list it in `load_errors`.
        worker: Run the app in this process, or in a worker process over gRPC.
        storage: `"embedded"`, or a connection string for Azurite.
        allow_hosts: Hosts that may be connected to, or `"*"`. By default, only loopback.
        now: Where the virtual clock starts. By default, the real time.
    """

    def __init__(
        self,
        app: str | os.PathLike[str] | None = None,
        *,
        settings: Mapping[str, str | int | float | None] | None = None,
        patches: Mapping[str, object] | None = None,
        host_json: Mapping[str, object] | None = None,
        functions: Iterable[str] | None = None,
        fresh: bool | None = None,
        strict: bool = True,
        worker: Literal["memory", "process"] = "memory",
        storage: str = EMBEDDED,
        allow_hosts: str | Iterable[str] | None = None,
        now: datetime | None = None,
    ) -> None:
        if not isinstance(app, str | os.PathLike | None):
            raise TypeError(
                f"`app` is the app's folder, not a {type(app).__name__}. With one app in the "
                "project, leave it out: the host runs the modules that your tests import."
            )
        if worker not in _WORKERS:
            raise FxhostError(f"There is no worker {worker!r}. {suggest(worker, _WORKERS)}")
        # Each of these changes what the app is given, which it may keep for the next host.
        if fresh is None and (settings or patches or storage != EMBEDDED or allow_hosts):
            fresh = True
        self._options = startup.Options(patches or {}, functions, fresh, strict, worker)
        if patches:
            self._require_memory_worker("patches")
        self._now = now
        self._read_app = partial(
            find_app,
            app,
            settings=settings,
            host_json=host_json,
            allow_hosts=allow_hosts,
            storage=storage,
        )
        self._started: startup.Running | None = None
        self._prepared: tuple[App, Services] | None = None
        self._undo = ExitStack()
        self.keys = Keys.generate()
        """The access keys: `master`, `function` and `system`."""

    # Starting and closing.

    def start(self) -> Self:
        """Load the app, or raise `AppLoadError` and leave the process as it was."""
        if self._started:
            raise FxhostError("A FunctionHost starts only once. Make another, or call reset().")
        try:
            self._started = startup.start(*self._prepare(), self._options, self.keys, self._undo)
        except BaseException as error:
            self._prepared = None
            self.close()
            _conceal(error)
            raise
        return self

    def close(self) -> None:
        """Put back all that the host changed. Its invocations and stores can still be read."""
        self._undo.close()

    def reset(self) -> None:
        """Empty the stores, and forget invocations, patches and cookies, for the next test."""
        running = self._running
        running.patches.clear()
        running.lost_logs.clear()
        running.gateway.refusals.clear()
        for client in filter(None, map(vars(self).get, ("http", "async_http"))):
            client.cookies.clear()
        running.services.reset()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self.start()

    async def __aexit__(self, *_: object) -> None:
        self.close()

    # What the app has, and what it did.

    @property
    def functions(self) -> Mapping[str, Function]:
        return MappingProxyType(self._running.functions)

    @property
    def load_errors(self) -> Mapping[str, AppLoadError]:
        """With `strict=False`, why each function that Azure could not serve failed."""
        return MappingProxyType(self._running.load_errors)

    @property
    def invocations(self) -> Sequence[Invocation]:
        """Every invocation so far, in the order in which they began."""
        return list(self._services.pipeline.invocations)

    @property
    def lost_logs(self) -> Sequence[LogRecord]:
        """What the app logged outside any invocation, as from its own threads. Azure drops it."""
        return list(self._running.lost_logs)

    # Calling functions.

    @cached_property
    def http(self) -> httpx2.Client:
        """A client that sends a valid key, and raises a function's own exception."""
        return self.client()

    @cached_property
    def async_http(self) -> httpx2.AsyncClient:
        """The async twin of `http`."""
        return self.async_client()

    def client(
        self, *, key: str | EllipsisType | None = ..., raise_errors: bool = True, **options: Any
    ) -> httpx2.Client:
        """Return a new client. Other options are those of `httpx2.Client`.

        Args:
            key: The access key to send; `None` for none. By default, whichever a function needs.
            raise_errors: Raise a function's exception. If false, answer 500, as Azure does.
        """
        return make_client(self._handler(key, raise_errors), None if key is ... else key, options)

    def async_client(
        self, *, key: str | EllipsisType | None = ..., raise_errors: bool = True, **options: Any
    ) -> httpx2.AsyncClient:
        """The async twin of `client`."""
        handler = self._handler(key, raise_errors)
        return make_async_client(handler, None if key is ... else key, options)

    def invoke(
        self,
        name: str,
        payload: object = None,
        *,
        inputs: Mapping[str, object] | None = None,
        metadata: Mapping[str, object] | None = None,
        raise_errors: bool = True,
    ) -> Invocation:
        """Run one attempt of one function. Its outputs reach the stores.

        Args:
            payload: Text, bytes, JSON data or a value from `fxhost.events`. For a batch trigger,
                a list of those.
            inputs: What input bindings yield, by name.
            metadata: Trigger metadata to add or replace.
            raise_errors: Raise the function's exception. If false, leave it in `.error`.
        """
        function = self._function(name)
        if function.route is not None:
            raise FxhostError(
                f"{name!r} is an HTTP function. Request {function.route} with host.http."
            )
        pipeline = self._services.pipeline
        invocation = direct.invoke(pipeline, function, payload, inputs or {}, metadata or {})
        if invocation.error is not None and raise_errors:
            raise invocation.error
        return invocation

    async def ainvoke(
        self,
        name: str,
        payload: object = None,
        *,
        inputs: Mapping[str, object] | None = None,
        metadata: Mapping[str, object] | None = None,
        raise_errors: bool = True,
    ) -> Invocation:
        """The async twin of `invoke`."""
        call = partial(self.invoke, inputs=inputs, metadata=metadata, raise_errors=raise_errors)
        return await in_thread(partial(call, name, payload))

    def set_input(self, function: str, binding: str, value: object) -> None:
        """Say what an input binding yields from now on: text, bytes, JSON data or `None`."""
        direct.set_input(self._services.pipeline, self._function(function), binding, value)

    def drain(self, *, raise_errors: bool = True) -> list[Invocation]:
        """Run triggered functions until nothing is left, and return their invocations.

        Args:
            raise_errors: At the end, raise a failure that no later attempt recovered, or the
                reason that a message was poisoned. One that still awaits its retry is raised by
                the call that gives up on it, or else by `close()`.
        """
        return self._services.scheduler.drain(raise_errors=raise_errors)

    @property
    def clock(self) -> VirtualClock:
        return VirtualClock(self._services.scheduler)

    @property
    def durable(self) -> "Durable":
        """The app's orchestrations and entities."""
        from fxhost.durable import Durable

        if (hub := self._services.task_hub) is None:
            raise FxhostError("No function that this host loaded has a Durable Functions binding.")
        return Durable(hub)

    # Reaching into the app.

    def module(self, name: str) -> ModuleType:
        """Return one of the app's modules: the copy that this host runs."""
        self._require_memory_worker("module")
        with self._running.scene:
            return importlib.import_module(name)

    def patch(self, name: str, *arguments: Any, **options: Any) -> Any:
        """Start a `mock.patch` that ends with the host, and return the replacement."""
        self._require_memory_worker("patch")
        with self._running.scene:
            return self._running.patches.add(name, *arguments, **options)

    def __repr__(self) -> str:
        state = f"for {self._started.scene.app.folder}" if self._started else "not started"
        return f"<FunctionHost {state}>"

    @property
    def _running(self) -> startup.Running:
        if self._started is None:
            raise FxhostError("The host has not started. Use `with FunctionHost() as host:`.")
        return self._started

    @property
    def _services(self) -> Services:
        return self._prepare()[1]

    @property
    def _places(self) -> Places:
        return self._services.places

    def _prepare(self) -> tuple[App, Services]:
        """Read the app and make its stores, which a test may seed before the app is imported."""
        if self._prepared is None:
            try:
                app = self._read_app()
            except FxhostError as error:
                _conceal(error)
                raise
            services = Services(app, now=self._now, system_key=self.keys.system)
            self._undo.callback(services.storage.close)
            self._prepared = app, services
        return self._prepared

    def _handler(self, key: object, raise_errors: bool) -> Handler:
        handle = self._running.gateway.handle
        return partial(handle, raise_errors=raise_errors, supply_key=key is ...)

    def _function(self, name: str) -> Function:
        if not isinstance(name, str):
            raise TypeError(f"Give the function's name as text, not a {type(name).__name__}.")
        running = self._running
        if name in running.functions:
            return running.functions[name]
        if name in running.load_errors:
            raise running.load_errors[name]
        folder = running.scene.app.folder
        raise FxhostError(f"{folder} has no function {name!r}. {suggest(name, running.functions)}")

    def _require_memory_worker(self, feature: str) -> None:
        if self._options.worker != "memory":
            raise FxhostError(
                f'`{feature}` cannot reach into a worker process. Use worker="memory", or pass '
                "`settings` that make the app choose its own stand-in."
            )


def _conceal(error: BaseException) -> None:
    """Drop our frames from an error of ours. pytest would print their arguments: the settings."""
    if isinstance(error, FxhostError):
        error.with_traceback(None)
