"""The web server's part in HTTP streaming, played over the uplink in place of a port."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from fxhost._errors import BindingError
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
    except ExceptionGroup as group:  # Older Starlettes wrap what a response's iterator raises.
        only, *others = group.exceptions
        raise (group if others else only) from only.__cause__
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
        self._is_drained = False

    async def receive(self) -> Message:
        # In Azure these two race for each chunk. Here the outcome is always the same.
        caller = sys._getframe(1).f_code.co_name
        if caller.endswith("listen_for_disconnect"):
            self._is_drained = True
            await asyncio.Future()
        if caller == "stream" and self._is_drained:
            raise BindingError(
                "A StreamingResponse discards what is left of the request's body, so in Azure its "
                "iterator loses chunks or hangs. Read the body before returning the response."
            )
        # `Request.is_disconnected` cancels its call, which must not cost the body a chunk.
        self._next = self._next or asyncio.ensure_future(
            uplink.acall("http.receive", self._invocation_id)
        )
        chunk = await asyncio.shield(self._next)
        self._next = asyncio.Future() if chunk is None else None
        return {"type": "http.request", "body": chunk or b"", "more_body": chunk is not None}
