"""Discovering, running, cancelling and debugging real tests through one resident server."""

import socket
import sys
import time

import pytest

from tests.platform.server.client import PATIENCE, Client, framed, read_frame
from tests.project import Project

RUN = "testing/runTests"
CART = "tests/test_cart.py"
HELD = "tests/test_held.py::test_held"
FILES = {
    "testconfig.toml": "",
    "pytest.ini": "[pytest]\nmarkers = slow",
    CART: """\
        import sys

        import pytest

        @pytest.mark.slow
        def test_empty():
            pass

        class TestTotal:
            @pytest.mark.parametrize("count", [1, 2])
            def test_sum(self, count):
                print("adding é")
                print("rounding", file=sys.stderr)
                assert count * 2 == 2

        @pytest.mark.skip(reason="not yet")
        def test_coupon():
            pass
    """,
    "tests/test_broken.py": "import no_such_module",
    "tests/test_held.py": """\
        import time
        from pathlib import Path

        import pytest

        @pytest.fixture
        def held():
            yield
            Path("torn-down").touch()

        def test_held(held):
            Path("holding").touch()
            while Path("holding").exists():
                time.sleep(0.01)
    """,
}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Project(tmp_path_factory.mktemp("shop"))
    shop.write(FILES)
    del shop.env["CI"]
    shop.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    shop.env["XDG_RUNTIME_DIR"] = str(tmp_path_factory.mktemp("run"))
    yield shop
    shop.fxhost("--stop-host")


@pytest.fixture(scope="module")
def client(shop):
    with Client(shop.root, shop.env) as client:
        client.initialize()
        yield client


@pytest.fixture(scope="module")
def discovery(client):
    return client.discover(tests=[])


@pytest.fixture(scope="module")
def cart_run(client):
    return client.run(CART, "tests/test_broken.py", "tests/test_cart.py::test_gone")


@pytest.fixture
def edit(shop):
    """Changes files for one test."""
    yield shop.write
    shop.write(FILES)


@pytest.fixture
def hold(shop):
    """Starts a run, and returns its id once the test is waiting for `holding` to be deleted."""

    def start(client):
        id = client.start(RUN, HELD)
        wait_until((shop.root / "holding").exists)
        return id

    yield start
    for name in ("holding", "torn-down"):
        (shop.root / name).unlink(missing_ok=True)


def test_an_empty_list_discovers_what_the_command_line_lists(shop, discovery):
    listing = shop.listing()
    assert discovery.response["result"] == {}
    assert [(change["node"]["uid"], change["parent"]) for change in discovery.changes] == [
        (entry["uid"], entry.get("parentUid")) for entry in listing["groups"] + listing["tests"]
    ]
    assert len(discovery.leaves) == 6


def test_a_discovered_node_has_its_place_names_and_traits(shop, discovery):
    assert discovery.leaves[f"{CART}::test_empty"] == {
        "uid": f"{CART}::test_empty",
        "display-name": "test_empty",
        "node-type": "action",
        "execution-state": "discovered",
        "location.file": str(shop.root / CART),
        "location.line-start": 5,
        "location.line-end": 7,
        "location.type": "test_cart.test_cart",
        "location.method": "test_empty",
        "location.method-arity": 0,
        "traits": [{"slow": ""}],
    }
    assert "no_such_module" in discovery.leaves["tests/test_broken.py"]["fxhost.not-runnable"]


@pytest.mark.parametrize("exchange", ["discovery", "cart_run"])
def test_parents_come_first_groups_have_no_state_and_null_closes_the_stream(request, exchange):
    exchange = request.getfixturevalue(exchange)
    groups = {None}
    for change in exchange.changes:
        assert change["parent"] in groups
        if change["node"]["node-type"] == "group":
            assert "execution-state" not in change["node"]
            groups.add(change["node"]["uid"])
    assert {"tests", CART, f"{CART}::TestTotal"} < groups
    assert exchange.batches.index(None) == len(exchange.batches) - 1


def test_running_a_group_runs_its_leaves_and_fails_what_cannot_run(cart_run):
    assert cart_run.response["result"] == {"attachments": []}
    assert cart_run.states == {
        f"{CART}::test_empty": "passed",
        f"{CART}::TestTotal::test_sum[1]": "passed",
        f"{CART}::TestTotal::test_sum[2]": "failed",
        f"{CART}::test_coupon": "skipped",
        f"{CART}::test_gone": "failed",
        "tests/test_broken.py": "error",
    }
    nodes = [change["node"] for change in cart_run.changes]
    states = [node["execution-state"] for node in nodes if node["uid"] == f"{CART}::test_empty"]
    assert states == ["discovered", "in-progress", "passed"]


def test_a_failure_has_its_line_its_two_sides_and_its_output(shop, cart_run):
    node = cart_run.leaves[f"{CART}::TestTotal::test_sum[2]"]
    assert (node["assert.actual"], node["assert.expected"]) == ("4", "2")
    assert node["fxhost.failed-at.file"] == str(shop.root / CART)
    assert node["fxhost.failed-at.line"] == 14
    assert "(2 * 2) == 2" in node["error.message"]
    assert "assert count * 2 == 2" in node["error.stacktrace"]
    assert (node["standardOutput"], node["standardError"]) == ("adding é\n", "rounding\n")
    assert node["time.duration-ms"] > 0
    assert cart_run.leaves[f"{CART}::test_coupon"]["error.message"] == "not yet"


def test_an_empty_list_runs_nothing_even_beside_a_filter(client):
    exchange = client.run(tests=[], filter="/**")
    assert (exchange.batches, exchange.response["result"]) == ([None], {"attachments": []})


def test_a_tree_filter_selects_and_keeps_the_stubs(client):
    states = client.run(filter="/**[slow=*]").states
    assert states == {f"{CART}::test_empty": "passed", "tests/test_broken.py": "error"}


def test_f7_a_stub_that_was_mended_gets_the_worst_result_of_its_tests(client, discovery, edit):
    edit({"tests/test_broken.py": "def test_a(): pass\ndef test_b(): assert False"})
    assert client.run(tests=[discovery.leaves["tests/test_broken.py"]]).states == {
        "tests/test_broken.py::test_a": "passed",
        "tests/test_broken.py::test_b": "failed",
        "tests/test_broken.py": "failed",
    }


def test_an_edit_of_the_configuration_applies_to_the_next_request(client, edit):
    edit({"testconfig.toml": 'testing_framwork = "pytest"'})
    for exchange in (client.run(CART), client.discover()):
        assert (exchange.error["code"], exchange.error["data"]) == (-31000, {"exitCode": 4})
        assert "Did you mean 'testing_framework'?" in exchange.error["message"]
        assert exchange.batches == [None]

    edit({"testconfig.toml": '[options]\nfilter = "coupon"'})
    assert client.run(CART).states == {f"{CART}::test_coupon": "skipped"}


def test_a_test_that_is_clicked_runs_whichever_shard_is_configured(client, edit):
    edit({"testconfig.toml": '[options]\nshard = "2/2"'})
    assert client.run(f"{CART}::test_empty").states == {f"{CART}::test_empty": "passed"}


def test_output_that_no_test_captures_is_logged(client, edit):
    edit({"testconfig.toml": 'engine_args = ["-s"]'})
    logs = client.run(f"{CART}::TestTotal::test_sum[1]").params("client/log")
    assert "rounding" in "".join(log["message"] for log in logs)


def test_a_large_tree_arrives_whole_in_batches(client, edit):
    cases = "import pytest\n@pytest.mark.parametrize('n', range(1500))\ndef test_n(n): pass"
    edit({"tests/test_broken.py": cases})
    exchange = client.discover("tests/test_broken.py")
    assert len(exchange.leaves) == 1500
    assert max(len(batch or ()) for batch in exchange.batches) <= 1000


def test_a_fault_that_no_test_carries_fails_the_request(client, edit):
    edit({"testconfig.toml": 'engine_args = ["--no-such-option"]'})
    error = client.run(CART).error
    assert error["code"] == -31000
    assert "--no-such-option" in error["message"]


def test_a_cancel_runs_the_teardowns_and_leaves_the_server_ready(shop, client, hold):
    running = hold(client)
    client.wait_for(lambda message: "in-progress" in str(message))
    assert client.discover(HELD).states == {HELD: "discovered"}

    queued = [client.start(RUN, CART) for _ in range(99)]
    assert "limit of 100" in client.run(CART).error["message"]
    twin = client.request(RUN, {"runId": "twin"}, id=queued[0])
    assert "still in flight" in client.answer(twin).error["message"]
    for id in [*queued, running]:
        client.notify("$/cancelRequest", id=id)
        exchange = client.answer(id)
        assert exchange.error["code"] == -32800
        assert exchange.states == ({HELD: "canceled"} if id == running else {})
        assert None not in exchange.batches
    assert (shop.root / "torn-down").exists()
    assert client.run(f"{CART}::test_empty").states == {f"{CART}::test_empty": "passed"}


def test_a_discovery_that_hangs_can_be_cancelled(shop, client, edit):
    hang = "import pathlib, time\npathlib.Path('importing').touch()\ntime.sleep(600)"
    edit({"tests/test_broken.py": hang, "testconfig.toml": '[test_host]\nlaunch_timeout = "1h"'})
    listing = client.start("testing/discoverTests")
    wait_until((shop.root / "importing").exists)
    client.notify("$/cancelRequest", id=listing)
    assert client.answer(listing).error["code"] == -32800


def test_exit_lets_a_run_finish_and_refuses_new_ones(shop, hold):
    with Client(shop.root, shop.env) as client:
        client.initialize()
        running = hold(client)
        client.notify("exit")
        assert client.run(CART).error["code"] == -32600
        (shop.root / "holding").unlink()
        assert client.answer(running).states == {HELD: "passed"}
        assert client.ended() == (0, "")


@pytest.mark.parametrize("ending", ["hang up", "terminate"])
def test_a_server_that_is_left_mid_run_tears_down_and_ends(shop, hold, ending):
    if ending == "terminate" and sys.platform == "win32":
        pytest.skip("Windows kills at once")
    with Client(shop.root, shop.env) as client:
        client.initialize()
        hold(client)
        (client.hang_up if ending == "hang up" else client.process.terminate)()
        assert client.ended() == (3, "")
    assert (shop.root / "torn-down").exists()


def test_a_debug_run_waits_for_a_debugger_on_the_port_that_it_announces(client):
    pytest.importorskip("debugpy")
    running = client.start(RUN, f"{CART}::test_empty", **{"fxhost.debug": True})
    news = client.wait_for(lambda message: message.get("method") == "fxhost/awaitingDebugger")
    address = ("127.0.0.1", news["params"]["port"])
    with socket.create_connection(address, PATIENCE) as debugger, debugger.makefile("rb") as events:

        def ask(seq, command, **arguments):
            request = {"seq": seq, "type": "request", "command": command, "arguments": arguments}
            debugger.sendall(framed(request))

        ask(1, "initialize", adapterID="tests")
        ask(2, "attach", justMyCode=True)
        while read_frame(events).get("event") != "initialized":
            pass
        ask(3, "configurationDone")
        assert client.answer(running).states == {f"{CART}::test_empty": "passed"}
