"""Signed requests to the emulator."""

import base64
import hmac
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import quote, urlencode, urlsplit
from xml.etree import ElementTree

import httpx2

from fxhost._app.connections import SERVICES, connection_parts, emulator_connection_string, locate
from fxhost._errors import FxhostError
from fxhost._guard import BlockedConnectionError, allow_list, unguarded
from fxhost._sdk.wire import Reply, Request, metadata_headers
from fxhost._stores.rules import StoreError
from fxhost_core.errors import ConfigError

__tracebackhide__ = True

_VERSION = "2019-12-12"
_TIMEOUT = httpx2.Timeout(60, connect=5).as_dict()
_SIGNATURE = re.compile(r"s(?:[eipstrv]|ig|pr|rt|ip|es|k\w+|[pr]k)|e[pr]k|tn")
"""The parameters of a shared access signature."""
_KEPT_IN_PATHS = "/()',=$"
_NOT_FORWARDED = ("authorization", "content-length", "transfer-encoding", "host")


class Answer(NamedTuple):
    status: int
    headers: httpx2.Headers
    body: bytes

    def xml(self) -> ElementTree.Element:
        return ElementTree.fromstring(self.body)


class Client:
    def __init__(self, connection_string: str, allow_hosts: Sequence[str]) -> None:
        parts = connection_parts(emulator_connection_string(connection_string))
        given = {service: parts.get(f"{service}endpoint") for service in SERVICES}
        self.endpoints = {service: url.rstrip("/") for service, url in given.items() if url}
        if not self.endpoints:
            raise _incomplete("BlobEndpoint, QueueEndpoint and TableEndpoint")
        for url in self.endpoints.values():
            if not allow_list(tuple(allow_hosts)).allows(host := urlsplit(url).hostname or ""):
                raise BlockedConnectionError(
                    f"storage leads to {host}, which is not in allow_hosts. Use an Azurite on this "
                    f'machine, or add "{host}" to allow_hosts.'
                )
        self._signature = parts.get("sharedaccesssignature", "").lstrip("?") or _sign(parts)
        # Unlike a client, a transport neither logs the signature, nor decodes, nor uses a proxy.
        self._transport = httpx2.HTTPTransport()

    def call(
        self,
        service: str,
        method: str,
        path: str,
        query: Mapping[str, object] = {},
        headers: Mapping[str, str] = {},
        body: bytes = b"",
    ) -> Answer:
        """Send a request, and raise a refusal as a `StoreError`."""
        answer = self._send(service, method, path, query, headers, body)
        if answer.status >= 300:
            code = answer.headers.get("x-ms-error-code", "")
            advice = " Check the account and key in storage." if answer.status == 403 else ""
            message = f"Azurite refused {method} {path!r}: {answer.status} {code}.{advice}"
            raise StoreError(message, answer.status, code)
        return answer

    def forward(self, request: Request) -> Reply:
        """Pass on the request of a client that has another address, or a token credential."""
        headers = {k: v for k, v in request.headers.items() if k not in _NOT_FORWARDED}
        if source := locate(headers.get("x-ms-copy-source", "")):
            headers["x-ms-copy-source"] = self._url(source.service, source.path, {})
        query = {k: v for k, v in request.query.items() if not _SIGNATURE.fullmatch(k)}
        headers |= metadata_headers(request.metadata)
        service = request.target.service
        answer = self._send(service, request.method, request.path, query, headers, request.body)
        return Reply(answer.status, with_case(answer.headers), answer.body)

    def close(self) -> None:
        self._transport.close()

    def _url(self, service: str, path: str, query: Mapping[str, object]) -> str:
        if service not in self.endpoints:
            raise _incomplete(f"{service.title()}Endpoint")
        options = "&".join(filter(None, [urlencode(query, quote_via=quote), self._signature]))
        return f"{self.endpoints[service]}/{quote(path, _KEPT_IN_PATHS)}?{options}"

    def _send(
        self,
        service: str,
        method: str,
        path: str,
        query: Mapping[str, object],
        headers: Mapping[str, str],
        body: bytes,
    ) -> Answer:
        request = httpx2.Request(
            method,
            self._url(service, path, query),
            headers={"x-ms-version": _VERSION, **headers},
            content=body,
            extensions={"timeout": _TIMEOUT},
        )
        try:
            with unguarded(), closing(self._transport.handle_request(request)) as response:
                return Answer(response.status_code, response.headers, b"".join(response.iter_raw()))
        except httpx2.TransportError as error:
            raise FxhostError(
                f"Azurite's {service} service does not answer at {request.url.netloc.decode()} "
                f"({error}). Start it with: azurite --skipApiVersionCheck"
            ) from None


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    """Leave the block in silence at a refusal with one of these statuses."""
    try:
        yield
    except StoreError as error:
        if error.status not in statuses:
            raise


def with_case(headers: httpx2.Headers) -> dict[str, str]:
    """Return headers with the case of their names, which matters in metadata."""
    return {name.decode(): value.decode("latin-1") for name, value in headers.raw}


def _sign(parts: Mapping[str, str]) -> str:
    """Return a signature that opens the whole account."""
    grant = {"sp": "rwdlacup", "ss": "bqt", "srt": "sco"}
    expiry = "2999-01-01T00:00:00Z"
    try:
        lines = [parts["accountname"], *grant.values(), "", expiry, "", "", _VERSION]
        key = base64.b64decode(parts["accountkey"])
    except (KeyError, ValueError):
        raise _incomplete("AccountName and a valid AccountKey") from None
    digest = hmac.digest(key, "".join(f"{line}\n" for line in lines).encode(), "sha256")
    return urlencode({**grant, "se": expiry, "sv": _VERSION, "sig": base64.b64encode(digest)})


def _incomplete(missing: str) -> ConfigError:
    return ConfigError(f"storage must be a connection string for Azurite, with {missing}.")
