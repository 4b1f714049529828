"""The operations of the blob service."""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from email.utils import parsedate_to_datetime
from urllib.parse import quote, unquote

from fxhost._app.connections import DEVELOPMENT_KEY, locate
from fxhost._ids import new_guid
from fxhost._sdk import wire
from fxhost._sdk.wire import Reply, Request, Unsupported, Xml, element, elements, http_date
from fxhost._stores.accounts import Accounts
from fxhost._stores.blobs import Container, Extras, MemoryBlobs
from fxhost._stores.rules import StoreError, new_etag
from fxhost.events import Blob

Blocks = Mapping[str, bytes | memoryview]

CONTENT_SETTINGS = ("Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language")

_UNLEASED = {"x-ms-lease-status": "unlocked", "x-ms-lease-state": "available"}
_UNLEASED_XML = elements({"LeaseStatus": "unlocked", "LeaseState": "available"})
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LAST_CHARACTER = "\U0010ffff"


def list_containers(blobs: MemoryBlobs, request: Request) -> Reply:
    def entry(name: str) -> str:
        container = blobs.container(name)
        version = elements({"Last-Modified": container.last_modified, "Etag": container.etag})
        metadata = wire.listed_metadata(request, container.metadata)
        properties = Xml(version + _UNLEASED_XML)
        return element("Container", Name=name, Properties=properties, Metadata=metadata)

    names = wire.names_asked_for(request, blobs.names())
    return wire.listing(request, "Containers", ((name, entry(name)) for name in names))


def get_delegation_key(blobs: MemoryBlobs, request: Request) -> Reply:
    period = request.xml()
    key = element(
        "UserDelegationKey",
        SignedOid=new_guid(),
        SignedTid=new_guid(),
        SignedStart=period.findtext("Start"),
        SignedExpiry=period.findtext("Expiry"),
        SignedService="b",
        SignedVersion=request.headers["x-ms-version"],
        Value=DEVELOPMENT_KEY,
    )
    return wire.xml_reply(200, key)


def create_container(blobs: MemoryBlobs, request: Request) -> Reply:
    if blobs.exists(request.root):
        raise StoreError(f"The container {request.root!r} exists.", 409, "ContainerAlreadyExists")
    blobs.ensure(request.root)
    container = blobs.container(request.root)
    container.metadata = request.metadata
    container.public_access = request.headers.get("x-ms-blob-public-access")
    return Reply(201, _version(container))


def get_container(blobs: MemoryBlobs, request: Request) -> Reply:
    container = blobs.container(request.root)
    headers = _version(container) | _UNLEASED | wire.metadata_headers(container.metadata)
    if container.public_access:
        headers["x-ms-blob-public-access"] = container.public_access
    return Reply(200, headers)


def set_container_metadata(blobs: MemoryBlobs, request: Request) -> Reply:
    container = blobs.container(request.root)
    _check_conditions(request, container)
    container.metadata, container.etag = request.metadata, new_etag()
    return Reply(200, _version(container))


def delete_container(blobs: MemoryBlobs, request: Request) -> Reply:
    _check_conditions(request, blobs.container(request.root))
    blobs.drop(request.root)
    return Reply(202)


def list_blobs(blobs: MemoryBlobs, request: Request) -> Reply:
    return wire.listing(request, "Blobs", _entries(blobs, request))


def put_blob(blobs: MemoryBlobs, request: Request) -> Reply:
    if (kind := request.headers.get("x-ms-blob-type")) != "BlockBlob":
        raise Unsupported.of(f"the blob type {kind}")
    md5 = _md5(request.body)
    extras = Extras(request.headers.get("x-ms-blob-content-md5", md5))
    blob = _write(blobs, request, _described(request, request.body), extras)
    return Reply(201, _version(blob) | {"Content-MD5": md5})


def put_block(blobs: MemoryBlobs, request: Request) -> Reply:
    staged = blobs.container(request.root).staged.setdefault(request.path, {})
    id = request.query["blockid"]
    if len(next(iter(staged), id)) != len(id):
        raise StoreError("A blob's block ids must have one length.", 400, "InvalidBlobOrBlock")
    staged[id] = request.body
    return Reply(201)


def put_block_list(blobs: MemoryBlobs, request: Request) -> Reply:
    staged = blobs.container(request.root).staged.get(request.path, {})
    committed = _committed(blobs, request.path)
    sources: dict[str, Blocks] = {
        "Committed": committed,
        "Uncommitted": staged,
        "Latest": {**committed, **staged},
    }
    try:
        blocks = [(id := node.text or "", sources[node.tag][id]) for node in request.xml()]
    except KeyError:
        raise StoreError("The list names an unknown block.", 400, "InvalidBlockList") from None
    sizes = [(id, len(data)) for id, data in blocks]
    extras = Extras(request.headers.get("x-ms-blob-content-md5", ""), sizes)
    blob = _described(request, b"".join(data for _, data in blocks))
    return Reply(201, _version(_write(blobs, request, blob, extras)))


def get_block_list(blobs: MemoryBlobs, request: Request) -> Reply:
    staged = blobs.container(request.root).staged.get(request.path, {})
    if not staged:
        blobs.find(request.path)
    kinds: dict[str, Blocks] = {"committed": _committed(blobs, request.path), "uncommitted": staged}
    lists = (
        element(
            f"{kind.title()}Blocks",
            *(element("Block", Name=id, Size=len(data)) for id, data in blocks.items()),
        )
        for kind, blocks in kinds.items()
        if request.query.get("blocklisttype", "committed") in (kind, "all")
    )
    return wire.xml_reply(200, element("BlockList", *lists))


def copy_blob(accounts: Accounts, blobs: MemoryBlobs, request: Request) -> Reply:
    """Answer Copy Blob, which is done at once, and Put Blob From URL."""
    url = request.headers["x-ms-copy-source"]
    if not (origin := locate(url)):
        raise Unsupported.of("copying from outside its own accounts")
    store = accounts.named(origin.account).blobs
    assert isinstance(store, MemoryBlobs)
    if not (source := store.get(origin.path)):
        raise StoreError(f"The blob {origin.path!r} does not exist.", 404, "CannotVerifyCopySource")
    _check_conditions(request, source, "x-ms-source-")
    blob = replace(source, path=request.path, metadata=request.metadata or source.metadata)
    extras = replace(store.extras(source.path), copy={})
    if "x-ms-blob-type" in request.headers:
        inherits = request.headers.get("x-ms-copy-source-blob-properties") != "false"
        given = _described(request, source.bytes, source if inherits else None)
        blob = replace(given, metadata=blob.metadata)
        return Reply(201, _version(_write(blobs, request, blob, extras)))
    extras.copy = {
        "x-ms-copy-id": new_guid(),
        "x-ms-copy-status": "success",
        "x-ms-copy-source": url,
        "x-ms-copy-progress": f"{len(source.bytes)}/{len(source.bytes)}",
    }
    return Reply(202, {**_version(_write(blobs, request, blob, extras)), **extras.copy})


def get_properties(blobs: MemoryBlobs, request: Request) -> Reply:
    blob = _existing(blobs, request)
    headers = {
        **_version(blob),
        **_content(blobs, blob),
        **_UNLEASED,
        **wire.metadata_headers(blob.metadata),
        **blobs.extras(blob.path).copy,
        "x-ms-creation-time": http_date(blob.created_on),
        "x-ms-blob-type": "BlockBlob",
    }
    return Reply(200, headers)


def get_blob(blobs: MemoryBlobs, request: Request) -> Reply:
    headers, data = dict(get_properties(blobs, request).headers), blobs.find(request.path).bytes
    if not (span := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("x-ms-range", ""))):
        return Reply(200, headers, data)
    start = int(span[1])
    if not (part := data[start : int(span[2]) + 1 if span[2] else None]):
        raise StoreError(f"The blob has only {len(data)} bytes.", 416, "InvalidRange")
    if md5 := headers.pop("Content-MD5", None):
        headers["x-ms-blob-content-md5"] = md5
    if request.headers.get("x-ms-range-get-content-md5") == "true":
        headers["Content-MD5"] = _md5(part)
    headers["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
    return Reply(206, headers | {"Content-Length": str(len(part))}, part)


def set_metadata(blobs: MemoryBlobs, request: Request) -> Reply:
    blob = replace(_existing(blobs, request), metadata=request.metadata)
    return Reply(200, _version(blobs.put(blob, extras=blobs.extras(blob.path))))


def set_properties(blobs: MemoryBlobs, request: Request) -> Reply:
    earlier = _existing(blobs, request)
    blob = replace(_described(request, earlier.bytes), metadata=earlier.metadata)
    extras = replace(blobs.extras(blob.path), md5=request.headers.get("x-ms-blob-content-md5", ""))
    return Reply(200, _version(blobs.put(blob, extras=extras)))


def delete_blob(blobs: MemoryBlobs, request: Request) -> Reply:
    _existing(blobs, request)
    if request.headers.get("x-ms-delete-snapshots") != "only":
        blobs.delete(request.path)
    return Reply(202)


def _existing(blobs: MemoryBlobs, request: Request) -> Blob:
    blob = blobs.find(request.path)
    _check_conditions(request, blob)
    return blob


def _write(blobs: MemoryBlobs, request: Request, blob: Blob, extras: Extras) -> Blob:
    container = blobs.container(request.root)
    earlier = container.blobs.get(blob.path)
    if earlier and request.headers.get("if-none-match") == "*":
        raise StoreError(f"The blob {blob.path!r} exists.", 409, "BlobAlreadyExists")
    _check_conditions(request, earlier)
    container.staged.pop(blob.path, None)
    return blobs.put(blob, extras=extras)


def _check_conditions(request: Request, found: Blob | Container | None, prefix: str = "") -> None:
    def matches(name: str) -> bool | None:
        if not (etag := request.headers.get(prefix + name)):
            return None
        return found is not None and etag.strip('"') in ("*", found.etag.strip('"'))

    def changed(name: str) -> bool | None:
        if not (since := request.headers.get(prefix + name)) or not (found and found.last_modified):
            return None
        return found.last_modified.replace(microsecond=0) > parsedate_to_datetime(since)

    code = "SourceConditionNotMet" if prefix else "ConditionNotMet"
    if matches("if-match") is False or changed("if-unmodified-since"):
        raise StoreError(f"{request.path!r} has changed, or does not exist.", 412, code)
    if matches("if-none-match") or changed("if-modified-since") is False:
        status = 304 if request.method in ("GET", "HEAD") else 412
        raise StoreError(f"{request.path!r} has not changed.", status, code)


def _described(request: Request, data: bytes, model: Blob | None = None) -> Blob:
    """Return a blob with the request's content settings, laid over those of `model`."""
    model = model or Blob()
    given = {name: request.headers.get(f"x-ms-blob-{name.lower()}") for name in CONTENT_SETTINGS}
    return Blob(
        data,
        path=request.path,
        content_type=request.headers.get("x-ms-blob-content-type") or model.content_type,
        metadata=request.metadata,
        headers={**model.headers, **{name: value for name, value in given.items() if value}},
    )


def _committed(blobs: MemoryBlobs, path: str) -> Blocks:
    blocks = {}
    if blob := blobs.get(path):
        rest = memoryview(blob.bytes)
        for id, size in blobs.extras(path).blocks:
            blocks[id], rest = rest[:size], rest[size:]
    return blocks


def _entries(blobs: MemoryBlobs, request: Request) -> Iterator[tuple[str, str]]:
    prefix, delimiter = request.query.get("prefix", ""), request.query.get("delimiter")
    scan = blobs.scan(request.root, prefix, unquote(request.query.get("marker", "")))
    while blob := next(scan, None):
        name = blob.path.partition("/")[2]
        if delimiter and (end := name.find(delimiter, len(prefix))) >= 0:
            folder = name[: end + len(delimiter)]
            yield quote(folder), element("BlobPrefix", _name(folder))
            scan = blobs.scan(request.root, prefix, folder + _LAST_CHARACTER)
            continue
        metadata = wire.listed_metadata(request, blob.metadata)
        yield quote(name), _entry(blob, name, _content(blobs, blob), metadata)


def _entry(blob: Blob, name: str, content: Mapping[str, str], metadata: Xml | None) -> str:
    """Spelled out, because a listing writes it thousands of times."""
    return (
        f"<Blob>{_name(name)}<Properties>"
        f"<Creation-Time>{http_date(blob.created_on)}</Creation-Time>"
        f"<Last-Modified>{http_date(blob.last_modified)}</Last-Modified>"
        f"<Etag>{blob.etag[1:-1]}</Etag><BlobType>BlockBlob</BlobType>"
        f"{elements(content)}{_UNLEASED_XML}</Properties>"
        f"{f'<Metadata>{metadata}</Metadata>' if metadata else ''}</Blob>"
    )


def _name(name: str) -> str:
    if _NOT_XML.search(name):
        return f'<Name Encoded="true">{quote(name)}</Name>'
    return elements({"Name": name})


def _content(blobs: MemoryBlobs, blob: Blob) -> dict[str, str]:
    extras = blobs.extras(blob.path)
    if extras.md5 is None:
        extras.md5 = _md5(blob.bytes)
    return {
        "Content-Length": str(len(blob.bytes)),
        "Content-Type": blob.content_type,
        **({"Content-MD5": extras.md5} if extras.md5 else {}),
        **{name.title(): v for name, v in blob.headers.items() if name.title() in CONTENT_SETTINGS},
    }


def _version(found: Blob | Container) -> dict[str, str]:
    return {"ETag": found.etag, "Last-Modified": http_date(found.last_modified)}


def _md5(data: bytes) -> str:
    return base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
