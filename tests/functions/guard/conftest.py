"""Every connection and look-up in these tests is aimed at a loopback listener of their own."""

import select
import socket

import pytest


class Listener:
    def __init__(self, kind):
        self.socket = socket.socket(socket.AF_INET, kind)
        self.socket.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            self.socket.listen()
        self.address = self.socket.getsockname()
        self.port = self.address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def reached(self):
        return bool(select.select([self.socket], [], [], 0)[0])


@pytest.fixture
def listener():
    listener = Listener(socket.SOCK_STREAM)
    with listener.socket:
        yield listener


@pytest.fixture
def udp_listener():
    listener = Listener(socket.SOCK_DGRAM)
    with listener.socket:
        yield listener


@pytest.fixture(autouse=True)
def no_inherited_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
