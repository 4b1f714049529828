"""The host's own stores, bindings and triggers, with `storage=` a connection string."""

import os
import socket
from datetime import UTC, datetime, timedelta

import pytest
from azure.data.tables import TableServiceClient
from azure.storage.blob import BlobServiceClient
from azure.storage.queue import QueueServiceClient

from fxhost import BlockedConnectionError, FunctionHost, FxhostError
from fxhost.events import Blob
from tests.functions.conftest import write_app
from tests.functions.storage.azurite import connection_string
from tests.functions.storage.conftest import IDLE_APP

APP = """
STORAGE = {"connection": "AzureWebJobsStorage"}

@app.blob_trigger("blob", "NAME/{name}.csv", **STORAGE)
@app.queue_output("job", "NAME", **STORAGE)
def split(blob: func.InputStream, job: func.Out[str]):
    job.set(blob.read().decode())

@app.queue_trigger("job", "NAME", **STORAGE)
@app.blob_input("rate", "NAME/rate", **STORAGE)
@app.table_input("before", table_name="NAME", filter="n gt 0", **STORAGE)
@app.table_output("row", table_name="NAME", **STORAGE)
def price(job: func.QueueMessage, rate, before, row: func.Out[str]):
    n = int(job.get_body()) * int(rate.read()) + len(json.loads(before))
    row.set(json.dumps({"PartitionKey": "p", "RowKey": job.get_body().decode(), "n": n}))
"""
QUEUES = {"extensions": {"queues": {"maxDequeueCount": 2, "visibilityTimeout": "00:05:00"}}}


@pytest.fixture
def shop(start, storage, name):
    return start(APP.replace("NAME", name), storage=storage, host_json=QUEUES)


def test_bindings_chain(shop, name):
    shop.blobs[f"{name}/rate"] = "10"
    shop.blobs[f"{name}/seeded.csv"] = "9"
    shop.table(name).add({"PartitionKey": "o", "RowKey": "it's", "n": 1})
    shop.blobs.upload(f"{name}/a.csv", "2")
    assert [run.function for run in shop.drain()] == ["split", "price"]
    assert [row["n"] for row in shop.table(name).items] == [1, 21]
    assert shop.drain() == []
    shop.reset()
    assert (shop.table(name).items, f"{name}/rate" in shop.blobs) == ([], False)


def test_what_a_client_writes_sets_off_triggers(shop, name):
    shop.blobs[f"{name}/rate"] = "10"
    shop.queue(name).send("1")
    connection = os.environ["AzureWebJobsStorage"]  # noqa: SIM112
    container = BlobServiceClient.from_connection_string(connection).get_container_client(name)
    container.upload_blob("a.csv", "2")
    QueueServiceClient.from_connection_string(connection).get_queue_client(name).send_message(
        "Mw=="
    )
    shop.drain()
    assert [row["RowKey"] for row in shop.table(name).items] == ["1", "2", "3"]


def test_retries_and_delays_follow_the_virtual_clock(shop, name):
    shop.queue(name).send("no number", delay=timedelta(days=1))
    assert [message.text for message in shop.queue(name).messages] == ["no number"]
    assert shop.drain() == []
    assert len(shop.clock.advance(timedelta(days=1, minutes=4), raise_errors=False)) == 1
    assert len(shop.clock.advance(timedelta(minutes=1), raise_errors=False)) == 1
    assert shop.queue(name).messages == []
    assert [message.text for message in shop.queue(f"{name}-poison").messages] == ["no number"]


def test_a_test_reads_back_what_it_put(shop, name):
    path = f"{name}/a b/é?#%"
    headers = {"Content-Encoding": "gzip"}
    shop.blobs[path] = Blob(b"\xff", content_type="a/b", metadata={"Key": "v"}, headers=headers)
    blob = shop.blobs[path]
    assert (blob.bytes, blob.content_type, blob.metadata) == (b"\xff", "a/b", {"Key": "v"})
    assert blob.headers == headers
    assert path in list(shop.blobs)
    del shop.blobs[path]
    assert path not in shop.blobs

    row = {"PartitionKey": "", "RowKey": "r", "big": 2**40, "day": datetime(2030, 1, 1, tzinfo=UTC)}
    shop.table(name).add(row | {"gone": b"x"})
    shop.table(name).add(row)
    assert shop.table(name).items == [row]

    for n in range(40):
        shop.queue(name).send(str(n))
    assert [message.json() for message in shop.queue(name).messages] == list(range(40))


def test_blobs_are_counted_once_though_two_connections_lead_to_them(shop, name):
    before = len(shop.blobs)
    shop.account(name="other").blobs[f"{name}/a"] = "a"
    assert len(shop.blobs) == len(list(shop.blobs)) == before + 1


def test_a_misspelt_name_gets_the_stores_that_the_host_created(shop):
    shop.blobs.create_container("visits")
    shop.queue("visits").create()
    shop.table("visits").create()
    for read in ("blobs.get('vists/a')", "queue('vists').messages", "table('vists').items"):
        with pytest.raises(FxhostError, match="Did you mean 'visits'"):
            eval(f"shop.{read}")


def test_a_host_removes_only_what_it_created(tmp_path, azurite, name):
    blobs, queues, tables = (
        kind.from_connection_string(azurite)
        for kind in (BlobServiceClient, QueueServiceClient, TableServiceClient)
    )
    container, queue, table = (
        blobs.create_container(name),
        queues.create_queue(name),
        tables.create_table(name),
    )
    container.upload_blob("old.csv", "1")
    container.upload_blob("changed", "1")
    queue.send_message("theirs")
    table.create_entity({"PartitionKey": "p", "RowKey": "theirs"})

    folder = write_app(tmp_path, APP.replace("NAME", name))
    with FunctionHost(folder, storage=azurite, functions=["split"]) as host:
        assert host.drain() == []
        for place in (name, f"{name}own", f"{name}shared"):
            host.blobs[f"{place}/ours"] = host.blobs[f"{place}/changed"] = "2"
            host.queue(place).create()
            host.queue(place).send("ours")
            host.table(place).add({"PartitionKey": "p", "RowKey": "ours"})
        blobs.get_blob_client(f"{name}shared", "theirs").upload_blob("3")
        queues.get_queue_client(f"{name}shared").send_message("theirs")
        tables.get_table_client(f"{name}shared").create_entity({"PartitionKey": "", "RowKey": "t"})

    assert list(container.list_blob_names()) == ["changed", "old.csv"]
    assert [message.content for message in queue.peek_messages(5)] == ["theirs"]
    assert [row["RowKey"] for row in table.list_entities()] == ["theirs"]
    for left in (blobs.list_containers(), queues.list_queues(), tables.list_tables()):
        assert [x.name for x in left if x.name.startswith(name)] == [name, f"{name}shared"]


def test_a_queue_too_long_to_show_is_refused_and_not_cut_short(start, azurite, name):
    queue = QueueServiceClient.from_connection_string(azurite).create_queue(name)
    for _ in range(33):
        queue.send_message("")
    with pytest.raises(FxhostError, match="shows only 32 of the 33"):
        _ = start(IDLE_APP, storage=azurite).queue(name).messages


def test_an_endpoint_outside_allow_hosts_is_refused(start):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        storage = connection_string([listener.getsockname()[1]] * 3)
        with pytest.raises(BlockedConnectionError, match=r"127\.0\.0\.1, which is not in allow_h"):
            start(IDLE_APP, storage=storage, allow_hosts=[])
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_an_emulator_that_is_not_running_is_named(start):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        port = silent.getsockname()[1]
        with pytest.raises(FxhostError, match=rf"does not answer at 127\.0\.0\.1:{port}.*Start it"):
            start(IDLE_APP, storage=connection_string([port] * 3))


@pytest.mark.parametrize(
    "storage", ["azurite", True, "AccountName=shop;AccountKey=secret", "BlobEndpoint=http://[::1]"]
)
def test_a_bad_storage_option_is_explained_without_its_value(start, storage):
    with pytest.raises(
        FxhostError, match=r"storage must be.*connection string for Azurite"
    ) as raised:
        start(IDLE_APP, storage=storage)
    assert "secret" not in str(raised.value)
