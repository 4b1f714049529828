"""Subprocesses and C libraries."""

import asyncio
import os
import subprocess
import sys

import dotenv
import grpc
import pytest

from fxhost._guard import LOOPBACK, BlockedConnectionError, guarding

PRINT = [sys.executable, "-Sc", "import os; print(os.environ['RATES'], os.environ['OTHER'])"]


def refused():
    return pytest.raises(BlockedConnectionError, match=r"connection to 127\.0\.0\.1,")


@pytest.mark.parametrize("given", [False, True], ids=["inherited", "given"])
def test_a_subprocess_gets_the_files_web_addresses_only_if_allowed(monkeypatch, given):
    monkeypatch.setenv("RATES", "https://me@LocalHost:1/eur")
    monkeypatch.setenv("OTHER", "http://127.0.0.1:1")
    shown = []
    for allowed in ([], LOOPBACK):
        with guarding(allowed, ["localhost"]):
            environment = dict(os.environ) if given else None
            shown += subprocess.check_output(PRINT, env=environment, text=True).split()
    assert shown == [
        "https://me@LocalHost.invalid:1/eur",
        "http://127.0.0.1:1",
        "https://me@LocalHost:1/eur",
        "http://127.0.0.1:1",
    ]


def test_a_command_with_such_an_address_is_refused(listener):
    with guarding([], ["127.0.0.1"]):
        with refused():
            subprocess.run([sys.executable, "-Sc", "", f"--url={listener.url}"])
        with refused():
            os.system(f"echo {listener.url}")


@pytest.mark.parametrize("form", ["127.0.0.1:{}", "dns:///127.0.0.1:{}", "ipv4:127.0.0.1:{}"])
def test_a_grpc_channel_can_be_made_and_its_calls_are_refused(listener, form):
    async def call():
        async with grpc.aio.insecure_channel(form.format(listener.port)) as channel:
            await channel.unary_unary("/shop/Buy")(b"")

    with guarding([]), grpc.insecure_channel(form.format(listener.port)) as channel:
        buy, watch = channel.unary_unary("/shop/Buy"), channel.unary_stream("/shop/Watch")
        for way in (buy, buy.future, buy.with_call, watch, lambda _: asyncio.run(call())):
            with refused():
                way(b"")
    assert not listener.reached


def test_an_allowed_grpc_call_connects(listener):
    listener.socket.settimeout(30)
    with guarding(LOOPBACK), grpc.insecure_channel(f"127.0.0.1:{listener.port}") as channel:
        call = channel.unary_unary("/shop/Buy").future(b"")
        listener.socket.accept()[0].close()
        call.cancel()


@pytest.mark.parametrize(
    ("name", "suffix"),
    [(".env", ".invalid"), (".env.latest", ".invalid"), (".env.test", ""), ("testing.env", "")],
)
def test_a_database_in_a_dotenv_file_leads_nowhere(tmp_path, monkeypatch, name, suffix):
    (tmp_path / name).write_text("DB_HOST=db.example.com\nEMPTY")
    monkeypatch.setenv("DB_HOST", "")
    with guarding(LOOPBACK):
        dotenv.load_dotenv(tmp_path / name, override=True)
        values = dotenv.dotenv_values(tmp_path / name)
    assert values == {"DB_HOST": os.environ["DB_HOST"], "EMPTY": None}
    assert values["DB_HOST"] == f"db.example.com{suffix}"


def test_pycurl_is_refused(listener):
    pycurl = pytest.importorskip("pycurl")
    with guarding([]), refused():
        pycurl.Curl().setopt(pycurl.URL, listener.url)
    with guarding(LOOPBACK):
        curl = pycurl.Curl()
        curl.setopt(pycurl.URL, listener.url)
        curl.setopt(pycurl.CONNECT_ONLY, True)
        curl.perform()
        curl.close()
    assert listener.reached
