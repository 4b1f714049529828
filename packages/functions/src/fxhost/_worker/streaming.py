"""The web server's part in HTTP streaming, played over the uplink in place of a port."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from fxhost._worker import uplink

__tracebackhide__ = True

Message = dict[str, Any]


async def serve_request(web_app: Callable[..., Awaitable[None]], invocation_id: str) -> None:
    """Run the ASGI app on the request of one invocation, until it ends or the client leaves."""
    body = _RequestBody(invocation_id)

    async def send(message: Message) -> None:
        await uplink.acall("http.send", invocation_id, message)

    task = asyncio.current_task()
    assert task
    scope = await uplink.acall("http.scope", invocation_id)
    client_gone = asyncio.ensure_future(uplink.acall("http.disconnect", invocation_id))
    client_gone.add_done_callback(lambda _: task.cancel())
    try:
        with suppress(asyncio.CancelledError):
            await web_app(scope, body.receive, send)
    except Exception as error:
        # Starlette takes any `OSError` of the body for a lost client, but ours never raises one.
        if type(error).__name__ == "ClientDisconnect" and error.__context__:
            raise error.__context__ from None
        raise
    finally:
        client_gone.cancel()


class _RequestBody:
    def __init__(self, invocation_id: str) -> None:
        self._invocation_id = invocation_id
        self._next: asyncio.Future[bytes | None] | None = None

    async def receive(self) -> Message:
        # `Request.is_disconnected` cancels its call, which must not cost the body a chunk.
        self._next = self._next or asyncio.ensure_future(
            uplink.acall("http.receive", self._invocation_id)
        )
        chunk = await asyncio.shield(self._next)
        self._next = asyncio.Future() if chunk is None else None
        return {"type": "http.request", "body": chunk or b"", "more_body": chunk is not None}
