"""A `BlobStore` on Azurite."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from email.utils import parsedate_to_datetime
from functools import partial
from xml.etree.ElementTree import Element

from fxhost._sdk.azurite.client import Client, ignoring, with_case
from fxhost._sdk.blobs import CONTENT_SETTINGS
from fxhost._sdk.wire import METADATA, metadata_headers
from fxhost._stores.blobs import check_container, check_path
from fxhost._stores.rules import StoreError
from fxhost.events import Blob

_CONTAINER = {"restype": "container"}


class AzuriteBlobs:
    def __init__(self, client: Client) -> None:
        self._call = partial(client.call, "blob")
        self._is_there = "blob" in client.endpoints
        self._created_containers: set[str] = set()
        self._created: set[str] = set()
        self._quiet: dict[str, str] = {}
        """The ETags that fire no trigger, by path: those seeded, and those there from before."""
        self.reset()

    def ensure(self, container: str) -> None:
        check_container(container)
        with ignoring(409):
            self._call("PUT", container, _CONTAINER)
            self._created_containers.add(container)

    def exists(self, container: str) -> bool:
        with ignoring(400, 404):
            return bool(self._call("GET", container, _CONTAINER))
        return False

    def names(self) -> list[str]:
        return sorted(self._created_containers)

    def get(self, path: str) -> Blob | None:
        with ignoring(400, 404):
            check_path(path)
            _, headers, body = self._call("GET", path)
            metadata = (item for item in with_case(headers).items() if item[0].startswith(METADATA))
            return Blob(
                body,
                path=path,
                content_type=headers.get("Content-Type", Blob.content_type),
                metadata={name.removeprefix(METADATA): value for name, value in metadata},
                headers={name: headers[name] for name in CONTENT_SETTINGS if name in headers},
                etag=headers["ETag"],
                created_on=parsedate_to_datetime(headers["x-ms-creation-time"]),
                last_modified=parsedate_to_datetime(headers["Last-Modified"]),
            )
        return None

    def put(self, blob: Blob, *, quiet: bool = False) -> Blob:
        check_path(blob.path)
        settings = {"Content-Type": blob.content_type, **blob.headers}
        headers = {
            "x-ms-blob-type": "BlockBlob",
            **{f"x-ms-blob-{name.lower()}": value for name, value in settings.items()},
            **metadata_headers(blob.metadata),
        }
        try:
            answer = self._call("PUT", blob.path, {}, headers | {"If-None-Match": "*"}, blob.bytes)
            self._created.add(blob.path)
        except StoreError as error:
            if error.code != "BlobAlreadyExists":
                raise
            answer = self._call("PUT", blob.path, {}, headers, blob.bytes)
        etag, now = answer.headers["ETag"], parsedate_to_datetime(answer.headers["Last-Modified"])
        if quiet:
            self._quiet[blob.path] = etag.strip('"')
        return replace(blob, body=blob.bytes, etag=etag, created_on=now, last_modified=now)

    def delete(self, path: str) -> None:
        self._call("DELETE", path)
        self._created.discard(path)

    def paths(self) -> list[str]:
        return list(self._all_etags())

    def count(self) -> int:
        return len(self._all_etags())

    def watch(self, container: str) -> Callable[[], list[str]]:
        seen: dict[str, str] = {}

        def written() -> list[str]:
            etags = self._etags(container)
            new = [p for p, etag in etags.items() if etag not in (seen.get(p), self._quiet.get(p))]
            seen.update(etags)
            return new

        return written

    def reset(self) -> None:
        """Remove the blobs that this host created, and its containers unless they hold others."""
        while self._created:
            with ignoring(404, 409, 412):
                self._call("DELETE", self._created.pop())
        while self._created_containers:
            if not self._etags(container := self._created_containers.pop()):
                with ignoring(404, 412):
                    self._call("DELETE", container, _CONTAINER)
        self._quiet = self._all_etags()

    def _all_etags(self) -> dict[str, str]:
        containers = self._list("", {}, "Container") if self._is_there else ()
        names = [container.findtext("Name", "") for container in containers]
        return {path: etag for name in names for path, etag in self._etags(name).items()}

    def _etags(self, container: str) -> dict[str, str]:
        with ignoring(404):
            return {
                f"{container}/{blob.findtext('Name')}": blob.findtext("*/Etag", "").strip('"')
                for blob in self._list(container, _CONTAINER, "Blob")
            }
        return {}

    def _list(self, path: str, query: dict[str, str], kind: str) -> Iterator[Element]:
        while True:
            page = self._call("GET", path, query | {"comp": "list"}).xml()
            yield from page.iterfind(f"{kind}s/{kind}")
            if not (marker := page.findtext("NextMarker")):
                return
            query = query | {"marker": marker}
