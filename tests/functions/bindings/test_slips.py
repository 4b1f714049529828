"""A slip in a test gets an error that names it, and never lets an assertion pass."""

from datetime import date

import azure.functions as func
import pytest

from fxhost import FunctionHost, FxhostError
from tests.functions.conftest import write_app

APP = """
@app.service_bus_topic_trigger("msg", "Bus", topic_name="booked", subscription_name="sms")
@app.queue_output("visit", queue_name="visits", connection="")
@app.queue_output("local", queue_name="region-{region}", connection="")
@app.event_hub_output("trace", connection="Hub", event_hub_name="traces")
@app.cosmos_db_output("chart", "Cosmos", database_name="clinic", container_name="charts")
def notify(msg, visit, local, trace, chart):
    pass
"""


@pytest.fixture(scope="module")
def shared_host(tmp_path_factory):
    with FunctionHost(write_app(tmp_path_factory.mktemp("app"), APP)) as host:
        yield host


@pytest.mark.parametrize(
    ("read", "meant"),
    [
        (lambda host: host.queue("vists").messages, "visits"),
        (lambda host: host.queue("visits-posion").messages, "visits"),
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


@pytest.mark.parametrize("name", ["visits", "visits-poison", "region-eu", "unrelated", "visitors"])
def test_a_store_that_could_have_been_written_is_empty(host, name):
    host.queue("visitors").create()
    assert host.queue(name).messages == []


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
