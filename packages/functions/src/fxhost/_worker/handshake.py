"""The host's side of a worker's start: initialise, index, and load each function."""

import json
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fxhost import _rpc as rpc
from fxhost._app.app import App
from fxhost._app.declarations import Dropped, FunctionFolder, checked
from fxhost._app.functions import Binding, Function, Retry
from fxhost._errors import AppLoadError
from fxhost._worker.channel import PLACE, Finding, Reply

__tracebackhide__ = True

Ask = Callable[[rpc.StreamingMessage], Reply]
Folders = tuple[FunctionFolder | Dropped, ...]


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

    def request(what: str, **content: object) -> rpc.StreamingMessage:
        reply, error = ask(rpc.StreamingMessage(**content))  # type: ignore[arg-type]
        kind = reply.WhichOneof("content")
        result = getattr(reply, kind).result if kind else rpc.StatusResult(result=str(error))
        if error is not None:
            account = app.settings.redact(result.result)
            raise AppLoadError(f"{what} would not load in Azure.\n{account}") from error
        results.append(result)
        return reply

    the_app, directory = f"The app in {app.folder}", {"function_app_directory": str(app.folder)}
    started = request(the_app, worker_init_request={"host_version": "4", **directory})
    indexed = request(the_app, functions_metadata_request=directory).function_metadata_response

    loads = list(indexed.function_metadata_results)
    functions = [checked(_decorated(metadata)) for metadata in loads]
    functions += [entry if isinstance(entry, Dropped) else entry.function for entry in folders]
    loads += [_metadata(entry) for entry in folders if isinstance(entry, FunctionFolder)]
    unloaded = {}
    for metadata in loads:
        load = rpc.FunctionLoadRequest(function_id=metadata.function_id, metadata=metadata)
        try:
            request(f"The function {metadata.name!r}", function_load_request=load)
        except AppLoadError as error:
            unloaded[metadata.name] = error

    found = {log.properties: None for result in results for log in result.logs}
    streams = "HttpUri" in started.worker_init_response.capabilities
    return Index(tuple(functions), unloaded, streams, [Finding(*json.loads(f)) for f in found])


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
