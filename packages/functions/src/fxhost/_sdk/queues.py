"""The operations of the queue service."""

from datetime import UTC, datetime, timedelta

from fxhost._sdk import wire
from fxhost._sdk.wire import Reply, Request, element
from fxhost._stores.queues import TIME_TO_LIVE, MemoryQueues, StoredMessage
from fxhost._stores.rules import StoreError

MOST_AT_ONCE = 32
WEEK = TIME_TO_LIVE // timedelta(seconds=1)
NEVER = datetime.max.replace(tzinfo=UTC)


def list_queues(queues: MemoryQueues, request: Request) -> Reply:
    def entry(name: str) -> str:
        metadata = wire.listed_metadata(request, queues.metadata(name))
        return element("Queue", Name=name, Metadata=metadata)

    names = wire.names_asked_for(request, queues.names())
    return wire.listing(request, "Queues", ((name, entry(name)) for name in names))


def create_queue(queues: MemoryQueues, request: Request) -> Reply:
    if not queues.exists(request.root):
        queues.ensure(request.root)
        queues.set_metadata(request.root, request.metadata)
        return Reply(201)
    if queues.metadata(request.root) != request.metadata:
        raise StoreError(f"The queue {request.root!r} exists.", 409, "QueueAlreadyExists")
    return Reply(204)


def get_queue(queues: MemoryQueues, request: Request) -> Reply:
    headers = wire.metadata_headers(queues.metadata(request.root))
    count = queues.count(request.root)
    return Reply(200, headers | {"x-ms-approximate-messages-count": str(count)})


def set_metadata(queues: MemoryQueues, request: Request) -> Reply:
    queues.set_metadata(request.root, request.metadata)
    return Reply(204)


def delete_queue(queues: MemoryQueues, request: Request) -> Reply:
    queues.drop(request.root)
    return Reply(204)


def put_message(queues: MemoryQueues, request: Request) -> Reply:
    life, delay = request.number("messagettl", WEEK, -1), _visibility(request, 0, 0)
    time_to_live = timedelta.max if life == -1 else timedelta(seconds=life)
    if time_to_live <= delay:
        raise StoreError(
            "A message must become visible before it expires.", 400, "InvalidQueryParameterValue"
        )
    chosen = time_to_live if "messagettl" in request.query else None
    message = queues.put(request.root, _text(request), delay, chosen)
    return _messages(201, [message], text=False)


def get_messages(queues: MemoryQueues, request: Request) -> Reply:
    count = request.number("numofmessages", 1, 1, MOST_AT_ONCE)
    if request.query.get("peekonly") == "true":
        return _messages(200, queues.peek(request.root, count), receipt=False)
    return _messages(200, queues.receive(request.root, count, _visibility(request, 30, 1)))


def clear_messages(queues: MemoryQueues, request: Request) -> Reply:
    queues.clear(request.root)
    return Reply(204)


def update_message(queues: MemoryQueues, request: Request) -> Reply:
    text = _text(request) if request.body else None
    message = queues.update(*_held(request), _visibility(request, 0, 0), text)
    visible = wire.http_date(message.visible_at)
    return Reply(204, {"x-ms-popreceipt": message.pop_receipt, "x-ms-time-next-visible": visible})


def delete_message(queues: MemoryQueues, request: Request) -> Reply:
    queues.delete(*_held(request))
    return Reply(204)


def _held(request: Request) -> tuple[str, str, str]:
    return request.root, request.path.rpartition("/")[2], request.query["popreceipt"]


def _text(request: Request) -> str:
    return request.xml().findtext("MessageText", "")


def _visibility(request: Request, default: int, least: int) -> timedelta:
    return timedelta(seconds=request.number("visibilitytimeout", default, least, WEEK))


def _messages(
    status: int, messages: list[StoredMessage], *, text: bool = True, receipt: bool = True
) -> Reply:
    entries = (
        element(
            "QueueMessage",
            MessageId=message.id,
            InsertionTime=message.inserted,
            ExpirationTime=message.expires or NEVER,
            PopReceipt=message.pop_receipt if receipt else None,
            TimeNextVisible=message.visible_at if receipt else None,
            DequeueCount=message.dequeue_count if text else None,
            MessageText=message.text if text else None,
        )
        for message in messages
    )
    return wire.xml_reply(status, element("QueueMessagesList", *entries))
