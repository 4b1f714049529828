"""Options, start-up checks and limits. The host alone decides these, so one worker is enough."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from fxhost import AppLoadError, AppWarning, FxhostError, events
from fxhost._triggers import scheduler
from tests.functions.bindings.conftest import NOW, names, notes, texts

FAILING = """
    @app.queue_trigger("msg", queue_name="jobs", connection="")
    def job(msg: func.QueueMessage):
        raise ValueError(msg.get_body().decode())
"""


def queues(**options):
    return {"extensions": {"queues": options}}


def timer(schedule):
    return f"""
    @app.timer_trigger("timer", schedule={schedule!r})
    def tick(timer: func.TimerRequest):
        logging.info(timer.schedule_status.get("Next"))
    """


def test_max_dequeue_count_and_visibility_timeout(start):
    host = start(FAILING, host_json=queues(maxDequeueCount=2, visibilityTimeout="00:00:30"))
    host.queue("jobs").send("a")
    assert len(host.drain()) == 1
    assert host.clock.advance(timedelta(seconds=29)) == []
    with pytest.raises(ValueError, match="a"):
        host.clock.advance(timedelta(seconds=1))
    assert (len(host.invocations), texts(host.queue("jobs-poison").messages)) == (2, ["a"])


def test_a_failure_that_awaits_its_retry_is_raised_at_close(start):
    host = start(FAILING, host_json=queues(visibilityTimeout="00:00:30"))
    host.queue("jobs").send("waiting")
    host.drain()
    host.drain(raise_errors=False)
    with pytest.raises(ValueError, match="waiting"):
        host.close()
    assert texts(host.queue("jobs").messages) == ["waiting"]
    with pytest.raises(FxhostError, match="closed"):
        host.drain()


@pytest.mark.parametrize("function", ["blob", "job"])
def test_a_failure_is_raised_when_its_work_is_deleted_before_the_retry(start, function):
    host = start("""
        from azure.storage.blob import BlobClient
        from azure.storage.queue import QueueClient

        STORAGE = os.environ["AzureWebJobsStorage"]

        @app.blob_trigger("blob", path="inbox/{name}", connection="")
        def blob(blob):
            BlobClient.from_connection_string(STORAGE, "inbox", "a").delete_blob()
            raise ValueError("blob")

        @app.queue_trigger("msg", queue_name="jobs", connection="")
        def job(msg):
            QueueClient.from_connection_string(STORAGE, "jobs").clear_messages()
            raise ValueError("job")
    """)
    if function == "blob":
        host.blobs.upload("inbox/a", "a")
    else:
        host.queue("jobs").send("a")
    with pytest.raises(ValueError, match=function) as caught:
        host.drain()
    assert ("deleted" in notes(caught), names(host.invocations)) == (True, [function])


def test_a_frozen_exception_is_raised_as_it_is(start):
    host = start("""
        import dataclasses

        @dataclasses.dataclass(frozen=True)
        class Refusal(Exception):
            code: int

        @app.queue_trigger("msg", queue_name="jobs", connection="")
        def job(msg):
            raise Refusal(7)
    """)
    host.queue("jobs").send("a")
    with pytest.raises(host.module("function_app").Refusal):
        host.drain()


def test_message_encoding_none_takes_plain_text(start):
    host = start(FAILING, host_json=queues(messageEncoding="None", maxDequeueCount="1"))
    host.queue("jobs").send_raw("plain text")
    with pytest.raises(ValueError, match="plain text"):
        host.drain()
    with pytest.raises(FxhostError, match="must be UTF-8"):
        host.queue("jobs").send(b"\xff")


@pytest.mark.parametrize(
    "option", [{"maxDequeueCount": 0}, {"visibilityTimeout": "soon"}, {"messageEncoding": "hex"}]
)
def test_a_bad_queue_option_is_a_load_error(start, option):
    with pytest.raises(AppLoadError, match=rf"host\.json.*{next(iter(option))}"):
        start(FAILING, host_json=queues(**option))


def test_a_message_expires_before_slow_retries_can_poison_it(start):
    host = start(FAILING, host_json=queues(visibilityTimeout="3.00:00:00"))
    host.queue("jobs").send("slow")
    with pytest.raises(ValueError, match="slow") as caught:
        host.clock.advance(timedelta(days=30))
    assert "has expired" in notes(caught)
    assert (len(host.invocations), host.queue("jobs-poison").messages) == (3, [])


def test_a_message_that_cannot_be_poisoned_expires(start):
    host = start(FAILING.replace('"jobs"', '"jobs-poison"'))
    host.queue("jobs-poison").send_raw("not base64")
    with pytest.raises(FxhostError, match="not base64"):
        host.drain()
    host.queue("jobs-poison").send("stuck")
    with pytest.raises(ValueError, match="stuck") as caught:
        host.clock.advance(timedelta(days=30))
    assert "has expired" in notes(caught)


@pytest.mark.parametrize(
    ("trigger", "message"),
    [
        ('timer_trigger("x", schedule="0 0 25 * * *")', "valid cron expression.*hour.*0 to 23"),
        ('timer_trigger("x", schedule="%WHEN%")', "Add the app setting 'WHEN'"),
        ('timer_trigger("x", schedule="%SECRET%")', "'%SECRET%' is not a valid cron"),
        ('queue_trigger("x", queue_name="my_queue", connection="")', "not a valid queue name"),
        ('queue_trigger("x", queue_name="50%", connection="")', "without its pair"),
        ('queue_trigger("x", "jobs", "AccountName=a")', "wants the name of the app setting"),
        ('service_bus_queue_trigger("x", "Endpoint=sb://a", "jobs")', "is a connection string"),
        ('blob_trigger("x", path="{box}/a", connection="")', "must be spelled out"),
        ('blob_trigger("x", path="Inbox/{a}", connection="")', "not a valid container name"),
        ('blob_trigger("x", path="inbox/{a.b}", connection="")', "has a dot"),
        ('blob_trigger("x", path="inbox/{a", connection="")', "not a valid binding expression"),
        ('event_hub_message_trigger("x", event_hub_name="%HUB%", connection="")', "'HUB'"),
        ('kafka_trigger("x", topic="%TOPIC%", broker_list="b")', "'TOPIC'"),
        ('generic_trigger("x", type="queueTrigger")', "needs the property 'queueName'"),
        ('generic_trigger("x", type="serviceBusTrigger", topicName="t")', "subscriptionName"),
        ('generic_trigger("x", type="kafkaTrigger", cardinality="all")', "one of one, many"),
    ],
)
def test_a_trigger_that_azure_would_drop_is_a_load_error(start, trigger, message):
    with pytest.raises(AppLoadError, match=rf"function_app\.py:\d+: .*'broken'.*{message}"):
        start(f"@app.{trigger}\ndef broken(x): pass", settings={"SECRET": "abc def"})


def test_a_retry_policy_on_a_queue_is_idle(start):
    retry = '@app.retry(strategy="fixed_delay", max_retry_count="3", delay_interval="00:00:00")'
    with pytest.warns(AppWarning, match="does not use its retry policy"):
        host = start(f"\n    {retry}{FAILING}")
    host.queue("jobs").send("a")
    assert len(host.drain(raise_errors=False)) == 5


def test_two_functions_in_one_consumer_group_are_rivals(start):
    reader = '@app.event_hub_message_trigger("e", event_hub_name="h", connection="Hub")\n'
    with pytest.warns(AppWarning, match="shares its consumer group with 'a'"):
        host = start(f"{reader}def a(e): pass\n{reader}def b(e): pass")
    host.event_hub("h").send("once")
    assert names(host.drain()) == ["a"]


def test_a_change_feed_of_all_versions_fails_by_name(start):
    host = start("""
        @app.generic_trigger("docs", type="cosmosDBTrigger", databaseName="db", containerName="c",
                             changeFeedMode="AllVersionsAndDeletes")
        def watch(docs): pass
    """)
    host.cosmos("db", "c").upsert({"id": "1"})
    with pytest.raises(FxhostError, match="no change feed of all versions"):
        host.drain()
    assert host.invocations == []


def test_a_hub_is_named_by_its_connection_and_read_in_batches(start):
    host = start(
        """
        @app.event_hub_message_trigger("e", event_hub_name="", connection="Hub", cardinality="many")
        def read(e):
            logging.info(len(e))
        """,
        settings={"Hub": "Endpoint=sb://ns.servicebus.windows.net/;EntityPath=readings"},
        host_json={"extensions": {"eventHubs": {"maxEventBatchSize": 2}}},
    )
    for body in "abc":
        host.event_hub("readings").send(body)
    assert [run.logs[0].getMessage() for run in host.drain()] == ["2", "1"]


@pytest.mark.parametrize("kind", ["decorators", "folders"])
def test_a_body_that_overwrites_the_id_warns_only_a_function_that_reads_it(start, kind):
    bodies = {"reads": "logging.info(msg.id)", "ignores": "pass"}
    source, files = "", {}
    for name, body in bodies.items():
        code = f"def {name}(msg):\n    {body}\n"
        source += f'@app.queue_trigger("msg", queue_name="jobs", connection="")\n{code}'
        files[f"{name}/__init__.py"] = f"import logging\n{code}main = {name}"
        files[f"{name}/function.json"] = (
            '{"bindings": [{"name": "msg", "type": "queueTrigger", "queueName": "jobs"}]}'
        )
    host = start(source) if kind == "decorators" else start(None, files)
    host.invoke("ignores", {"id": 7})
    host.invoke("reads", {"order": 7})
    with pytest.warns(AppWarning, match=r"msg\.id is the body's value"):
        assert host.invoke("reads", {"id": 7}).logs[0].getMessage() == "7"


@pytest.mark.parametrize("setting", ["WEBSITE_TIME_ZONE", "TZ"])
def test_a_timer_follows_the_apps_time_zone_across_daylight_saving(start, setting):
    now = datetime(2030, 3, 9, tzinfo=UTC)
    host = start(timer("0 0 9 * * *"), settings={setting: "America/New_York"}, now=now)
    assert [run.logs[0].getMessage() for run in host.clock.advance(timedelta(days=2))] == [
        "2030-03-09T09:00:00-05:00",
        "2030-03-10T09:00:00-04:00",
    ]


def test_an_unknown_time_zone_is_a_load_error(start):
    with pytest.raises(AppLoadError, match="WEBSITE_TIME_ZONE names no time zone"):
        start(timer("0 0 9 * * *"), settings={"WEBSITE_TIME_ZONE": "Eastern Standard Time"})


def test_a_year_of_a_daily_timer_is_365_invocations(start):
    host = start(timer("0 2 * * *"), now=NOW.replace(tzinfo=None))
    assert len(host.clock.advance(timedelta(days=365))) == 365


def test_a_schedule_with_no_real_date_warns(start):
    with pytest.warns(AppWarning, match="never fires"):
        assert start(timer("0 0 0 30 2 *")).clock.advance(timedelta.max) == []


@pytest.mark.parametrize("schedule", ["* * * * * *", "00:00:01"])
def test_too_long_an_advance_is_refused_before_it_starts(start, schedule):
    host = start(timer(schedule), now=NOW)
    with pytest.raises(FxhostError, match=r"'tick' about .* limit .* 1,000,000"):
        host.clock.advance(timedelta(days=365))
    assert (host.clock.now, host.invocations) == (NOW, [])


def test_runs_never_overlap_and_one_that_had_to_wait_is_past_due(start):
    host = start(
        """
        @app.timer_trigger("timer", schedule="0 * * * * *")
        @app.retry(strategy="fixed_delay", max_retry_count="1", delay_interval="00:02:30")
        def tick(timer: func.TimerRequest, context: func.Context):
            logging.info(timer.past_due)
            assert timer.past_due or context.retry_context.retry_count
        """,
        now=NOW.replace(second=0),
    )
    runs = host.clock.advance(timedelta(minutes=3, seconds=45))
    assert [run.logs[0].getMessage() for run in runs] == ["False", "False", "True"]


def relay(name, source, target, copies=1):
    return f"""
    @app.queue_trigger("msg", queue_name="{source}", connection="")
    @app.queue_output("$return", queue_name="{target}", connection="")
    def {name}(msg):
        return ["a"] * {copies}
    """


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(scheduler, "MOST_REPEATS", 50)


@pytest.mark.usefixtures("low_limit")
@pytest.mark.parametrize("copies", [1, 3])
def test_a_cycle_stops_and_is_shown(start, copies):
    host = start(relay("ping", "pings", "pongs", copies) + relay("pong", "pongs", "pings"))
    host.queue("pings").send("a")
    with pytest.raises(FxhostError, match=r"(ping -> pong -> ping|pong -> ping -> pong)\. .*limit"):
        host.drain(raise_errors=False)


def test_a_cycle_that_fans_out_stops_before_it_fills_the_memory(start, monkeypatch):
    monkeypatch.setattr("fxhost._triggers.scheduler.MOST_WAITING", 5000)
    host = start(relay("split", "jobs", "jobs", 100))
    host.queue("jobs").send("a")
    with pytest.raises(FxhostError, match="limit of 5,000 messages are waiting, as 'split' runs"):
        host.drain()


@pytest.mark.usefixtures("low_limit")
def test_a_retry_with_no_end_and_no_delay_is_a_cycle(start):
    host = start("""
        @app.timer_trigger("timer", schedule="0 0 0 * * *", run_on_startup=True)
        @app.retry(strategy="fixed_delay", max_retry_count="-1", delay_interval="00:00:00")
        def tick(timer):
            raise ValueError("down")
    """)
    with pytest.raises(FxhostError, match="tick -> tick") as caught:
        host.drain()
    assert "ValueError: down" in notes(caught)


@pytest.mark.usefixtures("low_limit")
def test_a_long_queue_and_its_redeliveries_are_no_cycle(start):
    host = start(FAILING + relay("spread", "start", "jobs", 100))
    host.queue("start").send("a")
    assert len(host.drain(raise_errors=False)) == 501


def test_many_threads_can_send_and_drain_at_once(start):
    host = start(relay("first", "inbox", "middle") + relay("second", "middle", "outbox"))

    def work():
        for _ in range(25):
            host.queue("inbox").send("a")
            host.drain()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(names(host.invocations)) == ["first"] * 100 + ["second"] * 100


async def test_ainvoke_commits_outputs(start):
    host = start(relay("first", "inbox", "outbox"))
    await host.ainvoke("first", "a")
    assert texts(host.queue("outbox").messages) == ["a"]


def test_blobs_are_a_mutable_mapping(start):
    blobs = start(FAILING).blobs
    blobs.update({"box/b": {"n": 1}, "box/a": events.Blob("é", content_type="text/plain")})
    assert (list(blobs), len(blobs), "box/a" in blobs, "box/c" in blobs) == (
        ["box/a", "box/b"],
        2,
        True,
        False,
    )
    assert (blobs["box/a"].bytes, blobs["box/a"].content_type) == ("é".encode(), "text/plain")
    assert repr(blobs["box/a"]).startswith("Blob(b'\\xc3\\xa9', path='box/a'")
    with pytest.raises(KeyError, match="Choose from: box/a, box/b"):
        blobs["box/c"]
    with pytest.raises(FxhostError, match="container/name"):
        blobs["loose.txt"] = "a"
    with pytest.raises(TypeError, match="text, bytes, JSON data"):
        blobs["box/d"] = object()
    assert blobs.pop("box/b").json() == {"n": 1}
    blobs.clear()
    assert blobs.get("box/a") is None


def test_a_large_blob_is_not_copied_on_the_hosts_side(start):
    host = start("""
        @app.blob_trigger("blob", path="inbox/{name}", connection="")
        @app.blob_output("$return", path="copies/{name}", connection="")
        def copy(blob: bytes):
            return blob
    """)
    data = bytes(1_000_000)
    host.blobs.upload("inbox/a", data)
    [run] = host.drain()
    assert host.blobs["inbox/a"].bytes is data
    assert host.blobs["copies/a"].bytes is run.outputs["$return"].bytes is run.return_value
