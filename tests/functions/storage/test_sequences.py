"""Any sequence of operations has the same outcomes on the embedded store and on Azurite."""

from contextlib import ExitStack

import pytest
from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError
from azure.data.tables import TableClient
from azure.storage.blob import ContainerClient
from azure.storage.queue import QueueClient
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.functions.storage.conftest import new_name


class Session:
    """Each operation takes a key, a text and a number, and returns what can be compared."""

    def __init__(self, client):
        self.client = client
        self.versions = []
        """ETags or messages that earlier operations gave, to be used when they may be stale."""

    def note(self, version):
        self.versions.append(version)

    def condition(self, n):
        if n % 2 and self.versions:
            etag = self.versions[-1 - n // 2 % len(self.versions)]["etag"]
            return {"etag": etag, "match_condition": MatchConditions.IfNotModified}
        return {}

    def perform(self, operation, *arguments):
        try:
            return getattr(self, f"do_{operation}")(*arguments)
        except HttpResponseError as error:
            return type(error), error.status_code


class Blobs(Session):
    kind, create = ContainerClient, "create_container"

    def do_create(self, key, text, n):
        self.note(self.client.get_blob_client(key).upload_blob(text, metadata={"n": str(n)}))

    def do_overwrite(self, key, text, n):
        blob = self.client.get_blob_client(key)
        condition = self.condition(n) if blob.exists() else {}
        self.note(blob.upload_blob(text, overwrite=True, **condition))

    def do_download(self, key, text, n):
        # For a range that starts just past the end, Azurite sends nothing where HTTP says 416.
        n += 0 < n == self.client.get_blob_client(key).get_blob_properties().size
        download = self.client.download_blob(key, *([n, len(text) + 1] if n else []))
        return download.readall(), download.properties.metadata

    def do_tag(self, key, text, n):
        blob = self.client.get_blob_client(key)
        self.note(blob.set_blob_metadata({"m": str(n)}, **self.condition(n * blob.exists())))

    def do_copy(self, key, text, n):
        source = self.client.get_blob_client(KEYS[n % len(KEYS)])
        self.note(self.client.get_blob_client(key).start_copy_from_url(source.url))

    def do_delete(self, key, text, n):
        blob = self.client.get_blob_client(key)
        blob.delete_blob(**self.condition(n * blob.exists()))

    def do_list(self, key, text, n):
        found = self.client.list_blobs(key[: n % 3], include="metadata", results_per_page=n + 1)
        return [(b.name, b.size, b.metadata or {}, b.content_settings.content_md5) for b in found]


class Queues(Session):
    """Azure promises no order, and Azurite moves an updated message back, so none is compared."""

    kind, create = QueueClient, "create_queue"

    def unique(self, text):
        return f"{len(self.versions)}{text}"

    def do_create(self, key, text, n):
        self.note(self.client.send_message(self.unique(text), visibility_timeout=600 * (n == 3)))

    def do_receive(self, key, text, n):
        found = self.client.receive_messages(messages_per_page=n + 1, visibility_timeout=600)
        found = sorted(found, key=lambda message: message.content)
        self.versions += found
        return [(message.content, message.dequeue_count) for message in found]

    def do_update(self, key, text, n):
        held = self.versions[-1 - n % len(self.versions)]
        changes = {"content": self.unique(text), "visibility_timeout": 600 * (key == "a")}
        self.note(self.client.update_message(held, **changes))

    def do_delete(self, key, text, n):
        self.client.delete_message(self.versions[-1 - n % len(self.versions)])

    def do_list(self, key, text, n):
        count = self.client.get_queue_properties().approximate_message_count
        return count, sorted((m.content, m.dequeue_count) for m in self.client.peek_messages(32))


class Tables(Session):
    kind, create = TableClient, "create_table"

    def entity(self, key, text, n):
        return {"PartitionKey": key[0], "RowKey": key.replace("/", "-"), f"p{n % 2}": text, "n": n}

    def do_create(self, *arguments):
        self.note(self.client.create_entity(self.entity(*arguments)))

    def do_upsert(self, key, text, n):
        mode = "merge" if n < 2 else "replace"
        self.note(self.client.upsert_entity(self.entity(key, text, n), mode))

    def do_update(self, key, text, n):
        self.note(self.client.update_entity(self.entity(key, text, n), **self.condition(n)))

    def do_delete(self, key, text, n):
        self.client.delete_entity(self.entity(key, text, n), **self.condition(n))

    def do_list(self, key, text, n):
        query, parameters = "n ge @n or p0 eq @text", {"n": n, "text": text}
        return list(self.client.query_entities(query, parameters=parameters, results_per_page=2))


KEYS = ["a", "a/b", "b é'"]


@pytest.mark.parametrize("service", [Blobs, Queues, Tables])
@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_both_stores_agree(embedded, azurite, service, data):
    operations = [name[3:] for name in vars(service) if name.startswith("do_")]
    step = st.tuples(
        st.sampled_from(operations),
        st.sampled_from(KEYS),
        st.text("ab<&é", max_size=4),
        st.integers(0, 3),
    )
    steps = data.draw(st.lists(step, min_size=6, max_size=12))
    name = new_name()
    with ExitStack() as stack:
        ours, theirs = (
            service(
                stack.enter_context(service.kind.from_connection_string(s, name, retry_total=0))
            )
            for s in (embedded, azurite)
        )
        for session in (ours, theirs):
            getattr(session.client, service.create)()
        for arguments in [("create", "a", "seed", 0), *steps, ("list", "a", "", 0)]:
            assert ours.perform(*arguments) == theirs.perform(*arguments)
