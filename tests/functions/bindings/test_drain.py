"""`drain()`: outputs set off triggers, and failures are retried, poisoned and raised."""

from datetime import timedelta

import pytest

from fxhost import BindingError, FxhostError, events
from tests.functions.bindings.conftest import NOW, names, notes, seen, texts

APP = """
@app.route("orders", methods=["POST"])
@app.queue_output("out", queue_name="orders", connection="")
def take(req: func.HttpRequest, out: func.Out[str]):
    out.set(req.get_body().decode())
    return "taken"

@app.queue_trigger("msg", queue_name="orders", connection="")
@app.blob_output("$return", path="receipts/{id}.json", connection="AzureWebJobsStorage")
def z_bill(msg: func.QueueMessage):
    return msg.get_body()

@app.blob_trigger("blob", path="receipts/{name}.json", connection="")
@app.service_bus_topic_output("$return", topic_name="billed", connection="Bus")
def y_announce(blob: func.InputStream):
    return blob.name

@app.service_bus_topic_trigger("msg", topic_name="billed", subscription_name="a", connection="Bus")
@app.event_hub_output("$return", event_hub_name="audit", connection="Hub")
def x_audit(msg: func.ServiceBusMessage):
    return msg.get_body()

@app.service_bus_topic_trigger("msg", topic_name="billed", subscription_name="b", connection="Bus")
def x_mail(msg: func.ServiceBusMessage):
    pass

@app.event_hub_message_trigger("batch", event_hub_name="audit", connection="Hub",
                               cardinality="many")
@app.cosmos_db_output("$return", connection="Db", database_name="shop", container_name="log")
def w_record(batch: List[func.EventHubEvent]):
    return [func.Document(id=str(e.sequence_number), text=e.get_body().decode()) for e in batch]

@app.cosmos_db_trigger("docs", connection="Db", database_name="shop", container_name="log",
                       max_items_per_invocation=3)
def v_watch(docs: func.DocumentList):
    see(docs=[doc["text"] for doc in docs])

@app.queue_trigger("msg", queue_name="jobs", connection="")
def job(msg: func.QueueMessage):
    see(count=msg.dequeue_count)
    fail_until(msg.get_body(), msg.dequeue_count)

@app.queue_trigger("msg", queue_name="handled", connection="")
def handled(msg: func.QueueMessage):
    raise ValueError("never")

@app.queue_trigger("msg", queue_name="handled-poison", connection="")
def handler(msg: func.QueueMessage):
    see(body=msg.get_body().decode(), count=msg.dequeue_count)
    fail_until(msg.get_body(), msg.dequeue_count)

@app.queue_trigger("msg", queue_name="ignored", connection="")
def switched_off(msg: func.QueueMessage):
    pass

@app.blob_trigger("blob", path="uploads", connection="")
def upload(blob: func.InputStream):
    see(name=blob.name)
    fail_until(blob.read(), 1)

@app.service_bus_queue_trigger("msg", queue_name="tasks", connection="Bus")
def task(msg: func.ServiceBusMessage):
    see(count=msg.delivery_count, body=msg.get_body().decode())
    fail_until(msg.get_body(), msg.delivery_count)

@app.event_hub_message_trigger("event", event_hub_name="readings", connection="Hub")
@app.retry(strategy="fixed_delay", max_retry_count="2", delay_interval="00:00:10")
def reading(event: func.EventHubEvent, context: func.Context):
    retry = context.retry_context
    see(body=event.get_body().decode(), count=retry.retry_count, most=retry.max_retry_count,
        before=retry.rpc_exception.message)
    fail_until(event.get_body(), retry.retry_count + 1)

@app.event_hub_message_trigger("event", event_hub_name="readings", connection="Hub",
                               consumer_group="second")
def second_reader(event: func.EventHubEvent):
    fail_until(event.get_body().replace(b"fail", b"ok").replace(b"second", b"fail"), 1)

@app.queue_trigger("msg", queue_name="moves", connection="")
@app.queue_output("$return", queue_name="moves", connection="Other")
def move(msg: func.QueueMessage):
    return "moved"

@app.queue_trigger("msg", queue_name="far", connection="OtherAgain")
def far(msg: func.QueueMessage):
    pass

@app.queue_trigger("msg", queue_name="countdown", connection="")
@app.queue_output("out", queue_name="countdown", connection="")
def countdown(msg: func.QueueMessage, out: func.Out[str]):
    if left := int(msg.get_body()):
        out.set(str(left - 1))
"""

OPTIONS = {
    "settings": {
        "AzureWebJobs.switched_off.Disabled": "true",
        "Other": "DefaultEndpointsProtocol=https;AccountName=other;AccountKey=a2V5",
        "OtherAgain__queueServiceUri": "https://other.queue.core.windows.net",
    }
}


def test_an_order_passes_through_every_store(host):
    host.http.post("/api/orders", json={"id": 7})
    assert host.queue("orders").messages[0].json() == {"id": 7}
    assert names(host.invocations) == ["take"]
    runs = host.drain()
    assert names(runs) == ["z_bill", "y_announce", "x_audit", "x_mail", "w_record", "v_watch"]
    assert seen(runs[-1]) == {"docs": ["receipts/7.json"]}
    assert host.queue("orders").messages == host.service_bus("billed", "a").messages == []
    assert texts(host.service_bus("billed").messages) == ["receipts/7.json"]
    assert texts(host.service_bus("billed", "unread").messages) == ["receipts/7.json"]
    assert host.drain() == []


def test_seeding_is_quiet_and_uploading_is_not(host):
    host.blobs["uploads/seeded"] = "a"
    host.cosmos("shop", "log").add({"id": "1", "text": "seeded"})
    host.blobs.upload("receipts/unmatched.txt", "a")
    assert host.drain() == []
    host.blobs.upload("uploads/a/b", "first")
    host.blobs.upload("uploads/a/b", "second")
    host.blobs.upload("uploads/gone", "a")
    del host.blobs["uploads/gone"]
    assert [seen(run) for run in host.drain()] == [{"name": "uploads/a/b"}]
    host.blobs.upload("uploads/a/b", "third")
    assert names(host.drain()) == ["upload"]


def test_the_change_feed_has_the_latest_version_of_each_document_in_batches(host):
    for id, text in ["1a", "2b", "3c", "1d", "4e"]:
        host.cosmos("shop", "log").upsert({"id": id, "text": text})
    assert [seen(run)["docs"] for run in host.drain()] == [["b", "c", "d"], ["e"]]


def test_a_failure_that_a_later_attempt_recovers_is_no_error(host):
    host.queue("jobs").send("fail 4")
    runs = host.drain()
    assert [(seen(run)["count"], run.succeeded) for run in runs] == [
        *[(count, False) for count in (1, 2, 3, 4)],
        (5, True),
    ]
    assert host.queue("jobs").messages == host.queue("jobs-poison").messages == []


def test_a_message_is_poisoned_after_five_attempts_and_says_why(host):
    host.queue("jobs").send("fail")
    host.queue("jobs").send("fine")
    with pytest.raises(Exception, match="no luck with fail") as caught:
        host.drain()
    assert "failed attempt 5 in 'job'" in notes(caught)
    assert "'jobs-poison'" in notes(caught)
    assert [run.succeeded for run in host.invocations].count(False) == 5
    [poisoned] = host.queue("jobs-poison").messages
    assert poisoned.text == "fail"
    assert "ValueError: no luck with fail" in poisoned.reason
    assert (host.queue("jobs").messages, host.drain()) == ([], [])


def test_no_failure_hides_behind_another(host):
    for times in range(10, 23):
        host.queue("jobs").send(f"fail {times}")
    with pytest.raises(Exception, match="no luck with fail 10") as caught:
        host.drain()
    assert "no luck with fail 20" in notes(caught)
    assert "And 2 more" in notes(caught)


def test_a_poison_handler_runs_and_the_failure_is_still_raised(host):
    host.queue("handled").send("a")
    with pytest.raises(Exception, match="never"):
        host.drain()
    assert names(host.invocations) == ["handled"] * 5 + ["handler"]
    assert seen(host.invocations[-1]) == {"body": "a", "count": 1}


def test_a_poison_queue_has_no_poison_queue_of_its_own(host):
    host.queue("handled-poison").send("fail 6")
    assert len(host.drain()) == 1
    assert len(host.clock.advance(timedelta(minutes=59))) == 5
    assert host.clock.advance(timedelta(minutes=1))[0].succeeded


def test_plain_text_on_a_base64_queue_is_poisoned_and_the_function_never_runs(host):
    host.queue("handled").send_raw('{"sku": "A"}')
    with pytest.raises(
        BindingError, match=r"not base64, so 'handled' did not run.*messageEncoding"
    ):
        host.drain()
    [poisoned] = host.queue("handled-poison").messages
    assert (poisoned.json(), "not base64" in poisoned.reason) == ({"sku": "A"}, True)
    assert host.clock.advance(timedelta(days=30)) == host.invocations == []


def test_plain_text_that_happens_to_be_base64_is_decoded(host):
    host.queue("jobs").send_raw("test")
    with pytest.raises(BindingError, match="happens to be valid base64"):
        host.drain()
    host.queue("jobs").send_raw("Zmlu\r\nZQ==")
    assert host.drain()[0].succeeded


def test_a_disabled_function_has_no_listener(host):
    host.queue("ignored").send("a")
    assert host.drain() == []
    assert texts(host.queue("ignored").messages) == ["a"]


def test_a_blob_is_poisoned_after_five_attempts(host):
    host.blobs.upload("uploads/a/b.txt", "fail")
    assert [run.succeeded for run in host.drain(raise_errors=False)] == [False] * 5
    assert host.queue("webjobs-blobtrigger-poison").messages[0].json() == {
        "Type": "BlobTrigger",
        "FunctionId": "Host.Functions.upload",
        "BlobType": "BlockBlob",
        "ContainerName": "uploads",
        "BlobName": "a/b.txt",
        "ETag": host.blobs["uploads/a/b.txt"].etag,
    }
    host.blobs.upload("uploads/a/b.txt", "fail")
    with pytest.raises(Exception, match="no luck"):
        host.drain()


def test_service_bus_redelivers_at_once_and_in_order(host):
    host.service_bus("tasks").send("fail 9")
    host.service_bus("tasks").send("next")
    assert [seen(run)["count"] for run in host.drain()] == [*range(1, 11), 1]
    assert host.service_bus("tasks").dead_letters == []


def test_service_bus_dead_letters_after_ten_deliveries(host):
    host.service_bus("tasks").send(events.ServiceBusMessage("fail", subject="s"))
    with pytest.raises(Exception, match="no luck") as caught:
        host.drain()
    assert "dead letter after 10 deliveries" in notes(caught)
    [dead] = host.service_bus("tasks").dead_letters
    assert (dead.text, dead.subject, dead.delivery_count) == ("fail", "s", 10)
    assert dead.dead_letter_reason == "MaxDeliveryCountExceeded"
    assert (len(host.invocations), host.service_bus("tasks").messages) == (10, [])


def test_delayed_messages_arrive_in_time_order(host):
    due = NOW + timedelta(hours=1)
    host.queue("jobs").send("later", delay=timedelta(hours=2))
    host.service_bus("tasks").send(events.ServiceBusMessage("a", scheduled_enqueue_time=due))
    assert host.clock.advance(timedelta(minutes=59)) == []
    assert names(host.clock.advance(timedelta(hours=2))) == ["task", "job"]


def readings(runs):
    return [seen(run) for run in runs if run.function == "reading"]


def test_a_retry_policy_waits_and_holds_back_later_events(host):
    host.event_hub("readings").send("fail 2")
    host.event_hub("readings").send("next")
    assert names(host.drain()) == ["reading", "second_reader", "second_reader"]
    assert host.clock.advance(timedelta(seconds=9)) == []
    host.clock.advance(timedelta(seconds=11))
    facts = readings(host.invocations)
    assert [(f["body"], f["count"], f["most"]) for f in facts] == [
        *[("fail 2", count, 2) for count in (0, 1, 2)],
        ("next", 0, 2),
    ]
    assert [f["before"] for f in facts[:2]] == ["", "ValueError: no luck with fail 2"]
    assert len({run.id for run in host.invocations}) == 6


def test_invoke_is_one_attempt_whatever_the_policy(host):
    run = host.invoke("reading", "fail", raise_errors=False)
    assert (seen(run)["count"], seen(run)["most"]) == (0, 2)
    assert host.clock.advance(timedelta(hours=1)) == []


def test_a_spent_retry_policy_raises_and_the_hub_moves_on(host):
    host.event_hub("readings").send("fail")
    host.event_hub("readings").send("next")
    with pytest.raises(Exception, match="no luck") as caught:
        host.clock.advance(timedelta(minutes=1))
    assert "failed on all 3 attempts" in notes(caught)
    assert [f["body"] for f in readings(host.invocations)] == ["fail"] * 3 + ["next"]
    assert host.clock.now == NOW + timedelta(minutes=1)


def test_a_hub_does_not_redeliver_without_a_policy(host):
    host.event_hub("readings").send("second")
    with pytest.raises(Exception, match="no luck") as caught:
        host.drain()
    assert "has no retry policy" in notes(caught)
    assert host.clock.advance(timedelta(days=1)) == []


def test_a_failure_that_awaits_its_retry_is_raised_at_reset_unless_expected(host):
    host.event_hub("readings").send("fail")
    host.drain()
    with pytest.raises(Exception, match="no luck") as caught:
        host.reset()
    assert "host.clock.advance()" in notes(caught)
    host.event_hub("readings").send("fail")
    assert not host.drain(raise_errors=False)[0].succeeded


def test_an_output_never_sets_off_a_trigger_on_another_account(host):
    host.account("AzureWebJobsStorage").queue("moves").send("a")
    assert names(host.drain()) == ["move"]
    assert texts(host.account("Other").queue("moves").messages) == ["moved"]
    assert texts(host.account("OtherAgain").queue("moves").messages) == ["moved"]
    with pytest.raises(FxhostError, match=r"account\('AzureWebJobsStorage'\) or .*\('Other'\)"):
        host.queue("moves")


def test_a_plain_accessor_finds_the_account_that_the_bindings_name(host):
    host.queue("far").send("a")
    host.account("Other").blobs["loose/a"] = "a"
    assert host.account("AzureWebJobsStorage").queue("far").messages == []
    assert list(host.account("AzureWebJobsStorage").blobs) == []
    assert (names(host.drain()), host.blobs["loose/a"].text) == (["far"], "a")
    with pytest.raises(FxhostError, match="Did you mean 'Other'"):
        host.account("Othr")


def test_a_function_may_feed_itself_for_a_while(host):
    host.queue("countdown").send(30)
    assert names(host.drain()) == ["countdown"] * 31


def test_reset_empties_every_store_and_keeps_handles_good(host):
    jobs = host.queue("jobs")
    jobs.send("a")
    host.blobs.upload("uploads/a", "a")
    host.service_bus("tasks").send("a")
    host.event_hub("readings").send("a")
    host.table("rows").add({"PartitionKey": "", "RowKey": ""})
    host.cosmos("shop", "log").upsert({"id": "1"})
    host.reset()
    assert host.drain() == list(host.blobs) == host.table("rows").items == []
    assert host.event_hub("readings").messages == host.cosmos("shop", "log").items == []
    jobs.send("b")
    assert names(host.drain()) == ["job"]
