"""The stand-ins inside the 1.x SDK, in the process that runs the app."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from fxhost._durable.shims import ADDRESS, HTTP, WAIT
from fxhost._intercept import Hook
from fxhost._worker import uplink

__tracebackhide__ = True


async def _send(method: str, original: Hook, url: str, *arguments: Any, **options: Any) -> Any:
    if not url.startswith(ADDRESS):
        return await original(url, *arguments, **options)
    # The data is JSON text already, and aiohttp would encode it again.
    data = arguments[0] if method == "POST" and arguments else None
    body = b"" if data is None else json.dumps(data).encode()
    status, content = await uplink.acall(HTTP, method, url.removeprefix(ADDRESS), body)
    answer = json.loads(content or "null")
    return [status, "" if answer is None and method == "GET" else answer]


async def _wait(
    original: Hook,
    client: Any,
    request: object,
    instance_id: str,
    timeout_in_milliseconds: int = 10000,
    retry_interval_in_milliseconds: int = 1000,
) -> Any:
    """The SDK polls, and sleeps in real time. Have the host wait instead, and then look once."""
    timeout, interval = timeout_in_milliseconds, retry_interval_in_milliseconds
    if client._orchestration_bindings.rpc_base_url == ADDRESS and interval <= timeout:
        await uplink.acall(WAIT, instance_id, timeout / 1000)
        timeout = interval = 0
    return await original(client, request, instance_id, timeout, interval)


@lru_cache(maxsize=4096)
def _parse_once(parse: Callable[[str], object], timestamp: str) -> object:
    """Parsing the same timestamps anew is most of what a replay would cost."""
    return parse(timestamp)


CLIENT_HOOKS: dict[str, Hook] = {
    "post_async_request": partial(_send, "POST"),
    "get_async_request": partial(_send, "GET"),
    "delete_async_request": partial(_send, "DELETE"),
    "DurableOrchestrationClient.wait_for_completion_or_create_check_status_response": _wait,
}
HISTORY_HOOKS: dict[str, Hook] = {"dt_parse": _parse_once}
