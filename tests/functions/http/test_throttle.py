"""The limits that `host.json` sets on requests at once."""

import asyncio

import pytest

from fxhost import AppLoadError

APP = """
    import asyncio, threading
    entered, released, running = threading.Event(), threading.Event(), []

    @app.route("count")
    async def count(req):
        running.append(req)
        await asyncio.sleep(0.01)
        seen = len(running)
        running.remove(req)
        return str(seen)

    @app.route("hold")
    def hold(req):
        entered.set()
        released.wait(60)
        raise LookupError
"""


def limited(**limits):
    return {"extensions": {"http": limits}}


async def test_requests_beyond_the_concurrent_limit_wait_their_turn(start):
    host = start(APP, host_json=limited(maxConcurrentRequests=1))
    responses = await asyncio.gather(*(host.async_http.get("/api/count") for _ in range(5)))
    assert [response.text for response in responses] == ["1"] * 5


async def test_a_request_beyond_the_outstanding_limit_is_429_until_a_place_is_free(start):
    host = start(APP, host_json=limited(maxOutstandingRequests=1, maxConcurrentRequests=-1))
    app = host.module("function_app")
    held = asyncio.ensure_future(host.async_http.get("/api/hold"))
    await asyncio.to_thread(app.entered.wait, 60)
    assert host.http.get("/api/count").status_code == 429
    assert host.http.get("/admin/host/ping").status_code == 200
    app.released.set()
    with pytest.raises(LookupError):
        await held
    assert host.http.get("/api/count").status_code == 200


@pytest.mark.parametrize("limit", [0, -2, "many"])
def test_a_limit_that_is_no_count_is_named(start, limit):
    with pytest.raises(AppLoadError, match=r"maxConcurrentRequests.*from 1, or -1"):
        start(APP, host_json=limited(maxConcurrentRequests=limit))
