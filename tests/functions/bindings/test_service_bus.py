"""Dead letters, sessions and locks."""

from datetime import timedelta

import pytest

from fxhost import BindingError, events
from tests.functions.bindings.conftest import names, seen, texts

APP = """
@app.service_bus_queue_trigger("msg", queue_name="doomed", connection="Bus")
def doomed(msg: func.ServiceBusMessage):
    raise ValueError("never")

@app.service_bus_queue_trigger("msg", queue_name="doomed/$DeadLetterQueue", connection="Bus")
def undertaker(msg: func.ServiceBusMessage):
    see(source=msg.dead_letter_source)
    fail_until(msg.get_body(), 1)

@app.service_bus_queue_trigger("batch", queue_name="chats", connection="Bus", cardinality="many",
                               is_sessions_enabled=True)
def chat(batch: List[func.ServiceBusMessage]):
    see(session=batch[0].session_id, bodies=[m.get_body().decode() for m in batch])
    for m in batch:
        fail_until(m.get_body(), m.delivery_count)

@app.generic_trigger("msg", type="serviceBusTrigger", queueName="manual", connection="Bus",
                     autoCompleteMessages=False)
def manual(msg: func.ServiceBusMessage):
    pass
"""


def test_dead_letters_can_have_a_trigger(host):
    host.service_bus("doomed").send("a")
    runs = host.drain(raise_errors=False)
    assert names(runs) == ["doomed"] * 10 + ["undertaker"]
    assert seen(runs[-1]) == {"source": "doomed"}
    assert host.service_bus("doomed").dead_letters == []
    host.service_bus("doomed").send("fail")
    assert len(host.drain(raise_errors=False)) == 20
    assert texts(host.service_bus("doomed").dead_letters) == ["fail"]


def test_a_batch_holds_one_session_and_fails_as_one(host):
    for session, body in [("a", "1"), ("b", "2"), ("a", "fail 1")]:
        host.service_bus("chats").send(events.ServiceBusMessage(body, session_id=session))
    assert [(*seen(run).values(), run.succeeded) for run in host.drain()] == [
        ("a", ["1", "fail 1"], False),
        ("b", ["2"], True),
        ("a", ["1", "fail 1"], True),
    ]
    host.service_bus("chats").send("no session")
    with pytest.raises(BindingError, match="no session id"):
        host.drain()


def test_a_message_that_is_never_completed_returns_when_its_lock_lapses(host):
    host.service_bus("manual").send("a")
    assert len(host.drain()) == len(host.clock.advance(timedelta(minutes=1))) == 1
    with pytest.raises(BindingError, match="never completed"):
        host.clock.advance(timedelta(hours=1))
    assert len(host.invocations) == 10
