import _socket
import asyncio
import socket
import ssl
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import SimpleQueue
from socket import getaddrinfo

import aiohttp
import httpx2
import pytest
import requests
from azure.core import PipelineClient
from azure.core.pipeline.policies import RetryPolicy
from azure.core.rest import HttpRequest

from fxhost._guard import LOOPBACK, BlockedConnectionError, guarding


def refused(host="127.0.0.1"):
    return pytest.raises(BlockedConnectionError, match=f"connection to {host},.*allow_hosts")


def connect(address):
    socket.create_connection(address).close()


async def aconnect(address):
    _, writer = await asyncio.open_connection(*address)
    writer.close()


async def get_with_aiohttp(url, proxy):
    async with aiohttp.ClientSession() as session:
        await session.get(url, proxy=proxy)


async def get_with_httpx(url, proxy):
    async with httpx2.AsyncClient(proxy=proxy, verify=False) as client:
        await client.get(url)


def proxies(proxy):
    return dict.fromkeys(["http", "https"], proxy) if proxy else {}


CLIENTS = {
    "urllib": lambda url, proxy: urllib.request.build_opener(
        urllib.request.ProxyHandler(proxies(proxy))
    ).open(url),
    "requests": lambda url, proxy: requests.get(url, proxies=proxies(proxy)),
    "httpx": lambda url, proxy: httpx2.get(url, proxy=proxy, verify=False),
    "async httpx": lambda url, proxy: asyncio.run(get_with_httpx(url, proxy)),
    "aiohttp": lambda url, proxy: asyncio.run(get_with_aiohttp(url, proxy)),
}
WAYS = {
    "create_connection": connect,
    "connect": lambda address: socket.socket().connect(address),
    "connect_ex": lambda address: socket.socket().connect_ex(address),
    "tls": lambda address: (
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        .wrap_socket(socket.socket(), server_hostname="localhost")
        .connect(address)
    ),
    "asyncio": lambda address: asyncio.run(aconnect(address)),
}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("way", WAYS)
def test_a_socket_is_refused_by_name(listener, way, host):
    with guarding([]), refused(host):
        WAYS[way]((host, listener.port))
    assert not listener.reached


@pytest.mark.parametrize("client", CLIENTS)
def test_an_http_client_raises_the_refusal_itself(listener, client):
    with guarding([]), refused():
        CLIENTS[client](listener.url, None)
    assert not listener.reached


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_request_through_a_proxy_is_judged_by_its_destination(listener, client, scheme):
    with guarding([]), refused("localhost"):
        CLIENTS[client](f"{scheme}://localhost:{listener.port}/", listener.url)
    assert not listener.reached


@pytest.mark.parametrize("client", CLIENTS)
def test_an_allowed_request_passes_through_its_proxy(client):
    paths = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response_only(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy, guarding(LOOPBACK):
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        url = f"http://localhost:{proxy.server_port}/"
        CLIENTS[client](url, f"http://127.0.0.1:{proxy.server_port}")
    assert paths == [url]


def test_an_sdk_does_not_retry_a_refusal(listener):
    attempts = []

    class Counting(RetryPolicy):
        def increment(self, *args, **kwargs):
            attempts.append(args)
            return False

    client = PipelineClient(listener.url, policies=[Counting()])
    with guarding([]), client, refused():
        client.send_request(HttpRequest("GET", listener.url))
    assert not attempts


def test_datagrams_are_refused(udp_listener):
    with guarding([]), socket.socket(type=socket.SOCK_DGRAM) as sender:
        with refused():
            sender.sendto(b"x", udp_listener.address)
        with refused():
            sender.sendto(b"x", 0, udp_listener.address)
        if hasattr(sender, "sendmsg"):
            with refused():
                sender.sendmsg([b"x"], [], 0, udp_listener.address)
    assert not udp_listener.reached


@pytest.mark.skipif(not hasattr(socket.socket, "sendmsg"), reason="no sendmsg")
def test_data_is_never_taken_for_an_address(listener):
    with guarding(LOOPBACK), socket.create_connection(listener.address) as sender:
        assert sender.sendmsg((b"one", b"two")) == 6


def test_look_ups_are_refused(listener):
    with guarding([]):
        with refused("localhost"):
            getaddrinfo(b"LOCALHOST", listener.port)
        with refused("localhost"):
            socket.gethostbyname("localhost")
        with refused("localhost"):
            socket.gethostbyname_ex("localhost")
        assert socket.getfqdn("127.0.0.1") == "127.0.0.1"
        assert socket.getnameinfo(listener.address, 0)[0] == "127.0.0.1"


@pytest.mark.parametrize("allowed", [LOOPBACK, ["*"], ["LocalHost."], ["127.0.0.1"]])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_an_allowed_host_is_reached(listener, allowed, host):
    with guarding(allowed):
        connect((host, listener.port))
        assert socket.gethostbyname(host) == "127.0.0.1"
    listener.socket.accept()[0].close()


@pytest.mark.skipif(not hasattr(socket, "AF_UNIX"), reason="no Unix sockets")
def test_unix_sockets_are_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with guarding([]), socket.socket(socket.AF_UNIX) as server:
        server.bind("own")
        server.listen()
        with socket.socket(socket.AF_UNIX) as client:
            assert client.connect_ex("own") == 0


def test_the_innermost_guard_decides_and_none_is_left_behind(listener):
    with guarding([]):
        with guarding(LOOPBACK):
            connect(listener.address)
        with refused():
            connect(listener.address)
    connect(listener.address)


def test_the_guard_returns_after_another_tool_removed_it(listener):
    with guarding([]):
        socket.socket.connect = _socket.socket.connect
    with guarding([]), refused():
        connect(listener.address)


def test_a_thread_stays_guarded_after_the_guard_ends_and_so_do_its_threads(listener):
    go, errors = threading.Event(), []

    def later():
        go.wait()
        with ThreadPoolExecutor() as pool:
            errors.append(pool.submit(connect, listener.address).exception())

    with guarding([]):
        thread = threading.Thread(target=later)
        thread.start()
    go.set()
    thread.join()
    assert isinstance(errors[0], BlockedConnectionError)
    assert not listener.reached


def test_a_thread_keeps_its_guard_under_an_outer_one_and_gives_way_to_a_later_one(listener):
    turns, outcomes = SimpleQueue(), SimpleQueue()

    def serve():
        while turns.get():
            try:
                outcomes.put(connect(listener.address))
            except BlockedConnectionError as error:
                outcomes.put(error)

    with guarding(LOOPBACK):
        with guarding([]):
            threading.Thread(target=serve, daemon=True).start()
        turns.put(True)
        assert isinstance(outcomes.get(), BlockedConnectionError)
        with guarding(LOOPBACK):
            turns.put(True)
            assert outcomes.get() is None
    turns.put(False)


def test_work_in_a_pool_keeps_the_guard_that_it_was_submitted_under(listener):
    go = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(go.wait)
        with guarding([]):
            guarded = pool.submit(connect, listener.address)
        free = pool.submit(connect, listener.address)
        go.set()
    assert isinstance(guarded.exception(), BlockedConnectionError)
    assert free.exception() is None


async def test_a_task_stays_guarded_after_the_guard_ends(listener):
    async def in_thread():
        await asyncio.to_thread(connect, listener.address)

    with guarding([]):
        tasks = [asyncio.create_task(work) for work in (aconnect(listener.address), in_thread())]
    for task in tasks:
        with refused():
            await task
    assert not listener.reached
    await aconnect(listener.address)
