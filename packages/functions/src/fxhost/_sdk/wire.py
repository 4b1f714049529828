"""Requests and replies of the storage services, as they cross the uplink."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from email.utils import format_datetime
from functools import lru_cache
from html import escape
from itertools import islice
from typing import NamedTuple, TypeVar
from xml.etree import ElementTree

from fxhost._app.connections import Target
from fxhost._errors import FxhostError
from fxhost._stores.rules import StoreError

T = TypeVar("T")

METADATA = "x-ms-meta-"
LONGEST_PAGE = 5000


class Unsupported(FxhostError):
    """A client asked for more than the embedded stores do.

    It is none of the SDK's exceptions, so that an app's `except AzureError` cannot hide it.
    """

    @classmethod
    def of(cls, feature: str) -> "Unsupported":
        return cls(
            f"fxhost's embedded storage does not support {feature}. To test this on Azurite, "
            "give FunctionHost its connection string as storage=."
        )


class Request(NamedTuple):
    method: str
    target: Target
    query: Mapping[str, str]
    headers: Mapping[str, str]
    """Under lower-case names, and without the metadata."""
    metadata: Mapping[str, str]
    body: bytes
    importer: str | None = None
    """The module whose import made it, if any."""

    @property
    def path(self) -> str:
        return self.target.path

    @property
    def root(self) -> str:
        """The container or queue."""
        return self.target.path.partition("/")[0]

    def number(self, name: str, default: int, least: int, most: int = 2**31 - 1) -> int:
        text = self.query.get(name, str(default))
        if not text.removeprefix("-").isdecimal():
            raise StoreError(f"{name} must be a whole number.", 400, "InvalidQueryParameterValue")
        if not least <= int(text) <= most:
            raise StoreError(
                f"{name} must be from {least} to {most}.", 400, "OutOfRangeQueryParameterValue"
            )
        return int(text)

    def xml(self) -> ElementTree.Element:
        try:
            return ElementTree.fromstring(self.body)
        except ElementTree.ParseError:
            raise StoreError(
                "The text holds a character that XML cannot carry.", 400, "InvalidXmlDocument"
            ) from None


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str] = {}
    body: bytes = b""


class Xml(str):
    """Markup, as opposed to text that has yet to be escaped."""


def element(name: str, *children: str, **fields: object) -> Xml:
    """Return an element with a child for each field that is not `None`, and then `children`."""
    return Xml(f"<{name}>{elements(fields)}{''.join(children)}</{name}>")


def elements(fields: Mapping[str, object]) -> Xml:
    return Xml("".join(f"<{k}>{_markup(v)}</{k}>" for k, v in fields.items() if v is not None))


def xml_reply(status: int, document: str, headers: Mapping[str, str] = {}) -> Reply:
    body = f'<?xml version="1.0" encoding="utf-8"?>{document}'.encode()
    return Reply(status, {"Content-Type": "application/xml", **headers}, body)


def listing(request: Request, kind: str, entries: Iterable[tuple[str, str]]) -> Reply:
    """Return one page. `entries` are markers and their markup, from the request's marker on."""
    size = min(request.number("maxresults", LONGEST_PAGE, 1), LONGEST_PAGE)
    page, following = split_page(entries, size)
    # The SDK asks for the next page with what it reads here.
    echo = {
        "Prefix": request.query.get("prefix"),
        "Marker": request.query.get("marker"),
        "MaxResults": request.query.get("maxresults"),
        "Delimiter": request.query.get("delimiter"),
        kind: Xml("".join(markup for _, markup in page)),
        "NextMarker": following[0] if following else "",
    }
    place = (
        f'ServiceEndpoint="https://{request.target.host}/" ContainerName="{escape(request.root)}"'
    )
    return xml_reply(200, f"<EnumerationResults {place}>{elements(echo)}</EnumerationResults>")


def split_page(items: Iterable[T], size: int) -> tuple[list[T], T | None]:
    """Return the first items, and the one after them."""
    page = list(islice(items, size + 1))
    return page[:size], page[size] if len(page) > size else None


def names_asked_for(request: Request, names: Iterable[str]) -> list[str]:
    prefix, marker = request.query.get("prefix", ""), request.query.get("marker", "")
    return [name for name in names if name.startswith(prefix) and name >= marker]


def listed_metadata(request: Request, metadata: Mapping[str, str]) -> Xml | None:
    is_wanted = "metadata" in request.query.get("include", "")
    return elements(metadata) if is_wanted and metadata else None


def metadata_headers(metadata: Mapping[str, str]) -> dict[str, str]:
    return {METADATA + name: value for name, value in metadata.items()}


@lru_cache(maxsize=64)  # Virtual time stands still, so most dates in a listing are alike.
def http_date(time: datetime | None) -> str:
    return format_datetime(time, usegmt=True) if time else ""


def _markup(value: object) -> str:
    if isinstance(value, Xml):
        return value
    text = http_date(value) if isinstance(value, datetime) else str(value)
    return escape(text, quote=False).replace("\r", "&#13;")
