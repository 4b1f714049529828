"""Requests through `host.http`, and a host's start."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.testclient import TestClient

from benchmarks.harness import Row, race
from fxhost import FunctionHost

FUNCTION = """
@app.route("{name}/{{who}}")
{keyword} {name}(req: func.HttpRequest) -> func.HttpResponse:
    return func.HttpResponse(f"Hello, {{req.route_params['who']}}")
"""


def write_app(folder: Path, routes: int) -> Path:
    functions = [FUNCTION.format(keyword="def", name=f"plain{n}") for n in range(routes - 1)]
    functions.append(FUNCTION.format(keyword="async def", name="waits"))
    folder.mkdir()
    preamble = "import azure.functions as func\napp = func.FunctionApp()\n"
    (folder / "function_app.py").write_text(preamble + "".join(functions))
    (folder / "host.json").write_text('{"version": "2.0"}')
    return folder


def plain(request: Request) -> PlainTextResponse:
    return PlainTextResponse(f"Hello, {request.path_params['who']}")


async def waits(request: Request) -> PlainTextResponse:
    return plain(request)


def rows(folder: Path) -> Iterator[Row]:
    small = write_app(folder / "small", 10)
    peer = Starlette(routes=[Route("/api/plain8/{who}", plain), Route("/api/waits/{who}", waits)])
    # Entered as a context manager, TestClient keeps its loop, which is its fastest way.
    with FunctionHost(small) as host, TestClient(peer) as client:
        for kind, url in ("plain", "/api/plain8/Ada"), ("async", "/api/waits/Ada"):
            assert host.http.get(url).text == client.get(url).text
            ours, theirs = race(
                lambda url=url: host.http.get(url), lambda url=url: client.get(url), calls=300
            )
            yield Row(f"HTTP request, {kind} handler", ours, "Starlette's TestClient", theirs, 3)

    with FunctionHost(small) as few, FunctionHost(write_app(folder / "large", 1000)) as many:
        ours, theirs = race(
            lambda: many.http.get("/api/plain998/Ada"),
            lambda: few.http.get("/api/plain8/Ada"),
            calls=1000,
        )
        yield Row("HTTP request among 1,000 routes", ours, "among 10", theirs, 1 / 1.5)

    usual = write_app(folder / "usual", 20)
    for subject, fresh, target in ("", False, 2), (", imported anew", True, None):
        ours, theirs = race(
            lambda fresh=fresh: FunctionHost(usual, fresh=fresh).start().close(),
            lambda: subprocess.run([sys.executable, "-c", "pass"], check=True),
            calls=10,
        )
        yield Row(
            f"Start and close a 20-function host{subject}", ours, "`python -c pass`", theirs, target
        )
