"""Each test runs on the embedded store and on Azurite, with a sync and an async client."""

import gzip
import hashlib
import io
from datetime import UTC, datetime

import pytest
from azure.core import MatchConditions
from azure.core.exceptions import (
    HttpResponseError,
    ResourceExistsError,
    ResourceModifiedError,
    ResourceNotFoundError,
)
from azure.storage.blob import BlobBlock, ContentSettings

from tests.functions.storage.conftest import Refusal

DATA = bytes(range(256)) * 4
PAST, FUTURE = datetime(2001, 1, 1, tzinfo=UTC), datetime(2999, 1, 1, tzinfo=UTC)


@pytest.fixture
def container(connect, name):
    return connect("Blob").create_container(name)


@pytest.fixture
def blob(container):
    return container.get_blob_client("folder/a.txt")


def test_containers_are_created_listed_and_deleted(connect, name):
    service = connect("Blob")
    container = service.get_container_client(name)
    assert not container.exists()
    container.create_container(metadata={"Team": "a"}, public_access="blob")
    service.create_container(f"{name}-b")
    with Refusal(ResourceExistsError, "ContainerAlreadyExists"):
        container.create_container()
    properties = container.get_container_properties()
    assert (properties.metadata, properties.public_access) == ({"Team": "a"}, "blob")

    container.set_container_metadata({"team": "b"})
    listed = service.list_containers(name, include_metadata=True, results_per_page=1)
    assert [(c.name, c.metadata or {}) for c in listed] == [
        (name, {"team": "b"}),
        (f"{name}-b", {}),
    ]

    container.delete_container()
    for use in (container.delete_container, lambda: container.upload_blob("a", b"")):
        with Refusal(ResourceNotFoundError, "ContainerNotFound"):
            use()
    with Refusal(ResourceNotFoundError, "ContainerNotFound"):
        list(container.list_blobs())
    with Refusal(HttpResponseError, "InvalidResourceName"):
        service.create_container("Not_valid")


def test_a_blob_is_uploaded_downloaded_and_deleted(blob):
    assert not blob.exists()
    blob.upload_blob(b"")
    assert blob.download_blob().readall() == b""
    with Refusal(ResourceExistsError, "BlobAlreadyExists"):
        blob.upload_blob(b"again")
    for data in ("grüß", io.BytesIO("grüß".encode()), iter([b"gr", "üß".encode()])):
        blob.upload_blob(data, overwrite=True)
        assert blob.download_blob(encoding="utf-8").readall() == "grüß"
    blob.delete_blob()
    for use in (blob.download_blob, blob.get_blob_properties, blob.delete_blob):
        with Refusal(ResourceNotFoundError, "BlobNotFound"):
            use()


def test_a_range_is_downloaded(blob):
    blob.upload_blob(DATA, validate_content=True)
    assert blob.download_blob(10, 5, validate_content=True).readall() == DATA[10:15]
    assert blob.download_blob(1000, 500).readall() == DATA[1000:]
    assert blob.download_blob(1000).readall() == DATA[1000:]
    with Refusal(HttpResponseError, "InvalidRange"):
        blob.download_blob(2000)


def test_a_large_blob_travels_in_pieces(connect, name):
    sizes = ("max_single_put_size", "max_block_size", "max_single_get_size", "max_chunk_get_size")
    service = connect("Blob", **dict.fromkeys(sizes, 300), min_large_block_upload_threshold=1)
    blob = service.create_container(name).get_blob_client("large")
    blob.upload_blob(io.BytesIO(DATA), max_concurrency=2, metadata={"a": "b"})
    assert [block.size for block in blob.get_block_list()[0]] == [300, 300, 300, 124]
    assert blob.download_blob(max_concurrency=2).readall() == DATA
    assert [len(chunk) for chunk in blob.download_blob().chunks()] == [300, 300, 300, 124]
    properties = blob.get_blob_properties()
    assert (properties.metadata, properties.content_settings.content_md5) == ({"a": "b"}, None)
    with Refusal(ResourceExistsError):
        blob.upload_blob(DATA)


def test_staged_blocks_are_no_blob_until_they_are_committed(blob):
    blob.stage_block("1", b"one")
    blob.stage_block("2", b"two")
    assert not blob.exists()
    assert [block.id for block in blob.get_block_list("all")[1]] == ["1", "2"]
    with Refusal(HttpResponseError, "InvalidBlobOrBlock"):
        blob.stage_block("longer", b"x")
    with Refusal(HttpResponseError, "InvalidBlockList"):
        blob.commit_block_list([BlobBlock("9")])
    blob.commit_block_list([BlobBlock("2"), BlobBlock("1")])
    blob.stage_block("3", b"three")
    blob.commit_block_list([BlobBlock("1"), BlobBlock("3")])
    assert blob.download_blob().readall() == b"onethree"


def test_properties_and_metadata_are_kept_and_replaced(container, blob):
    settings = ContentSettings("text/csv", None, "de", "attachment", "no-cache")
    etag = blob.upload_blob(DATA, content_settings=settings, metadata={"Owner": "a<b"})["etag"]
    settings.content_md5 = bytearray(hashlib.md5(DATA).digest())
    (listed,) = container.list_blobs(include=["metadata"])
    for found in (blob.get_blob_properties(), blob.download_blob().properties, listed):
        assert (found.name, found.container) == ("folder/a.txt", container.container_name)
        assert (found.size, found.blob_type) == (len(DATA), "BlockBlob")
        assert found.content_settings == settings
        assert found.metadata == {"Owner": "a<b"}
        assert found.etag.strip('"') == etag.strip('"')
        assert PAST < found.creation_time <= found.last_modified
        assert found.lease.state == "available"

    assert blob.set_blob_metadata({"other": "1"})["etag"] != etag
    blob.set_http_headers(ContentSettings("text/plain"))
    found = blob.get_blob_properties()
    assert (found.metadata, found.content_settings) == (
        {"other": "1"},
        ContentSettings("text/plain"),
    )
    with Refusal(HttpResponseError, "InvalidMetadata"):
        blob.set_blob_metadata({"no-hyphens": "1"})


def test_a_compressed_blob_is_decompressed_unless_the_caller_objects(blob):
    packed = gzip.compress(DATA)
    blob.upload_blob(packed, content_settings=ContentSettings(content_encoding="gzip"))
    assert blob.download_blob().readall() == DATA
    assert blob.download_blob(decompress=False).readall() == packed


def test_blobs_are_listed_by_prefix_page_and_folder(container):
    names = ["a", "a/1", "a/2", "a/b/3", "b/ <&>%41+?#é", "c"]
    for name in reversed(names):
        container.upload_blob(name, name)
    assert [blob.name for blob in container.list_blobs()] == names
    assert container.download_blob(names[4], encoding="utf-8").readall() == names[4]
    assert list(container.list_blob_names(name_starts_with="a/")) == names[1:4]
    pages = container.list_blobs("a", results_per_page=3).by_page()
    assert [[blob.name for blob in page] for page in pages] == [names[:3], names[3:4]]
    assert sorted(x.name for x in container.walk_blobs(results_per_page=2)) == [
        "a",
        "a/",
        "b/",
        "c",
    ]
    assert sorted(x.name for x in container.walk_blobs("a/")) == ["a/1", "a/2", "a/b/"]


def test_a_blob_is_copied(container, blob):
    blob.upload_blob(DATA, metadata={"a": "1"}, content_settings=ContentSettings("text/csv"))
    copy = container.get_blob_client("copy")
    assert copy.start_copy_from_url(blob.url)["copy_status"] == "success"
    found = copy.get_blob_properties()
    assert (found.metadata, found.content_settings.content_type) == ({"a": "1"}, "text/csv")
    assert (found.copy.status, found.copy.source) == ("success", blob.url)
    assert copy.download_blob().readall() == DATA

    copy.start_copy_from_url(blob.url, metadata={"b": "2"})
    assert copy.get_blob_properties().metadata == {"b": "2"}
    with Refusal(ResourceNotFoundError):
        copy.start_copy_from_url(f"{container.url}/missing")
    # Azure documents the code SourceConditionNotMet, which Azurite shortens.
    with pytest.raises(HttpResponseError, match="ConditionNotMet"):
        copy.start_copy_from_url(blob.url, source_if_unmodified_since=PAST)


def test_conditions_guard_reads_and_writes(blob):
    stale = blob.upload_blob(b"1")["etag"]
    same = {"match_condition": MatchConditions.IfNotModified}
    etag = blob.upload_blob(b"2", overwrite=True, etag=stale, **same)["etag"]
    for use in (blob.download_blob, blob.delete_blob, blob.set_blob_metadata):
        with Refusal(ResourceModifiedError, "ConditionNotMet"):
            use(etag=stale, **same)
        with Refusal(ResourceModifiedError, "ConditionNotMet"):
            use(if_unmodified_since=PAST)
    with Refusal(ResourceModifiedError, "ConditionNotMet"):
        blob.upload_blob(b"3", overwrite=True, etag=stale, **same)
    for condition in (
        {"etag": etag, "match_condition": MatchConditions.IfModified},
        {"if_modified_since": FUTURE},
    ):
        with pytest.raises(HttpResponseError) as unchanged:
            blob.download_blob(**condition)
        assert unchanged.value.status_code == 304
    assert blob.download_blob(if_modified_since=PAST, etag=etag, **same).readall() == b"2"
