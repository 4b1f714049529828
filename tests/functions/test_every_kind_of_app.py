"""One suite over each kind of app, both workers, and default, custom and empty route prefixes."""

import asyncio
import json

import pytest

from fxhost import FunctionHost, RemoteError
from tests.functions.conftest import write_app

DECORATORS = """
    from shop import blueprint
    app.register_functions(blueprint)
"""
HANDLERS = """
    import json, logging, os, threading
    import azure.functions as func

    pair = threading.Barrier(2, timeout=20)

    def answer(action, method, query, header, body):
        logging.info("doing %s", action)
        if action == "fail":
            raise LookupError("no such thing")
        if action == "meet":
            pair.wait()
        seen = dict(action=action, method=method, query=query, header=header, body=body.decode())
        return json.dumps({**seen, "region": os.environ["REGION"], "cwd": os.getcwd()})

    def main(req: func.HttpRequest) -> func.HttpResponse:
        action, query = req.route_params["action"], req.params.get("q")
        text = answer(action, req.method, query, req.headers.get("x-h"), req.get_body())
        return func.HttpResponse(text, status_code=201, headers={"x-served": "yes"})
"""
BLUEPRINT = """
    import azure.functions as func
    import handlers
    blueprint = func.Blueprint()

    @blueprint.route("do/{action}")
    def do(req):
        return handlers.main(req)
"""
FUNCTION_JSON = {
    "bindings": [
        {"type": "httpTrigger", "direction": "in", "name": "req", "route": "do/{action}"},
        {"type": "http", "direction": "out", "name": "$return"},
    ]
}
STREAMING = """
    import asyncio
    from azurefunctions.extensions.http.fastapi import Request, Response
    from handlers import answer, pair

    @app.route("do/{action}")
    async def do(req: Request) -> Response:
        action = req.path_params["action"]
        if action == "meet":
            action = await asyncio.to_thread(lambda: pair.wait() * 0 or "met")
        query, header = req.query_params.get("q"), req.headers.get("x-h")
        text = answer(action, req.method, query, header, await req.body())
        return Response(text, 201, {"x-served": "yes"})
"""
ASGI = """
    import asyncio
    from fastapi import FastAPI, Request, Response
    from handlers import answer, pair
    api = FastAPI()

    @api.api_route("/{prefix:path}do/{action}", methods=["GET", "PUT"])
    async def do(action: str, req: Request):
        if action == "meet":
            action = await asyncio.to_thread(lambda: pair.wait() * 0 or "met")
        query, header = req.query_params.get("q"), req.headers.get("x-h")
        text = answer(action, req.method, query, header, await req.body())
        return Response(text, 201, {"x-served": "yes"})
"""
WSGI = """
    from flask import Flask, request
    from handlers import answer
    site = Flask(__name__)
    site.testing = True

    @site.route("/<path:path>", methods=["GET", "PUT"])
    def do(path):
        query, header = request.args.get("q"), request.headers.get("x-h")
        text = answer(path.split("/")[-1], request.method, query, header, request.get_data())
        return text, 201, {"x-served": "yes"}
"""
# Under a prefix, the SDK's own ASGI and WSGI apps cannot start; this is how people mount them.
MOUNTED = {
    ASGI: """
    @app.route("{*path}")
    async def do_all(req, context):
        return await func.AsgiMiddleware(api).handle_async(req, context)
""",
    WSGI: """
    @app.route("{*path}")
    def do_all(req, context):
        return func.WsgiMiddleware(site).handle(req, context)
""",
}
WHOLE = {
    ASGI: "\n    app = func.AsgiFunctionApp(api)",
    WSGI: "\n    app = func.WsgiFunctionApp(site)",
}
KINDS = {
    "blueprint": DECORATORS,
    "folders": None,
    "streaming": STREAMING,
    "asgi": ASGI,
    "wsgi": WSGI,
}


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module", params=[None, "v2/shop", ""], ids=["default", "custom", "empty"])
def prefix(request):
    return request.param


@pytest.fixture(scope="module", params=["memory", "process"])
def served(request, kind, prefix, tmp_path_factory):
    script = KINDS[kind]
    if script in WHOLE:
        script += (WHOLE if prefix == "" else MOUNTED)[script]
    host_json = {"version": "2.0", "extensions": {"http": {"routePrefix": prefix}}}
    files = {
        "handlers.py": HANDLERS,
        "local.settings.json": '{"Values": {"REGION": "eu"}}',
        **({} if prefix is None else {"host.json": json.dumps(host_json)}),
        **({"shop.py": BLUEPRINT} if kind == "blueprint" else {}),
    }
    if kind == "folders":
        files["do/function.json"] = json.dumps(FUNCTION_JSON)
        files["do/__init__.py"] = "from ..handlers import main"
    folder = write_app(tmp_path_factory.mktemp("app"), script, files)
    with FunctionHost(folder, worker=request.param) as host:
        host.url = {None: "/api", "": ""}.get(prefix, f"/{prefix}") + "/do"
        host.folder, host.is_remote = folder, request.param == "process"
        yield host


# One test for all, so that pytest-xdist starts each of the thirty hosts once.
async def test_an_app_is_served(served):
    a_request_reaches_the_function_whole(served)
    a_failure_is_raised_or_becomes_500(served)
    assert served.client(key=None).get(f"{served.url}/look").status_code == 401
    meetings = [served.async_http.get(f"{served.url}/meet") for _ in range(2)]
    assert [response.status_code for response in await asyncio.gather(*meetings)] == [201, 201]


def a_request_reaches_the_function_whole(host):
    response = host.http.put(f"{host.url}/look?q=a+b", headers={"X-H": "h"}, content="é")
    assert (response.status_code, response.headers["x-served"]) == (201, "yes")
    assert response.json() == {
        "action": "look",
        "method": "PUT",
        "query": "a b",
        "header": "h",
        "body": "é",
        "region": "eu",
        "cwd": str(host.folder),
    }
    assert [record.message for record in host.invocations[-1].logs] == ["doing look"]


def a_failure_is_raised_or_becomes_500(host):
    with pytest.raises(RemoteError if host.is_remote else LookupError, match="no such thing"):
        host.http.get(f"{host.url}/fail")
    assert host.client(raise_errors=False).get(f"{host.url}/fail").status_code == 500
    assert not host.invocations[-1].succeeded
