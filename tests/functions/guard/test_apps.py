import json

import pytest

from fxhost import BlockedConnectionError, FxhostError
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

@app.route("child")
def child(req):
    code = "import os; print(os.environ['Sql'])"
    return subprocess.check_output([sys.executable, "-Sc", code], text=True)
"""
FILES = {"local.settings.json": json.dumps({"Values": {"Sql": "Server=127.0.0.1;Database=shop"}})}
REFUSAL = r"connection to 127\.0\.0\.1,.*allow_hosts"


@pytest.fixture
def app(listener):
    return APP.replace("PORT", str(listener.port))


def test_functions_are_refused_and_subprocesses_led_nowhere(start, worker, app, listener):
    host = start(app, FILES, worker=worker, allow_hosts=[])
    for route in ("plain", "coroutine"):
        with pytest.raises(FxhostError, match=REFUSAL):
            host.http.get(f"/api/{route}")
    assert host.http.get("/api/child").text.strip() == "Server=127.0.0.1.invalid;Database=shop"
    assert not listener.reached


def test_loopback_is_allowed_by_default(start, app):
    assert start(app).http.get("/api/plain").text == "connected"


def test_a_connection_at_import_is_refused(start, app, listener):
    with pytest.raises(FxhostError, match=REFUSAL) as raised:
        start(app + "connect()", allow_hosts=[])
    assert isinstance(raised.value.__cause__, BlockedConnectionError)
    assert not listener.reached


def test_a_unit_test_is_guarded_under_an_app_table(project, app, listener):
    write_app(project.root, app)
    test = "import function_app\ndef test_it():\n    function_app.connect()"
    project.write({"testconfig.toml": "[app]\nallow_hosts = []", "test_it.py": test})
    result = project.python("-m", "pytest", "-p", "no:asyncio")
    assert "BlockedConnectionError: fxhost refused a connection to 127.0.0.1" in result.stdout
    assert not listener.reached
