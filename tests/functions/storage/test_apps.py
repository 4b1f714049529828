"""Apps that use clients of their own. The guard is on, so no request can leave the machine."""

import json
import os
import re
import socket
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from azure.core.exceptions import AzureError
from azure.data.tables import TableClient
from azure.storage.blob import BlobClient, BlobServiceClient, ContainerClient, generate_blob_sas
from azure.storage.queue import QueueClient

from fxhost import BlockedConnectionError, FunctionHost, FxhostError
from tests.functions.conftest import write_app

REAL = "DefaultEndpointsProtocol=https;AccountName=shop;AccountKey=c2VjcmV0c2VjcmV0"
SETTINGS = {
    "AzureWebJobsStorage": REAL,
    "Development": "UseDevelopmentStorage=true",
    "Identity__blobServiceUri": "https://media.blob.core.windows.net/",
    "Identity__queueServiceUri": "https://media.queue.core.windows.net",
    "Signed": "BlobEndpoint=https://media.blob.core.windows.net;SharedAccessSignature=sv=1&sig=secret",
}
FILES = {"local.settings.json": json.dumps({"Values": SETTINGS})}
APP = """
from azure.data.tables import TableServiceClient
from azure.data.tables.aio import TableServiceClient as AsyncTables
from azure.storage.blob import BlobServiceClient
from azure.storage.blob.aio import BlobClient as AsyncBlob
from azure.storage.queue import QueueClient, TextBase64EncodePolicy

class NoTokens:
    def get_token(self, *scopes, **options):
        raise AssertionError("asked for a token")

    async def close(self):
        pass

CONNECTION = os.environ["AzureWebJobsStorage"]
blobs = BlobServiceClient.from_connection_string(CONNECTION)
inbox = blobs.create_container("inbox")
jobs = QueueClient.from_connection_string(
    CONNECTION, "jobs", message_encode_policy=TextBase64EncodePolicy()
)
jobs.create_queue()

@app.route("copy/{name}")
def copy(req):
    name = req.route_params["name"]
    inbox.upload_blob(name, blobs.get_blob_client("seeds", name).download_blob().readall())
    return "copied"

@app.blob_trigger("blob", "inbox/{name}", "AzureWebJobsStorage")
def enqueue(blob: func.InputStream):
    jobs.send_message(blob.read().decode(), visibility_timeout=3600)

@app.queue_trigger("message", "jobs", "AzureWebJobsStorage")
async def record(message: func.QueueMessage):
    async with AsyncTables.from_connection_string(CONNECTION) as tables:
        table = await tables.create_table_if_not_exists("done")
        await table.upsert_entity({"PartitionKey": "p", "RowKey": message.get_body().decode()})

@app.route("identity")
async def identity(req):
    service = BlobServiceClient(os.environ["Identity__blobServiceUri"], NoTokens())
    source = service.get_blob_client("photos", "a")
    service.get_blob_client("photos", "b").start_copy_from_url(source.url)
    url = "https://media.blob.core.windows.net"
    async with AsyncBlob(url, "photos", "b", credential=NoTokens()) as blob:
        text = await (await blob.download_blob()).readall()
    tables = TableServiceClient(url.replace("blob", "table"), credential=NoTokens())
    tables.create_table_if_not_exists("seen")
    return text.decode()

@app.route("lease")
def lease(req):
    try:
        inbox.acquire_lease()
    except Exception:
        return "someone else has it"
"""


def test_an_app_with_its_own_clients_runs_unchanged(start, worker):
    host = start(APP, FILES, worker=worker)
    for _ in range(2):
        host.blobs["seeds/a"] = "first"
        assert host.http.get("/api/copy/a").text == "copied"
        assert host.blobs["inbox/a"].text == "first"
        assert [run.function for run in host.drain()] == ["enqueue"]
        assert host.queue("jobs").messages[0].text == "first"
        assert host.clock.advance(timedelta(minutes=59)) == []
        assert [run.function for run in host.clock.advance(timedelta(minutes=1))] == ["record"]
        assert host.table("done").items == [{"PartitionKey": "p", "RowKey": "first"}]
        host.reset()

    host.account("Identity").blobs["photos/a"] = "smile"
    assert host.http.get("/api/identity").text == "smile"
    assert "photos/b" not in host.account("AzureWebJobsStorage").blobs
    with pytest.raises(FxhostError, match=r"does not support leases.*Azurite") as caught:
        host.http.get("/api/lease")
    assert "'lease' caught this" in caught.value.__notes__[0]
    assert host.http.get("/api/identity").text == "smile"


def test_what_an_app_creates_at_import_is_there_for_every_host(tmp_path):
    folder = write_app(tmp_path, APP + 'jobs.send_message("hello")\n', FILES)
    for fresh in (None, None, True, None):
        with FunctionHost(folder, fresh=fresh) as host:
            host.blobs["seeds/a"] = "first"
            assert host.http.get("/api/copy/a").text == "copied"
            assert [message.text for message in host.queue("jobs").messages] == ["hello"]


def test_unit_tests_reach_embedded_stores_under_an_app_table(project):
    write_app(project.root, APP, FILES)
    tests = """
    import function_app

    def test_without_a_host():
        function_app.inbox.upload_blob("mine", b"data")
        assert function_app.inbox.download_blob("mine").readall() == b"data"

    def test_with_a_host(function_host):
        assert list(function_host.blobs) == []
        function_app.inbox.upload_blob("mine", b"other")
        assert function_host.blobs["inbox/mine"].text == "other"
    """
    project.write({"testconfig.toml": "[app]", "test_it.py": tests})
    result = project.python("-m", "pytest", "-p", "no:asyncio")
    assert "2 passed" in result.stdout, result.stdout


def test_a_client_with_a_token_credential_reaches_azurite(start, azurite):
    app = APP.replace('blobs.create_container("inbox")', "None").replace("jobs.create_queue()", "")
    host = start(app, FILES, storage=azurite)
    host.blobs["photos/a"] = "smile"
    assert host.http.get("/api/identity").text == "smile"
    assert host.blobs["photos/b"].text == "smile"


@pytest.fixture
def idle(start):
    def idle(**options):
        return start('@app.route("a")\ndef a(req): ...', FILES, **options)

    return idle


def test_no_storage_setting_keeps_its_secret_or_its_host(idle):
    host = idle(allow_hosts="*")
    for name in ("AzureWebJobsStorage", "Development", "Signed"):
        assert "secret" not in os.environ[name]
        assert "c2VjcmV0" not in os.environ[name]
        client = ContainerClient.from_connection_string(os.environ[name], "box")
        assert urlsplit(client.url).hostname.endswith(".invalid")
        client.create_container()
        client.upload_blob("who", name)
        assert host.account(name).blobs["box/who"].text == name
    assert host.account("Identity").blobs["box/who"].text == "Signed"
    assert os.environ["Identity__queueServiceUri"].endswith(".invalid")  # noqa: SIM112


def test_other_settings_are_left_as_they_are(idle):
    others = {
        "AZURITE_CONNECTION": "UseDevelopmentStorage=true",
        "SignalR__serviceUri": "https://shop.service.signalr.net",
        "Placeholder__serviceUri": "https://[account]:port",
        "Cosmos": "AccountEndpoint=https://localhost:8081/;AccountKey=a2V5",
    }
    idle(settings=others)
    assert {name: os.environ[name] for name in others} == others


def test_the_emulators_usual_address_in_code_is_the_embedded_store(idle):
    host = idle(allow_hosts=[])
    host.account("Development").queue("jobs").send_raw("hello")
    client = QueueClient.from_connection_string("UseDevelopmentStorage=true", "jobs")
    assert client.receive_message().content == "hello"


def test_only_an_account_that_is_allowed_by_name_and_in_no_setting_is_left_to_the_network(start):
    from fxhost._sdk.transport import _claimed

    start('@app.route("a")\ndef a(req): ...', FILES, allow_hosts=["*.blob.core.windows.net"])
    assert not _claimed("https://other.blob.core.windows.net/a")
    assert _claimed("https://other.queue.core.windows.net/a")
    assert _claimed("https://shop.blob.core.windows.net/a")
    assert _claimed("https://media.blob.core.windows.net/a")


def test_visibility_and_expiry_follow_the_virtual_clock(idle):
    now = datetime(2030, 1, 1, tzinfo=UTC)
    host = idle(now=now)
    queue = QueueClient.from_connection_string(REAL, "jobs")
    queue.create_queue()
    assert queue.send_message("a", time_to_live=100).inserted_on == now
    assert queue.receive_message(visibility_timeout=60).next_visible_on == now + timedelta(
        minutes=1
    )
    host.clock.advance(timedelta(seconds=59))
    assert queue.peek_messages() == []
    host.clock.advance(timedelta(seconds=1))
    assert [message.dequeue_count for message in queue.peek_messages()] == [1]
    host.clock.advance(timedelta(seconds=40))
    assert queue.receive_message() is None
    assert host.queue("jobs").messages == []


def test_after_a_week_only_the_test_still_sees_a_message(idle):
    host = idle()
    queue = QueueClient.from_connection_string(REAL, "jobs")
    host.queue("jobs").send_raw("from the host")
    queue.send_message("from a client")
    queue.send_message("for ever", time_to_live=-1)
    host.queue("jobs").send_raw("held back", delay=timedelta(days=7))
    host.clock.advance(timedelta(days=7, seconds=-1))
    assert len(queue.peek_messages(9)) == 3
    host.clock.advance(timedelta(seconds=1))
    assert queue.get_queue_properties().approximate_message_count == 2
    assert [message.content for message in queue.receive_messages()] == ["for ever", "held back"]
    assert [m.text for m in host.queue("jobs").messages[:2]] == ["from the host", "from a client"]


@pytest.mark.parametrize(
    ("client", "create", "read"),
    [
        (ContainerClient, "create_container", "list_blobs"),
        (QueueClient, "create_queue", "peek_messages"),
        (TableClient, "create_table", "list_entities"),
    ],
)
def test_a_client_that_is_cached_across_tests_is_told_why_its_store_is_gone(
    idle, name, client, create, read
):
    host, cached = idle(), client.from_connection_string(REAL, name)
    getattr(cached, create)()
    host.reset()
    with pytest.raises(AzureError, match=r"did create it earlier.*lru_cache"):
        list(getattr(cached, read)())


def test_a_signed_address_is_made_and_read(idle):
    host = idle()
    host.blobs["box/a\x01"] = "text"
    service = BlobServiceClient("https://shop.blob.core.windows.net", FailingCredential())
    start, end = host.clock.now, host.clock.now + timedelta(hours=1)
    key = service.get_user_delegation_key(start, end)
    (name,) = (blob.name for blob in service.get_container_client("box").list_blobs())
    sas = generate_blob_sas(
        "shop", "box", name, user_delegation_key=key, permission="r", expiry=end
    )
    url = f"{service.get_blob_client('box', name).url}?{sas}"
    assert BlobClient.from_blob_url(url).download_blob().readall() == b"text"
    service.get_blob_client("box", "b").upload_blob_from_url(url)
    assert host.blobs["box/b"].text == "text"


class FailingCredential:
    def get_token(self, *scopes, **options):
        raise AssertionError("asked for a token")


def test_a_client_with_another_kind_of_url_is_refused_without_a_token(idle):
    idle(allow_hosts=[])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"https://127.0.0.1:{listener.getsockname()[1]}/shop"
        with pytest.raises(BlockedConnectionError) as caught:
            ContainerClient(url, "box", FailingCredential()).exists()
    assert "a URL of Azure's own form" in caught.value.__notes__[0]


UNSUPPORTED = {
    "AppendBlob": lambda box: box.get_blob_client("a").create_append_blob(),
    "snapshots": lambda box: box.get_blob_client("a").create_snapshot(),
    "versionid": lambda box: box.download_blob("a", version_id="1"),
    "x-ms-tags": lambda box: box.upload_blob("b", b"", tags={"a": "b"}),
    "x-ms-lease-id": lambda box: box.delete_blob("a", lease="1"),
    "delete_blobs": lambda box: box.delete_blobs("a"),
    "outside": lambda box: box.get_blob_client("b").start_copy_from_url("https://a.invalid/b"),
    "transaction": lambda box: TableClient(
        "https://shop.table.core.windows.net", "rows", credential=FailingCredential()
    ).submit_transaction([("create", {"PartitionKey": "a", "RowKey": "b"})]),
}


@pytest.mark.parametrize("feature", UNSUPPORTED)
def test_what_is_not_covered_fails_by_name(idle, feature):
    idle().blobs["box/a"] = "text"
    box = ContainerClient("https://shop.blob.core.windows.net", "box", FailingCredential())
    with pytest.raises(FxhostError, match=f"{feature}.*Azurite") as raised:
        UNSUPPORTED[feature](box)
    assert not isinstance(raised.value, AzureError | BlockedConnectionError)


@pytest.mark.parametrize(
    ("client", "read"),
    [
        (ContainerClient, "list_blobs"),
        (QueueClient, "peek_messages"),
        (TableClient, "list_entities"),
    ],
)
def test_a_missing_store_comes_with_the_call_that_creates_it(idle, client, read):
    host = idle()
    connection = "DefaultEndpointsProtocol=https;AccountName=incode;AccountKey=YQ=="
    read = getattr(client.from_connection_string(connection, "made"), read)
    with pytest.raises(AzureError, match="'made' does not exist") as caught:
        list(read())
    eval(re.search(r"host\.account\(name='incode'\)\S+\)", str(caught.value))[0], {"host": host})
    assert list(read()) == []


def test_a_closed_client_fails_as_in_azure(idle):
    idle()
    with ContainerClient.from_connection_string(REAL, "box") as box:
        box.create_container()
    with pytest.raises(ValueError, match="already been closed"):
        box.exists()


def test_a_blob_seeded_before_the_start_is_there_at_import(tmp_path, worker):
    script = """
        from azure.storage.blob import BlobClient
        blob = BlobClient.from_connection_string(os.environ["AzureWebJobsStorage"], "config", "a")
        MODE = blob.download_blob().readall().decode()

        @app.route()
        def mode(req): return MODE
    """
    host = FunctionHost(write_app(tmp_path, script), fresh=True, worker=worker)
    host.blobs["config/a"] = "seeded"
    with host:
        assert host.http.get("/api/mode").text == "seeded"
