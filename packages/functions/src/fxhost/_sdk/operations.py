"""The table of what the embedded stores do for a client. All else is refused by name."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from fxhost._sdk import blobs, queues, tables, wire
from fxhost._sdk.wire import Reply, Request, Unsupported
from fxhost._stores.accounts import Accounts
from fxhost._stores.blobs import MemoryBlobs
from fxhost._stores.rules import Missing, StoreError

Operation = Callable[[Any, Request], Reply]

OPERATIONS: dict[tuple[str, str, str, str], Operation] = {
    # The service, what the path names, the method, and the `comp` of the query.
    ("blob", "account", "GET", "list"): blobs.list_containers,
    ("blob", "account", "POST", "userdelegationkey"): blobs.get_delegation_key,
    ("blob", "container", "PUT", ""): blobs.create_container,
    ("blob", "container", "GET", ""): blobs.get_container,
    ("blob", "container", "PUT", "metadata"): blobs.set_container_metadata,
    ("blob", "container", "DELETE", ""): blobs.delete_container,
    ("blob", "container", "GET", "list"): blobs.list_blobs,
    ("blob", "blob", "PUT", ""): blobs.put_blob,
    ("blob", "blob", "PUT", "block"): blobs.put_block,
    ("blob", "blob", "PUT", "blocklist"): blobs.put_block_list,
    ("blob", "blob", "GET", "blocklist"): blobs.get_block_list,
    ("blob", "blob", "GET", ""): blobs.get_blob,
    ("blob", "blob", "HEAD", ""): blobs.get_properties,
    ("blob", "blob", "PUT", "metadata"): blobs.set_metadata,
    ("blob", "blob", "PUT", "properties"): blobs.set_properties,
    ("blob", "blob", "DELETE", ""): blobs.delete_blob,
    ("queue", "account", "GET", "list"): queues.list_queues,
    ("queue", "queue", "PUT", ""): queues.create_queue,
    ("queue", "queue", "GET", "metadata"): queues.get_queue,
    ("queue", "queue", "PUT", "metadata"): queues.set_metadata,
    ("queue", "queue", "DELETE", ""): queues.delete_queue,
    ("queue", "messages", "POST", ""): queues.put_message,
    ("queue", "messages", "GET", ""): queues.get_messages,
    ("queue", "messages", "DELETE", ""): queues.clear_messages,
    ("queue", "message", "PUT", ""): queues.update_message,
    ("queue", "message", "DELETE", ""): queues.delete_message,
    ("table", "tables", "GET", ""): tables.query_tables,
    ("table", "tables", "POST", ""): tables.create_table,
    ("table", "table", "DELETE", ""): tables.delete_table,
    ("table", "entities", "GET", ""): tables.query_entities,
    ("table", "entities", "POST", ""): tables.insert_entity,
    ("table", "entity", "GET", ""): tables.get_entity,
    ("table", "entity", "PUT", ""): tables.update_entity,
    ("table", "entity", "PATCH", ""): tables.update_entity,
    ("table", "entity", "DELETE", ""): tables.delete_entity,
}

_RESOURCES = {
    "blob": r"(?P<account>)|(?P<container>[^/]+/?)|(?P<blob>.+)",
    "queue": r"(?P<account>)|(?P<queue>[^/]+/?)|(?P<messages>[^/]+/messages)|(?P<message>.+)",
    "table": r"(?P<account>)|(?P<transaction>\$batch)|(?P<tables>Tables)|(?P<table>Tables\('.*'\))"
    r"|(?P<entities>[^(]+(?:\(\))?)|(?P<entity>.+)",
}
_OTHER_SERVICES = {"dfs": "Data Lake clients", "file": "file shares"}
_FEATURES = {
    "acl": "access policies",
    "appendblock": "append blobs",
    "batch": "batches, such as delete_blobs",
    "lease": "leases",
    "snapshot": "snapshots",
    "tags": "index tags",
    "tier": "access tiers",
    "transaction": "submit_transaction",
}
# An option that would change the outcome must not be dropped in silence.
_UNKNOWN_HEADER = re.compile(
    r"x-ms-(?!(?:version|date|client-request-id|meta|range|range-get-content-md5|delete-snapshots"
    r"|blob-(?:type|public-access|cache-control|content-(?!length)\w+)|source-if-(?!tags)[\w-]+"
    r"|copy-source(?:-authorization|-blob-properties)?|requires-sync)$)"
)
_UNKNOWN_QUERIES = ("snapshot", "versionid", "deletetype", "startFrom", "endBefore")
_METADATA_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_MOST_METADATA = 8 * 1024
_ever_created: set[tuple[str, str]] = set()
"""The accounts and names of what clients have created, for any host of this process."""


def perform(accounts: Accounts, request: Request) -> Reply:
    """Answer as the service would, with its refusals too."""
    operation, account = _operation(accounts, request), accounts.named(request.target.account)
    store = getattr(account, f"{request.target.service}s")
    assert isinstance(account.blobs, MemoryBlobs)
    try:
        _check_metadata(request)
        with account.blobs.lock:  # It makes each check and write one step, in all three services.
            reply = operation(store, request)
    except StoreError as error:
        return _refusal(request, error)
    if operation in (blobs.create_container, queues.create_queue):
        _ever_created.add((request.target.account, request.root))
    elif operation is tables.create_table:
        _ever_created.add((request.target.account, tables.name_to_create(request)))
    return reply


def _operation(accounts: Accounts, request: Request) -> Operation:
    service, comp = request.target.service, request.query.get("comp", "")
    if service in _OTHER_SERVICES:
        raise Unsupported(f"fxhost has no store for {_OTHER_SERVICES[service]}. Use a fake client.")
    found = re.fullmatch(_RESOURCES[service], request.path, re.DOTALL)
    assert found
    assert found.lastgroup
    resource, method = found.lastgroup, request.method
    operation = OPERATIONS.get((service, resource, method, comp))
    if not operation or request.query.get("restype") == "account":
        what = f"{method} on the {service} service's {resource}" + (comp and f", comp={comp}")
        raise Unsupported.of(_FEATURES.get(comp or resource, what))
    for name in (*request.headers, *request.query):
        if _UNKNOWN_HEADER.match(name) or name in _UNKNOWN_QUERIES:
            raise Unsupported.of(f"the option {name}")
    if "x-ms-copy-source" not in request.headers:
        return operation
    if comp:
        raise Unsupported.of("staging a block from a URL")
    return partial(blobs.copy_blob, accounts)


def _check_metadata(request: Request) -> None:
    for name, value in request.metadata.items():
        if not _METADATA_NAME.fullmatch(name) or not (value.isascii() and value.isprintable()):
            raise StoreError(
                f"The metadata {name!r} needs an identifier as its name, and ASCII as its value.",
                code="InvalidMetadata",
            )
    if sum(len(name) + len(value) for name, value in request.metadata.items()) > _MOST_METADATA:
        raise StoreError("The metadata is over 8 KiB.", code="MetadataTooLarge")


def _refusal(request: Request, error: StoreError) -> Reply:
    headers = {"x-ms-error-code": error.code}
    if request.method == "HEAD" or error.status == 304:
        return Reply(error.status, headers)
    message = str(error)
    if isinstance(error, Missing):
        account = f"host.account(name={request.target.account!r})"
        message += f" A test can create it on this client's account: {account}.{error.remedy}."
        if (request.target.account, error.name) in _ever_created:
            message += (
                " A client did create it earlier, but each host and reset() begins with empty "
                "stores. If the app caches that it did, as with lru_cache, clear that cache for "
                "each test, or pass fresh=True."
            )
    if request.target.service == "table":
        details = {"code": error.code, "message": {"lang": "en-US", "value": message}}
        return tables.json_reply(error.status, {"odata.error": details}, headers)
    document = wire.element("Error", Code=error.code, Message=message)
    return wire.xml_reply(error.status, document, headers)
