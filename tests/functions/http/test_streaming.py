import time
from itertools import islice

import httpx2
import pytest

from fxhost import AppLoadError, FunctionHost, FxhostError, RemoteError
from tests.functions.conftest import write_app

APP = """
    import asyncio, itertools
    from azurefunctions.extensions.http.fastapi import Request, StreamingResponse

    class TwoWayResponse(StreamingResponse):
        async def __call__(self, scope, receive, send):
            await self.stream_response(send)

    @app.route()
    async def shout(req: Request) -> StreamingResponse:
        return TwoWayResponse(chunk.upper() async for chunk in req.stream())

    @app.route()
    async def echo(req: Request) -> StreamingResponse:
        return StreamingResponse(chunk.upper() async for chunk in req.stream())

    @app.route()
    def count(req: Request) -> StreamingResponse:
        logging.info("counting")
        return StreamingResponse(f"{n}," for n in itertools.count())

    @app.route()
    async def stall(req: Request) -> StreamingResponse:
        async def events():
            yield "first"
            await asyncio.Event().wait()
        return StreamingResponse(events())

    @app.route()
    async def snap(req: Request) -> StreamingResponse:
        async def events():
            yield "first"
            raise OSError("snapped")
        return StreamingResponse(events())

    @app.route()
    def spent(req: Request) -> str:
        return next(iter([]))

    @app.route("data/{n:int}")
    @app.queue_output("out", "seen", "AzureWebJobsStorage")
    async def data(req: Request, out: func.Out[str]) -> dict:
        out.set(req.path_params["n"])
        return {"n": req.path_params["n"]} if req.path_params["n"] != "0" else None
"""
PLAIN = "@app.route()\ndef plain(req: func.HttpRequest): return 'plain'"


@pytest.fixture(scope="module", params=["memory", "process"])
def host(request, tmp_path_factory):
    with FunctionHost(write_app(tmp_path_factory.mktemp("app"), APP), worker=request.param) as host:
        yield host


def test_each_chunk_is_answered_before_the_next_is_sent(host):
    heard = []

    def words():
        yield b"ping"
        while not heard:
            time.sleep(0.001)
        yield b"pong"

    with host.http.stream("POST", "/api/shout", content=words()) as response:
        for chunk in response.iter_bytes():
            heard.append(chunk)
    assert heard == [b"PING", b"PONG"]


async def test_the_async_client_streams_both_ways(host):
    async def words():
        yield b"ping"
        yield b"pong"

    async with host.async_http.stream("POST", "/api/shout", content=words()) as response:
        assert [chunk async for chunk in response.aiter_bytes()] == [b"PING", b"PONG"]


@pytest.mark.parametrize(("name", "first"), [("count", b"0,"), ("stall", b"first")])
def test_leaving_an_endless_response_ends_its_invocation(host, name, first):
    with host.http.stream("GET", f"/api/{name}") as response:
        assert next(response.iter_bytes()) == first
    run = host.invocations[-1]
    assert (run.succeeded, run.duration > 0) == (True, True)
    assert [record.message for record in run.logs] == ["counting"] * (name == "count")


def test_a_failure_part_way_is_raised_or_breaks_the_response(host):
    with pytest.raises((OSError, RemoteError), match="snapped"):
        host.http.get("/api/snap")
    with pytest.raises(httpx2.RemoteProtocolError):
        host.client(raise_errors=False).get("/api/snap")


@pytest.mark.parametrize("chunks", [0, 1])
def test_a_failure_after_the_test_stopped_reading_is_raised_by_the_host(host, chunks):
    with host.http.stream("GET", "/api/snap") as response:
        assert list(islice(response.iter_bytes(), chunks)) == [b"first"] * chunks
    with pytest.raises((OSError, RemoteError), match=r"(?s)snapped.*stopped reading"):
        host.reset()


def test_a_body_that_azure_would_lose_to_the_response_fails_the_request(host):
    with pytest.raises(FxhostError, match="Read the body before returning"):
        host.http.post("/api/echo", content=b"ping")


def test_an_exhausted_iterator_fails_the_request_and_does_not_hang_it(host):
    with pytest.raises((RuntimeError, RemoteError), match="StopIteration"):
        host.http.get("/api/spent")


def test_data_becomes_json_and_outputs_are_written(host):
    assert host.http.get("/api/data/7").json() == {"n": "7"}
    assert host.queue("seen").messages[-1].text == "7"
    with pytest.raises((ValueError, RemoteError), match="Azure answers 500"):
        host.http.get("/api/data/0")


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_response_that_outlives_its_host_closes_quietly(start):
    host = start(APP)
    with host.http.stream("GET", "/api/stall") as response:
        chunks = response.iter_bytes()
        assert next(chunks) == b"first"
        host.close()
        chunks.close()
    assert response.is_closed


def test_streaming_is_on_for_the_app_that_imports_it_and_for_no_other(start):
    assert start(APP).http.get("/api/data/1").json() == {"n": "1"}
    assert start(PLAIN).http.get("/api/plain").text == "plain"
    with pytest.raises(AppLoadError, match="HttpRequest"):
        start("import azurefunctions.extensions.http.fastapi\n" + PLAIN)
