import json
import socket
import warnings

import pytest

from fxhost import AppWarning, BlockedConnectionError, FxhostError
from tests.functions.conftest import write_app

APP = """
import socket, subprocess, sys, threading
from concurrent.futures import ThreadPoolExecutor

def connect():
    socket.create_connection(("127.0.0.1", PORT)).close()

@app.route("plain")
def plain(req):
    with ThreadPoolExecutor() as pool:
        pool.submit(connect).result()
    return "connected"

@app.route("coroutine")
async def coroutine(req):
    import asyncio
    await asyncio.open_connection("127.0.0.1", PORT)

def try_to(work):
    try:
        work()
    except Exception:
        pass

@app.route("caught")
def caught(req):
    try_to(connect)
    return "went on"

@app.route("caught_in_thread")
async def caught_in_thread(req):
    thread = threading.Thread(target=try_to, args=[connect])
    thread.start()
    thread.join()
    return "went on"

@app.route("never_read")
def never_read(req):
    with ThreadPoolExecutor() as pool:
        pool.submit(socket.create_connection, ("127.0.0.1", PORT))
    return "went on"

@app.route("wrapped")
def wrapped(req):
    try:
        connect()
    except Exception as error:
        raise LookupError from error

@app.route("child")
def child(req):
    code = "import os; print(os.environ['Sql'], os.environ['Web'])"
    return subprocess.check_output([sys.executable, "-Sc", code], text=True)
"""
VALUES = {"Sql": "Server=127.0.0.1;Database=shop", "Web": "http://localhost/"}
FILES = {"local.settings.json": json.dumps({"Values": VALUES})}
REFUSAL = r"connection to 127\.0\.0\.1,.*allow_hosts"


@pytest.fixture
def app(listener):
    return APP.replace("PORT", str(listener.port))


def test_functions_are_refused_and_subprocesses_led_nowhere(start, worker, app, listener):
    host = start(app, FILES, worker=worker, allow_hosts=[])
    for route in ("plain", "coroutine"):
        with pytest.raises(FxhostError, match=REFUSAL):
            host.http.get(f"/api/{route}")
    assert host.http.get("/api/child").text.split() == [
        "Server=127.0.0.1.invalid;Database=shop",
        "http://localhost.invalid/",
    ]
    assert not listener.reached


def test_a_refusal_that_the_app_catches_is_reported(start, worker, app):
    with pytest.warns(AppWarning, match=REFUSAL.replace(",", r"\. The app caught")) as reported:  # noqa: PT031
        host = start(app + "try_to(connect)", worker=worker, allow_hosts=[])
        for route in ("caught", "caught_in_thread"):
            assert host.http.get(f"/api/{route}").text == "went on"
        assert host.client(raise_errors=False).get("/api/wrapped").status_code == 500
    assert [(w.filename.endswith("function_app.py"), w.lineno) for w in reported] == [(True, 9)] * 3
    with warnings.catch_warnings(action="error"), pytest.raises(AppWarning):
        host.http.get("/api/caught")
    assert not host.invocations[-1].succeeded


def test_an_app_that_tests_import_under_a_mock_of_its_client_runs(project, app, listener):
    write_app(project.root, app + "connect()\n@app.route()\ndef f(req): return 'ok'")
    test = """
        from unittest import mock
        with mock.patch("socket.create_connection"):
            import function_app

        def test_it(function_host):
            assert function_host.http.get("/api/f").text == "ok"
    """
    project.write({"testconfig.toml": "[app]\nallow_hosts = []", "test_it.py": test})
    assert "1 passed" in project.pytest("-W", "error::fxhost.AppWarning").stdout
    assert not listener.reached


def test_loopback_is_allowed_by_default(start, app):
    assert start(app).http.get("/api/plain").text == "connected"


def test_a_connection_at_import_is_refused(start, app, listener):
    with pytest.raises(FxhostError, match=REFUSAL) as raised:
        start(app + "connect()", allow_hosts=[])
    assert "in Azure" not in str(raised.value)
    assert isinstance(raised.value.__cause__, BlockedConnectionError)
    assert not listener.reached


def test_a_unit_test_is_guarded_under_an_app_table(project, app, listener):
    write_app(project.root, app)
    test = "import function_app\ndef test_it():\n    function_app.connect()"
    project.write({"testconfig.toml": "[app]\nallow_hosts = []", "test_it.py": test})
    result = project.python("-m", "pytest", "-p", "no:asyncio")
    assert "BlockedConnectionError: fxhost refused a connection to 127.0.0.1" in result.stdout
    assert not listener.reached


def test_a_refusal_in_a_pool_whose_result_nobody_reads_is_reported(start, app):
    host = start(app, allow_hosts=[])
    with pytest.warns(AppWarning, match="refused a connection"):
        host.http.get("/api/never_read")


def test_a_refusal_that_is_caught_as_a_test_imports_the_app_is_reported(project, app):
    write_app(project.root, app + "try_to(connect)")
    test = "import function_app\ndef test_it(function_host): ..."
    project.write({"testconfig.toml": "[app]\nallow_hosts = []", "test_it.py": test})
    assert "AppWarning: fxhost refused a connection" in project.pytest().stdout


def test_an_address_that_the_app_has_kept_stays_refused_after_its_host(start, app):
    values = {"Values": {"Kept": "https://kept.invalid/", "Local": "http://127.0.0.1/"}}
    host = start(app, {"local.settings.json": json.dumps(values)}, allow_hosts=[])
    connect = host.module("function_app").connect
    host.close()
    connect()
    with pytest.raises(BlockedConnectionError):
        socket.getaddrinfo("kept.invalid", 443, flags=socket.AI_NUMERICHOST)  # Asks no server.
