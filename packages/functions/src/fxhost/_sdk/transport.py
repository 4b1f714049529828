"""The worker's side: azure-core's transports, with a session that leads to the uplink.

The real transport still runs and builds its own response, so all above it is the SDK's own work.
"""

import copy
import io
import sys
from collections.abc import AsyncIterable, Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from weakref import WeakKeyDictionary

from fxhost._app.connections import UNSET, Target, connection_string, locate
from fxhost._guard import NOWHERE, BlockedConnectionError
from fxhost._guard.scope import permits
from fxhost._intercept import Hook
from fxhost._sdk import settlement
from fxhost._sdk.wire import METADATA, Reply, Request
from fxhost._worker import uplink

__tracebackhide__ = True

written_at_import: WeakKeyDictionary[ModuleType, list[Request]] = WeakKeyDictionary()
"""What each module did to storage as it was imported, which later hosts of it do again."""


def send(original: Callable[..., Any], transport: Any, request: Any, **options: Any) -> Any:
    with _rerouted(transport, request, _Session) as chosen:
        return original(chosen, request, **options)


async def send_async(
    original: Callable[..., Any], transport: Any, request: Any, **options: Any
) -> Any:
    with _rerouted(transport, request, _AsyncSession) as chosen:
        return await original(chosen, request, **options)


def authorize(original: Callable[..., Any], policy: Any, request: Any) -> None:
    if _needs_token(request.http_request):
        original(policy, request)


async def authorize_async(original: Callable[..., Any], policy: Any, request: Any) -> None:
    if _needs_token(request.http_request):
        await original(policy, request)


def blob_service(original: Callable[..., Any], connection: str) -> Any:
    """Give an SDK-type binding its client also when no setting describes the account."""
    if not connection.startswith(UNSET):
        return original(connection)
    from azure.storage.blob import BlobServiceClient

    account = connection.removeprefix(UNSET)
    return BlobServiceClient.from_connection_string(connection_string(account))


HOOKS: dict[str, dict[str, Hook]] = {
    "azure.core.pipeline.transport._requests_basic": {"RequestsTransport.send": send},
    "azure.core.pipeline.transport._aiohttp": {"AioHttpTransport.send": send_async},
    "azure.core.pipeline.policies": {
        "BearerTokenCredentialPolicy.on_request": authorize,
        "AsyncBearerTokenCredentialPolicy.on_request": authorize_async,
    },
    "azurefunctions.extensions.bindings.blob.blobSdkType": {"service_client_factory": blob_service},
    "azurefunctions.extensions.bindings.servicebus": {
        "ServiceBusMessageActions.__init__": settlement.connect
    },
}


def _needs_token(request: Any) -> bool:
    if request.url.startswith("/"):  # It is part of a batch.
        return not _host_is_running()
    is_blocked = _is_storage(request) and not permits(urlsplit(request.url).hostname or "")
    return not (is_blocked or _claimed(request.url))


def _is_storage(request: Any) -> bool:
    agent = request.headers.get("User-Agent", "")
    return "azsdk-python-storage" in agent or "azsdk-python-data-tables" in agent


def _host_is_running() -> bool:
    try:
        return bool(uplink.services["storage.claims"])
    except KeyError:
        return False


def _claimed(url: str) -> Target | None:
    target = locate(url)
    if not target or target.host.endswith(NOWHERE):
        return target
    return target if _host_is_running() and uplink.call("storage.claims", target) else None


@contextmanager
def _rerouted(transport: Any, request: Any, session: Callable[[Target], object]) -> Iterator[Any]:
    """Give a transport that leads to the host, if the request is for one of its accounts."""
    # One that was closed is left to say so, as it would in Azure.
    is_closed = getattr(transport, "_has_been_opened", False) and not transport.session
    if not is_closed and (target := _claimed(request.url)):
        transport = copy.copy(transport)
        transport.session = session(target)
    try:
        yield transport
    except BlockedConnectionError as error:
        if _is_storage(request):
            error.add_note(
                "To reach the embedded stores, a storage client needs a URL of Azure's own form, "
                "such as https://myaccount.blob.core.windows.net."
            )
        raise


class _Session:
    """Stands for a session of requests."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def request(self, method: str, url: str, headers: Any, data: Any, **_: object) -> Any:
        import requests
        import urllib3

        request = _request(self._target, method, url, headers, _read(data))
        reply: Reply = uplink.call("storage.answer", request)
        response = requests.Response()
        response.status_code, response.reason = reply.status, HTTPStatus(reply.status).phrase
        response.headers.update(reply.headers)
        response.raw = urllib3.HTTPResponse(
            io.BytesIO(reply.body),
            reply.headers,
            reply.status,
            preload_content=False,
            decode_content=False,
            request_method=method,
        )
        # In one piece: the SDK would only join the chunks again, which is two more copies.
        stream = response.raw.stream
        response.raw.stream = lambda _=None, decode_content=None: stream(None, decode_content)
        return response


class _AsyncSession:
    """Stands for a session of aiohttp."""

    auto_decompress = False

    def __init__(self, target: Target) -> None:
        self._target = target

    async def __aenter__(self) -> None:
        pass

    async def request(self, method: str, url: str, headers: Any, data: Any, **_: object) -> Any:
        from multidict import CIMultiDict

        if isinstance(data, AsyncIterable):
            data = [chunk async for chunk in data]
        request = _request(self._target, method, url, headers, _read(data))
        reply: Reply = await uplink.acall("storage.answer", request)
        body = io.BytesIO(reply.body)

        async def read_all() -> bytes:
            return reply.body

        async def read_next(_: int) -> bytes:
            return body.read()

        return SimpleNamespace(
            status=reply.status,
            reason=HTTPStatus(reply.status).phrase,
            headers=CIMultiDict(reply.headers),
            read=read_all,
            content=SimpleNamespace(read=read_next),
            close=lambda: None,
        )


def _read(data: Any) -> bytes:
    if hasattr(data, "read"):
        data = iter(lambda file=data: file.read(1 << 22) or None, None)  # type: ignore[misc]
    if isinstance(data, str):
        return data.encode()
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    return b"".join(map(_read, data or ()))


def _request(
    target: Target, method: str, url: str, sent: Mapping[str, str], body: bytes
) -> Request:
    headers, metadata = {}, {}
    for name, value in sent.items():
        if name.lower().startswith(METADATA):
            metadata[name[len(METADATA) :]] = value
        elif value is not None:
            headers[name.lower()] = value
    query = dict(parse_qsl(urlsplit(url).query, keep_blank_values=True))
    request = Request(method, target, query, headers, metadata, body)
    if method not in ("GET", "HEAD") and (module := _importing()):
        request = request._replace(importer=module.__name__)
        written_at_import.setdefault(module, []).append(request)
    return request


def _importing() -> ModuleType | None:
    """Return the module whose top level this thread is running."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    name = frame.f_globals.get("__name__", "") if frame else ""
    return None if name == "__main__" else sys.modules.get(name)
