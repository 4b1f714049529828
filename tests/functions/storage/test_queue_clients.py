"""Each test runs on the embedded store and on Azurite, with a sync and an async client."""

from datetime import timedelta

import pytest
from azure.core.exceptions import HttpResponseError, ResourceExistsError, ResourceNotFoundError

from tests.functions.storage.conftest import Refusal


@pytest.fixture
def queue(connect, name):
    return connect("Queue").create_queue(name)


def test_queues_are_created_listed_and_deleted(connect, name):
    service = connect("Queue")
    queue = service.create_queue(name, metadata={"team": "a"})
    service.create_queue(f"{name}-b")
    for metadata in ({"team": "a"}, {"team": "b"}):
        with Refusal(ResourceExistsError):
            queue.create_queue(metadata=metadata)
    queue.set_queue_metadata({"team": "c"})
    assert queue.get_queue_properties().metadata == {"team": "c"}
    listed = service.list_queues(name, include_metadata=True, results_per_page=1)
    assert [(q.name, q.metadata or {}) for q in listed] == [
        (name, {"team": "c"}),
        (f"{name}-b", {}),
    ]

    queue.delete_queue()
    for use in (queue.delete_queue, queue.peek_messages, lambda: queue.send_message("a")):
        with Refusal(ResourceNotFoundError, "QueueNotFound"):
            use()


def test_messages_are_sent_peeked_received_and_deleted(queue):
    texts = ["one", "<two> & é", " three\n"]
    sent = [queue.send_message(text) for text in texts]
    assert sent[0].expires_on - sent[0].inserted_on == timedelta(days=7)
    assert [(m.content, m.dequeue_count) for m in queue.peek_messages(2)] == [
        (text, 0) for text in texts[:2]
    ]
    first = queue.receive_message()
    assert (first.id, first.content, first.dequeue_count) == (sent[0].id, "one", 1)
    assert [m.content for m in queue.receive_messages(messages_per_page=5)] == texts[1:]
    assert queue.receive_message() is None
    assert queue.get_queue_properties().approximate_message_count == 3

    with Refusal(HttpResponseError, "PopReceiptMismatch"):
        queue.delete_message(sent[0])
    queue.delete_message(first)
    with Refusal(ResourceNotFoundError, "MessageNotFound"):
        queue.delete_message(first)
    queue.clear_messages()
    assert queue.get_queue_properties().approximate_message_count == 0


def test_a_message_is_updated_and_shown_again(queue):
    queue.send_message("hidden", visibility_timeout=600, time_to_live=-1)
    queue.send_message("old")
    queue.update_message(queue.receive_message(), content="new", visibility_timeout=0)
    assert [(m.content, m.dequeue_count) for m in queue.receive_messages()] == [("new", 2)]


def test_the_limits_of_a_queue_hold(queue):
    queue.send_message("x" * 65536)
    with Refusal(HttpResponseError, "RequestBodyTooLarge"):
        queue.send_message("x" * 65537)
    with Refusal(HttpResponseError, "OutOfRangeQueryParameterValue"):
        list(queue.receive_messages(messages_per_page=33))
    with Refusal(HttpResponseError, "InvalidQueryParameterValue"):
        queue.send_message("late", visibility_timeout=10, time_to_live=5)
