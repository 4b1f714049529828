"""A slip in a test gets an error that names it, and never lets an assertion pass."""

from datetime import date
from pathlib import PurePath

import azure.functions as func
import pytest

from fxhost import AppWarning, FunctionHost, FxhostError
from tests.functions.conftest import write_app

APP = """
@app.service_bus_topic_trigger("msg", "Bus", topic_name="booked", subscription_name="sms")
@app.queue_output("visit", queue_name="visits", connection="")
@app.queue_output("local", queue_name="region-{region}", connection="")
@app.event_hub_output("trace", connection="Hub", event_hub_name="traces")
@app.cosmos_db_output("chart", "Cosmos", database_name="clinic", container_name="charts")
@app.blob_output("letter", path="letters/{id}", connection="")
def notify(msg, visit, local, trace, chart, letter):
    pass

@app.blob_trigger("scan", path="scans/{name}", connection="")
def for_its_own_clients(scan):
    return "alerts", "letters-sent/log", f"ward-{scan}", f"{scan}-backup", os.environ["AUDIT"]
"""


@pytest.fixture(scope="module")
def shared_host(tmp_path_factory):
    files = {"tests/test_it.py": "'unrelated'", "conftest.py": "'unrelated'"}
    folder = write_app(tmp_path_factory.mktemp("app"), APP, files)
    settings = {"AUDIT": "audit", "Media": "AccountName=media;AccountKey=a2V5"}
    with FunctionHost(folder, settings=settings) as host:
        yield host


@pytest.mark.parametrize(
    ("read", "meant"),
    [
        (lambda host: host.queue("vists").messages, "visits"),
        (lambda host: host.queue("visits-posion").messages, "visits"),
        (lambda host: host.queue("visit").messages, "visits"),
        (lambda host: host.queue("alrets").messages, "region"),
        (lambda host: host.queue("unrelated").messages, "region"),
        (lambda host: "leters/1" in host.blobs, "letters"),
        (lambda host: host.blobs.get("letter/1"), "letters"),
        (lambda host: host.blobs["unrelated/1"], "letters"),
        (lambda host: host.account(name="meida").blobs, "media"),
        (lambda host: host.service_bus("alerts").messages, "booked"),
        (lambda host: host.service_bus("booked", "sns").messages, "sms"),
        (lambda host: host.cosmos("Clinic", "charts").items, "clinic/charts"),
        (lambda host: "leter" in host.invoke("notify", "a").outputs, "letter"),
        (lambda host: host.invoke("notify", "a").outputs.get("vist"), "visit"),
        (lambda host: host.queue("visit").send("a"), "visits"),
        (lambda host: host.service_bus("boked").send("a"), "booked"),
        (lambda host: host.event_hub("trace").send("a"), "traces"),
        (lambda host: host.cosmos("clinic", "chart").upsert({"id": "1"}), "clinic/charts"),
        (lambda host: host.blobs.upload("scan/1", "a"), "scans"),
        (lambda host: host.table("slot").items, "Slots"),
        (lambda host: host.service_bus("boked").messages, "booked"),
        (lambda host: host.event_hub("trace").messages, "traces"),
        (lambda host: host.cosmos("clinic", "chart").items, "clinic/charts"),
        (lambda host: host.service_bus("booked").dead_letters, "booked/subscriptions/sms"),
        (lambda host: host.service_bus("booked", "sns").dead_letters, "booked/subscriptions/sms"),
    ],
)
def test_a_misnamed_store_does_not_pass_for_an_empty_one(host, read, meant):
    host.table("Slots").create()
    with pytest.raises(FxhostError, match=f"(Did you mean '|Choose from: ){meant}"):
        read(host)


@pytest.mark.parametrize(
    "name",
    [
        *("visits", "visits-poison", "webjobs-blobtrigger-poison", "region-eu", "visitors"),
        *("alerts", "audit", "ward-7", "monday-backup"),
    ],
)
def test_a_store_that_could_have_been_written_is_empty(host, name):
    host.queue("visitors").create()
    host.reset()
    assert host.queue(name).messages == []


def test_what_could_have_been_written_is_absent(host):
    assert "letters/1" not in host.blobs
    assert "letters-sent/1" not in host.blobs
    assert "letter" not in host.invoke("notify", "a").outputs


def test_a_test_may_fill_a_store_of_its_own(host):
    host.queue("my-own").send("a")
    host.blobs["letters2/a"] = "a"
    assert host.blobs.setdefault("mine/a", "a") == "a"
    assert (len(host.queue("my-own").messages), len(host.blobs)) == (1, 2)


def test_the_wrong_kind_of_queue_names_the_right_one(host):
    with pytest.raises(FxhostError, match=r"no storage queue .* host.service_bus\('booked'\)"):
        _ = host.queue("booked").messages
    with pytest.raises(FxhostError, match=r"Did you mean host.queue\('visits'\)"):
        host.service_bus("visits").send("a")


@pytest.mark.parametrize("path", ["letters", "/letters/1", "Letters/1", PurePath("letters/1")])
def test_what_is_no_blobs_path_is_not_merely_absent(host, path):
    with pytest.raises((FxhostError, TypeError), match=r"container/name|valid container name"):
        assert path not in host.blobs


def test_a_connection_that_nearly_names_a_setting_warns(start):
    app = '@app.queue_trigger("m", queue_name="jobs", connection="{}")\ndef job(m): pass'
    settings = {"StorageConn__accountName": "shop"}
    start(app.format("StorageConn2"), settings=settings).close()
    with pytest.warns(AppWarning, match="'StorgeConn', which is no setting.*Did you mean"):
        start(app.format("StorgeConn"), settings=settings)


def test_an_asterisk_in_a_blob_path_warns(start):
    with pytest.warns(AppWarning, match="matches only a real asterisk"):
        start('@app.blob_trigger("b", path="inbox/*.csv", connection="")\ndef read(b): pass')


def test_an_event_grid_url_in_place_of_its_setting_fails_the_output(start):
    host = start("""
        @app.timer_trigger("timer", schedule="0 0 0 * * *")
        @app.event_grid_output("$return", "https://topic.invalid", topic_key_setting="Key")
        def publish(timer):
            return "[]"
    """)
    with pytest.raises(FxhostError, match="must name the app setting"):
        host.invoke("publish")


def test_a_store_cannot_stand_for_its_contents(host):
    with pytest.raises(TypeError, match=r"\.messages"):
        assert host.queue("visits")
    with pytest.raises(TypeError, match=r"\.items"):
        assert host.table("Slots")


class Model:
    def model_dump_json(self): ...


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (func.QueueMessage(body=b"{}"), r"azure\.functions\..*QueueMessage .* just its body"),
        (Model(), r"Give its model_dump_json\(\)"),
        ({"on": date(2030, 1, 1)}, r"datetime\.date is none"),
    ],
)
def test_an_object_that_is_no_body_is_named(host, body, advice):
    with pytest.raises(TypeError, match=advice):
        host.invoke("notify", body)


def test_times_and_delays_have_their_own_types(host, start):
    with pytest.raises(TypeError, match="delay takes a timedelta"):
        host.queue("visits").send("a", delay=5)
    with pytest.raises(TypeError, match=r"is a datetime, .* not '2030-01-01'"):
        start(APP, now="2030-01-01")
