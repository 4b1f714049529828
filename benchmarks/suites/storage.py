"""The storage SDK on the embedded stores and on Azurite, and how a listing grows.

The rows for Azurite need the environment variable AZURITE to name its executable.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from azure.storage.blob import BlobServiceClient, ContainerClient

from benchmarks.harness import Row, race
from fxhost import FunctionHost
from tests.functions.storage import azurite

APP = """
import azure.functions as func

app = func.FunctionApp()

@app.route("idle")
def idle(req): ...
"""
SIZES = {"1 KiB": (2**10, 50), "1 MiB": (2**20, 10), "64 MiB": (2**26, 1)}


def rows(folder: Path) -> Iterator[Row]:
    (folder / "function_app.py").write_text(APP)
    with FunctionHost(folder) as host:
        embedded = BlobServiceClient.from_connection_string(os.environ["AzureWebJobsStorage"])  # noqa: SIM112
        if azurite.EXECUTABLE:
            with azurite.running() as connection_string:
                yield from round_trips(
                    embedded, BlobServiceClient.from_connection_string(connection_string)
                )
        yield listing(host, embedded)


def round_trips(*services: BlobServiceClient) -> Iterator[Row]:
    def round_trip(container: ContainerClient, data: bytes) -> None:
        container.upload_blob("blob", data, overwrite=True)
        assert len(container.download_blob("blob").readall()) == len(data)

    containers = [service.create_container("trips") for service in services]
    for label, (size, calls) in SIZES.items():
        trips = [partial(round_trip, container, os.urandom(size)) for container in containers]
        ours, theirs = race(*trips, rounds=5, calls=calls)
        yield Row(f"Upload and download {label} through the SDK", ours, "Azurite", theirs, 2)


def listing(host: FunctionHost, service: BlobServiceClient) -> Row:
    def list_all(count: int) -> None:
        assert sum(1 for _ in service.get_container_client(f"of{count}").list_blob_names()) == count

    for count in (100_000, 10_000):
        for number in range(count):
            host.blobs[f"of{count}/{number}"] = b"x"
    many, few = race(partial(list_all, 100_000), partial(list_all, 10_000), rounds=2)
    return Row("List 100,000 blobs through the SDK", many, "10 x 10,000", 10 * few, 1 / 1.3)
