"""httpx clients whose transport is the gateway."""

import logging
import re
from collections.abc import AsyncIterator, Callable, Iterator
from email.message import Message
from functools import partial
from http.cookiejar import Cookie, CookieJar
from types import SimpleNamespace
from typing import Any, TypeVar

import httpx2

from fxhost._errors import FxhostError

__tracebackhide__ = True

T = TypeVar("T")
Handler = Callable[[httpx2.Request], httpx2.Response]

BASE_URL = "http://localhost"

_IGNORED_IN_COOKIES = re.compile(r";\s*(?:domain=|secure)(?=;|$)", re.IGNORECASE)


def make_client(handle: Handler, key: str | None, options: dict[str, Any]) -> httpx2.Client:
    return _Client(transport=_Transport(handle), **_options(key, options))


def make_async_client(
    handle: Handler, key: str | None, options: dict[str, Any]
) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=_Transport(handle), **_options(key, options))


async def in_thread(work: Callable[[], T]) -> T:
    """Await blocking work, under asyncio or trio, however many others are waiting."""
    import anyio.to_thread

    alone = anyio.CapacityLimiter(1)
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=alone)


def _options(key: str | None, options: dict[str, Any]) -> dict[str, Any]:
    headers = httpx2.Headers(options.get("headers"))
    if key is not None:
        headers.setdefault("x-functions-key", key)
    jar = _BrowserJar()
    httpx2.Cookies(jar).update(options.get("cookies"))
    return {"base_url": BASE_URL, **options, "headers": headers, "cookies": jar}


class _BrowserJar(CookieJar):
    """Does as browsers do: ignores Azure's empty `domain=`, and takes localhost to be secure."""

    def make_cookies(self, response: Any, request: Any) -> list[Cookie]:
        headers = Message()
        for cookie in response.info().get_all("set-cookie", ()):
            headers["set-cookie"] = _IGNORED_IN_COOKIES.sub("", cookie)
        return list(super().make_cookies(SimpleNamespace(info=lambda: headers), request))  # type: ignore[arg-type]


class _Client(httpx2.Client):
    def build_request(self, method: str, url: httpx2.URL | str, **options: Any) -> httpx2.Request:
        # httpx would parse a relative URL twice, which is a tenth of the whole request.
        if isinstance(url, str) and url.startswith("/") and not url.startswith("//"):
            url = str(self.base_url).removesuffix("/") + url
        return super().build_request(method, url, **options)

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            return super().send(request, **options)
        except BaseException as error:
            # Spare the reader httpx's own frames, between the test's and the function's.
            entry = error.__traceback__
            while entry and entry.tb_frame.f_globals["__name__"].startswith(("fxhost.", "httpx2")):
                entry = entry.tb_next
            error.with_traceback(entry or error.__traceback__)
            raise


class _Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    def __init__(self, handle: Handler) -> None:
        self._handle = handle

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        _refuse_redirect_abroad(request)
        return self._handle(request)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        _refuse_redirect_abroad(request)
        if not isinstance(request.stream, httpx2.SyncByteStream):
            body = _BlockingStream(request.stream)
            request = httpx2.Request(
                request.method, request.url, headers=request.headers, stream=body
            )
        response = await in_thread(partial(self._handle, request))
        if not isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = _AwaitableStream(response.stream)
        return response


def _refuse_redirect_abroad(request: httpx2.Request) -> None:
    named = request.headers.get("host", "").partition(":")[0]
    # A redirect inherits the extensions of the request before it.
    own = request.extensions.setdefault("fxhost.hosts", (request.url.host, named))
    if request.url.host not in own:
        raise FxhostError(
            f"The app redirects to {request.url.host}, and this client reaches only the app. "
            "Leave follow_redirects off, and look at the response's Location header."
        )


class _BlockingStream(httpx2.SyncByteStream):
    """An async request body, for a thread to read while the client's loop produces it."""

    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        import anyio.from_thread
        import anyio.lowlevel

        self._chunks = aiter(stream)
        self._on_loop = partial(anyio.from_thread.run, token=anyio.lowlevel.current_token())

    def __iter__(self) -> Iterator[bytes]:
        async def next_chunk() -> bytes | None:
            return await anext(self._chunks, None)

        while (chunk := self._on_loop(next_chunk)) is not None:
            yield chunk


class _AwaitableStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.SyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        next_chunk = partial(next, iter(self._stream), None)
        while (chunk := await in_thread(next_chunk)) is not None:
            yield chunk

    async def aclose(self) -> None:
        await in_thread(self._stream.close)


def _is_not_ours(record: logging.LogRecord) -> bool:
    arguments = record.args if isinstance(record.args, tuple) else ()
    return not any(isinstance(url, httpx2.URL) and url.netloc == b"localhost" for url in arguments)


# A host lowers the root logger to INFO, which would put a line for each request into `caplog`.
logging.getLogger("httpx2").addFilter(_is_not_ours)
