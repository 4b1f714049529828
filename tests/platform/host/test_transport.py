"""The link itself: what crosses it, and who may use it."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxhost_core import config, results, runs, tree
from fxhost_transport import PROTOCOL, records, testing_pb2
from fxhost_transport.client import Client, HostLostError
from fxhost_transport.codec import decode, encode
from fxhost_transport.server import Server

LEFT_BEHIND = {
    "Config": {"options"},
    "Tree": {"deselected", "indivisible"},
    "Leaf": {"aliases"},
    "Group": {"aliases"},
}
texts = st.text(st.characters(exclude_categories=()))


def test_every_field_of_every_record_has_its_place_on_the_wire():
    messages = testing_pb2.DESCRIPTOR.message_types_by_name
    for module in (config, records, results, runs, tree):
        for name, record in vars(module).items():
            if getattr(record, "_fields", None):
                expected = set(record._fields) - LEFT_BEHIND.get(name, set())
                assert set(messages[name].fields_by_name) == expected


@given(texts, st.none() | texts, st.sampled_from(results.Outcome))
def test_any_text_survives_in_events(text, maybe, outcome):
    location = tree.Location(text, 0, 0)
    leaf = tree.Leaf(text, "", maybe, tree.TypeInfo("", text, ""), location, ((text, ""),))
    progress = records.Progress(
        (
            runs.Selected(tree.Tree()),
            runs.Selected(tree.Tree((leaf,), (tree.Group(text, text, "file"),)), (text,)),
            runs.Started(text),
            results.Result(text, outcome, 0.5, expected=maybe, failed_at=location),
            runs.Fault(text),
            runs.AwaitingDebugger(0),
            records.AwaitingInput(),
        )
    )
    assert repr(decode(records.Progress, encode(progress))) == repr(progress)


@pytest.mark.parametrize("uids", [None, (), ("a", "")])
def test_no_uids_and_an_empty_list_stay_apart(uids):
    app = config.AppConfig(settings={"A": "é"}, allow_hosts=uids)
    project = config.Config(Path("/x"), app=app, test_host=config.HostConfig(fork=False))
    order = records.Order("1", runs.RunRequest(project, runs.Selection(uids=uids), debug_port=0))
    assert decode(records.Order, encode(order)) == order


def test_a_caller_without_the_secret_is_refused(monkeypatch, tmp_path):
    class Service:
        cancel = reply = None

        def hello(self, greeting):
            return records.Welcome(PROTOCOL)

    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path / "absent"))
    server = Server(Service())
    try:
        assert server.endpoint.address.startswith("127.0.0.1:")
        assert Client(server.endpoint).hello(records.Greeting(PROTOCOL)).protocol == PROTOCOL
        with pytest.raises(HostLostError, match="wrong secret"):
            Client(server.endpoint._replace(secret="guess")).hello(records.Greeting(PROTOCOL))
    finally:
        server.close()


def test_a_run_works_where_protobuf_needs_the_modules_that_we_defer(resident):
    resident.env["PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"] = "python"
    resident.write({"test_it.py": "def test_it(): pass"})
    assert "succeeded: 1" in resident.passes()
