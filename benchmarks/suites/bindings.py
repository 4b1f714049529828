"""Triggers on each worker, and how draining, timers and large blobs grow."""

import gc
import time
import tracemalloc
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, race
from fxhost import FunctionHost, _rpc

APP = """
import azure.functions as func

app = func.FunctionApp()

@app.timer_trigger("x", schedule="0 0 2 * * *")
def timer(x: func.TimerRequest): pass

@app.queue_trigger("x", queue_name="jobs", connection="")
def queue(x: func.QueueMessage): pass

@app.blob_trigger("x", path="inbox/{name}", connection="")
def blob(x: func.InputStream): pass

@app.service_bus_queue_trigger("x", queue_name="jobs", connection="Bus")
def service_bus(x: func.ServiceBusMessage): pass

@app.event_hub_message_trigger("x", event_hub_name="hub", connection="Hub")
def event_hub(x: func.EventHubEvent): pass

@app.event_grid_trigger("x")
def event_grid(x: func.EventGridEvent): pass

@app.cosmos_db_trigger("x", connection="Db", database_name="db", container_name="items")
def cosmos(x: func.DocumentList): pass

@app.sql_trigger("x", table_name="Items", connection_string_setting="Sql")
def sql(x: str): pass

@app.kafka_trigger("x", topic="topic", broker_list="broker")
def kafka(x: func.KafkaEvent): pass

@app.generic_trigger("x", type="mcpToolTrigger", toolName="tool")
def mcp(x): pass

@app.blob_trigger("x", path="large/{name}", connection="")
@app.blob_output("copy", path="copies/{name}", connection="")
def copy_blob(x: bytes, copy: func.Out[bytes]): copy.set(x)
"""

FAMILIES = (
    *("timer", "queue", "blob", "service_bus", "event_hub"),
    *("event_grid", "cosmos", "sql", "kafka", "mcp"),
)
BODY = {"id": "7", "sku": "A"}


def rows(folder: Path) -> Iterator[Row]:
    (folder / "function_app.py").write_text(APP)
    with FunctionHost(folder, worker="process") as process, FunctionHost(folder) as memory:
        for name in FAMILIES:
            payload = None if name == "timer" else BODY
            calls = (partial(host.invoke, name, payload) for host in (memory, process))
            ours, theirs = race(*calls, calls=100)
            yield Row(f"`invoke`, {name.replace('_', ' ')}", ours, "process worker", theirs, 3)
    with FunctionHost(folder) as host:
        yield from _draining(host)
        yield _year(host)
        yield _large_blob(host)


def _drain(host: FunctionHost, count: int) -> float:
    host.reset()
    gc.collect()
    start, queue = time.perf_counter(), host.queue("jobs")
    for _ in range(count):
        queue.send(BODY)
    assert len(host.drain()) == count
    return time.perf_counter() - start


def _draining(host: FunctionHost) -> Iterator[Row]:
    few, many = _drain(host, 10_000), _drain(host, 100_000)
    peaks = []
    for count in (1000, 10_000):
        tracemalloc.start()
        _drain(host, count)
        peaks.append(tracemalloc.get_traced_memory()[1] / count)
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0], f"bytes for each message grew: {peaks}"
    yield Row("Draining 100,000 messages", many, "10 drains of 10,000", few * 10, 1 / 1.2)


def _year(host: FunctionHost) -> Row:
    def advance() -> None:
        host.reset()
        assert len(host.clock.advance(timedelta(days=365))) == 365

    def invoke() -> None:
        host.reset()
        for _ in range(365):
            host.invoke("timer")

    ours, theirs = race(advance, invoke)
    return Row("A year of a daily timer", ours, "365 calls of `invoke`", theirs, 1 / 1.5)


def _large_blob(host: FunctionHost) -> Row:
    data = b"x" * 100_000_000

    def through_the_host() -> None:
        host.reset()
        host.blobs.upload("large/a", data)
        host.drain()

    def protocol_alone() -> None:
        """Into a request and out again; then into each layer of the reply, and out again."""
        request = _rpc.TypedData(bytes=data)
        output = _rpc.ParameterBinding(data=_rpc.TypedData(bytes=request.bytes))
        response = _rpc.InvocationResponse(output_data=[output])
        reply = _rpc.StreamingMessage(invocation_response=response)
        assert reply.invocation_response.output_data[0].data.bytes

    ours, theirs = race(through_the_host, protocol_alone, rounds=3)
    return Row("A 100 MB blob in and out", ours, "the protocol's own copies", theirs, 1 / 1.2)
