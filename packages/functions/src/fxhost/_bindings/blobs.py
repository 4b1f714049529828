"""Blobs."""

from collections.abc import Callable
from dataclasses import replace
from urllib.parse import quote

from fxhost._app.connections import locate
from fxhost._errors import BindingError
from fxhost._invoke.binding_type import Bound, PayloadError, Signal
from fxhost._invoke.expressions import parse_pattern
from fxhost._invoke.values import Json, Output, compact
from fxhost._stores.blobs import check_container, check_path, container_of, write_blob
from fxhost.events import Blob


def path_of(bound: Bound) -> str:
    """Return `container/name`. Of a URL, as from `{data.url}`, Azure uses only that part."""
    text = bound.text("path")
    return target.path if "://" in text and (target := locate(text)) else text


def container(bound: Bound) -> str:
    return container_of(path_of(bound))


def check(trigger: Bound) -> None:
    if "{" in container(trigger):
        raise BindingError("A trigger's container must be spelled out, with no {capture} in it.")
    check_container(container(trigger))
    if "*" in trigger.text("path"):
        trigger.warn("has a * in its path, which matches only a real asterisk. Write {name}.")
    for token in parse_pattern(trigger.text("path")).tokens:
        if len(token.path) > 1:
            raise BindingError(f"The capture {token} has a dot in its name. Write {{a}}.{{b}}.")


def matcher(trigger: Bound) -> Callable[[str], dict[str, str] | None]:
    """Return a function that gives a path's captures, or `None` if the trigger ignores it."""
    template = trigger.text("path")
    name, _, pattern = template.partition("/")
    if pattern:
        return parse_pattern(template).match
    return lambda path: {} if container_of(path) == name else None


def complete(trigger: Bound, blob: Blob, _: int) -> Blob:
    """Store the blob if need be: in Azure, one that sets off a function is there to be read."""
    path, blobs = blob.path or _example_path(trigger), trigger.account.blobs
    if matcher(trigger)(path) is None:
        pattern = trigger.binding.get("path")
        raise PayloadError(f"The {trigger} watches {pattern!r}, which {path!r} does not match.")
    if blob.body is None or blob.etag:
        stored = blobs.get(path)
        if stored and (blob.body is None or blob.etag == stored.etag):
            return stored
        if blob.path and blob.body is None:
            raise PayloadError(f"There is no blob {path!r}. Seed host.blobs, or give it a body.")
    body = b"" if blob.body is None else blob.body
    return write_blob(blobs, replace(blob, body=body, path=path), quiet=True)


def deliver(trigger: Bound, blob: Blob) -> Signal:
    properties = {
        "ContentLength": len(blob.bytes),
        "ContentType": blob.content_type,
        "LastModified": blob.last_modified,
        "CreatedOn": blob.created_on,
        "ETag": blob.etag,
        "BlobType": 0,
        "Metadata": blob.metadata,
    }
    values = {
        "BlobTrigger": blob.path,
        "Uri": Json(f"https://{trigger.account.name}.blob.core.windows.net/{quote(blob.path)}"),
        "Properties": properties,
        "Metadata": blob.metadata,
    }
    return Signal(blob.bytes, values | (matcher(trigger)(blob.path) or {}))


def read(bound: Bound) -> str | bytes | None:
    path = path_of(bound)
    check_path(path)
    blob = bound.account.blobs.get(path)
    if blob is None or bound.binding.data_type == "undefined":
        return None
    body = bound.shape(blob)
    return body.removeprefix("\N{BYTE ORDER MARK}") if isinstance(body, str) else body


def write(bound: Bound, output: Output) -> None:
    body = compact(output.value) if output.is_json else output.body
    write_blob(bound.account.blobs, Blob(body, path=path_of(bound)))


def _example_path(trigger: Bound) -> str:
    name, _, pattern = trigger.text("path").partition("/")
    return f"{name}/{'test'.join(parse_pattern(pattern).texts) or 'test.txt'}"
