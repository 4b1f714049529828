"""What the server says to calls that need no test to be listed or run."""

import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxhost_core import __version__
from fxhost_runner.server import rpc
from fxhost_runner.server.framing import FrameError
from tests.platform.server.client import HELLO, Client, read_frame
from tests.project import Project

RUN = "testing/runTests"

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["uid", "id"]), inner)
    ),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("protocol"))
    with Client(project.root, project.env) as client:
        client.initialize()
        yield client


@pytest.fixture
def newcomer(project):
    with Client(project.root, project.env) as client:
        yield client


def test_a_session_opens_with_initialize_and_closes_with_exit(newcomer):
    assert newcomer.discover().error["code"] == -32002

    result = newcomer.initialize().response["result"]
    assert isinstance(result["processId"], int)
    assert result["serverInfo"] == {"name": "fxhost", "version": __version__}
    assert result["capabilities"]["testing"] == {
        "supportsDiscovery": True,
        "experimental_multiRequestSupport": True,
        "vstestProvider": False,
        "attachmentsSupport": False,
        "multipleConnectionProvider": False,
    }
    assert newcomer.initialize().error["code"] == -32600

    newcomer.notify("exit")
    assert newcomer.ended() == (0, "")


def test_an_unknown_request_is_answered_with_the_nearest_name(client):
    error = client.answer(client.request("testing/runTest", {}, id="any text")).error
    assert error["code"] == -32601
    assert "Did you mean 'testing/runTests'" in error["message"]


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        (None, "runId"),
        ({"runId": 7}, "runId"),
        ({"runId": "r", "tests": "test_a.py"}, '"tests" must be a list'),
        ({"runId": "r", "tests": [{"display-name": "a"}]}, '"uid"'),
        ({"runId": "r", "filter": ["/**"]}, '"filter" must be a string'),
        ({"runId": "r", "filter": "/**/x"}, "**"),
        ({"runId": "r", "fxhost.debug": "yes"}, "true or false"),
    ],
)
def test_bad_params_are_named(client, params, cause):
    error = client.answer(client.request(RUN, params)).error
    assert error["code"] == -32602
    assert cause in error["message"]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"", -32700),
        (b'{"jsonrpc": ', -32700),
        (b'"\xff"', -32700),
        (b"[" * 1_000_000, -32700),
        (b"1" * 10_000, -32700),
        ([{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}], -32600),
        ({"method": "exit"}, -32600),
        ({"jsonrpc": "2.0", "id": True, "method": RUN}, -32600),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_body_that_is_no_call_gets_an_error_and_the_session_goes_on(client, body, code):
    client.send(body)
    assert client.answer(None).error["code"] == code
    assert client.run(tests=[]).response["result"] == {"attachments": []}


@given(params=json_values, tests=json_values.filter(lambda tests: tests is not None))
def test_no_params_can_break_the_server(client, params, tests):
    for method in ("$/cancelRequest", "unknown"):
        client.send({"jsonrpc": "2.0", "method": method, "params": params})
    assert client.answer(client.request(RUN, params)).error["code"] == -32602
    assert client.run(tests=[tests, None]).error["code"] == -32602


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"jsonrpc": "2.0"}', "Expected a header"),
        (b"Content-Length: 99999999999\r\n\r\n", "over the limit of 67108864 bytes"),
    ],
    ids=["malformed", "oversized"],
)
def test_a_broken_frame_gets_an_error_and_ends_the_server(newcomer, data, cause):
    newcomer.socket.sendall(data)
    error = newcomer.answer(None).error
    code, errors = newcomer.ended()
    assert (error["code"], code) == (-32700, 1)
    assert cause in error["message"]
    assert cause in errors
    assert "Traceback" not in errors


@pytest.mark.parametrize(("hang_up", "cause"), [(False, "stopped for"), (True, "hung up")])
def test_a_frame_shorter_than_its_length_gets_an_error(monkeypatch, hang_up, cause):
    monkeypatch.setattr(rpc, "MAX_PAUSE", 180 if hang_up else 0.01)
    with (
        socket.create_server(("127.0.0.1", 0)) as door,
        socket.create_connection(door.getsockname()) as servers_end,
        door.accept()[0] as clients_end,
        clients_end.makefile("rb") as answers,
    ):
        clients_end.sendall(b"Content-Length: 3\r\n\r\n{}")
        if hang_up:
            clients_end.shutdown(socket.SHUT_WR)
        with pytest.raises(FrameError):
            next(rpc.Connection(servers_end).calls())
        assert cause in read_frame(answers)["error"]["message"]


def test_a_client_that_is_not_listening_is_named(project):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = str(deaf.getsockname()[1])
        done = project.fxhost("--server", "--client-host", "127.0.0.1", "--client-port", port)
    assert done.returncode == 1
    assert f"Cannot connect to the client at 127.0.0.1:{port}" in done.stderr
    assert "Traceback" not in done.stderr
