"""The host's side of a worker's start: initialise, index, and load each function."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from fxhost import _rpc as rpc
from fxhost._app.app import App
from fxhost._app.declarations import Dropped, FunctionFolder, checked
from fxhost._app.functions import Binding, Function, Retry
from fxhost._errors import AppLoadError
from fxhost._guard import is_refusal
from fxhost._worker.channel import FIND_MODULE, PLACE, Finding, Reply, findings_in

__tracebackhide__ = True

Folders = tuple[FunctionFolder | Dropped, ...]


class Ask(Protocol):
    def __call__(self, *messages: rpc.StreamingMessage) -> list[Reply]: ...


class Index(NamedTuple):
    """What a started worker offers."""

    functions: tuple[Function | Dropped, ...]
    unloaded: dict[str, AppLoadError]
    """The `function.json` functions whose Python failed to load. They keep their routes."""
    streams: bool
    findings: Sequence[Finding]


def handshake(ask: Ask, app: App, folders: Folders) -> Index:
    """Start a worker on an app, or raise `AppLoadError`. A decorator app has no `folders`."""
    results = []

    def failure(what: str, reply: Reply) -> AppLoadError | None:
        kind = reply.message.WhichOneof("content")
        if kind:
            results.append(getattr(reply.message, kind).result)
        if reply.error is None:
            return None
        account = app.settings.redact(results.pop().result if kind else str(reply.error))
        verdict = "did not load" if is_refusal(reply.error) else "would not load in Azure"
        error = AppLoadError(f"{what} {verdict}.\n{account}")
        error.__cause__ = reply.error
        return error

    def request(**content: object) -> rpc.StreamingMessage:
        (reply,) = ask(rpc.StreamingMessage(**content))  # type: ignore[arg-type]
        if error := failure(f"The app in {app.folder}", reply):
            raise error
        return reply.message

    directory = {"function_app_directory": str(app.folder)}
    started = request(worker_init_request={"host_version": "4", **directory})
    indexed = request(functions_metadata_request=directory).function_metadata_response

    loads = list(indexed.function_metadata_results)
    functions = [checked(_decorated(metadata)) for metadata in loads]
    functions += [entry if isinstance(entry, Dropped) else entry.function for entry in folders]
    loads += [_metadata(entry) for entry in folders if isinstance(entry, FunctionFolder)]
    unloaded = {}
    for metadata, reply in zip(loads, ask(*map(_load_request, loads)), strict=True):
        if error := failure(f"The function {metadata.name!r}", reply):
            if not reply.message.HasField("function_load_response"):
                raise error  # The worker has gone, which is no fault of one function.
            unloaded[metadata.name] = error

    found = {finding: None for result in results for finding in findings_in(result)}
    streams = "HttpUri" in started.worker_init_response.capabilities
    return Index(tuple(functions), unloaded, streams, list(found))


def check_imports(ask: Ask, places: Mapping[str, str]) -> None:
    """Raise `AppLoadError` unless a started worker finds each module, which that place imports."""
    for name, place in places.items():
        (reply,) = ask(_load_request(rpc.RpcFunctionMetadata(function_id=FIND_MODULE, name=name)))
        if reply.error is not None:
            raise AppLoadError(
                f"{place}: Azure could not import {name!r}, which is not in the app's own folder "
                f"({reply.error}). Move it into that folder, or install it as a package."
            )


def _load_request(metadata: rpc.RpcFunctionMetadata) -> rpc.StreamingMessage:
    load = rpc.FunctionLoadRequest(function_id=metadata.function_id, metadata=metadata)
    return rpc.StreamingMessage(function_load_request=load)


def _decorated(metadata: rpc.RpcFunctionMetadata) -> Function:
    bindings = tuple(Binding.declared(json.loads(raw)) for raw in metadata.raw_bindings)
    file, line = json.loads(metadata.properties[PLACE])
    retry = _retry(metadata.retry_options) if metadata.HasField("retry_options") else None
    return Function(metadata.name, bindings, metadata.function_id, file, line, retry)


def _retry(options: rpc.RpcRetryOptions) -> Retry:
    if options.retry_strategy == options.fixed_delay:
        delay = options.delay_interval.ToTimedelta()
        return Retry("fixedDelay", options.max_retry_count, delay, delay)
    bounds = options.minimum_interval.ToTimedelta(), options.maximum_interval.ToTimedelta()
    return Retry("exponentialBackoff", options.max_retry_count, *bounds)


def _metadata(folder: FunctionFolder) -> rpc.RpcFunctionMetadata:
    function = folder.function
    metadata = rpc.RpcFunctionMetadata(
        name=function.name,
        function_id=function.id,
        directory=os.path.dirname(function.file),
        script_file=str(folder.script),
        entry_point=folder.entry_point,
    )
    for binding in function.bindings:
        info = metadata.bindings[binding.name]
        info.type = binding.type
        info.direction = rpc.BindingInfo.Direction.Value(binding.direction)
        info.data_type = rpc.BindingInfo.DataType.Value(binding.data_type or "undefined")
    return metadata
