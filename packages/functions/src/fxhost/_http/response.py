"""A function's result, as the host turns it into a response."""

import base64
import json
import re
from collections.abc import Iterable
from email.utils import formatdate
from urllib.parse import quote

import httpx2

from fxhost import _rpc as rpc
from fxhost._app.dotnet import parse_json
from fxhost._app.functions import RETURN, Function
from fxhost._errors import BindingError
from fxhost._invoke.invocation import Invocation
from fxhost._invoke.values import compact, printed

_TEXT = "text/plain; charset=utf-8"
_JSON = "application/json; charset=utf-8"
_SAME_SITE = {
    rpc.RpcHttpCookie.Lax: "lax",
    rpc.RpcHttpCookie.Strict: "strict",
    rpc.RpcHttpCookie.ExplicitNone: "none",
}
# Our reader would also take "+15551234567" and "1_000" for numbers.
_MAY_BE_JSON = re.compile(r"""\s*+(?:[{["']|(?:true|false|null|-?\d[\d.eE+-]*+)\s*+\Z)""")
_UNSENDABLE = re.compile(r"[^\t\x20-\x7e]")


def respond(
    status: int, body: bytes = b"", headers: Iterable[tuple[str, str]] = (), *, why: str = ""
) -> httpx2.Response:
    """Build a response. `why` tells a test what Azure leaves unsaid."""
    return httpx2.Response(
        status,
        headers=list(headers),
        stream=httpx2.ByteStream(b"" if status in (204, 304) else body),
        extensions={"fxhost": why} if why else None,
    )


def respond_json(document: object) -> httpx2.Response:
    return respond(200, json.dumps(document).encode(), [("content-type", _JSON)])


def response_of(function: Function, invocation: Invocation) -> httpx2.Response:
    """Return the response to a successful invocation, or raise `BindingError`."""
    named = [binding.name for binding in function.outputs if binding.kind == "http"]
    data = next(filter(None, map(invocation.wire.get, [*named, RETURN])), None)
    if data is None or (kind := data.WhichOneof("data")) is None:
        return respond(204)
    if kind == "http":
        http = data.http
        headers = [*http.headers.items(), *(("set-cookie", _cookie(c)) for c in http.cookies)]
        return _checked(http.status_code, http.body.bytes, headers)
    if kind == "string":
        return _from_text(data.string)
    value = getattr(data, kind)
    text = json.dumps(base64.b64encode(value).decode()) if kind == "bytes" else str(value)
    return respond(200, text.encode(), [("content-type", _JSON)])


def _from_text(text: str) -> httpx2.Response:
    """A `str` result is first tried as JSON, which may even describe the response."""
    try:
        value = parse_json(text) if _MAY_BE_JSON.match(text) else text
        shown = printed(value)
    except ValueError:
        value = shown = text
    fields = {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else {}
    if "body" not in fields:
        return respond(200, _utf8(shown), [("content-type", _TEXT)])
    given = fields["headers"] if isinstance(fields.get("headers"), dict) else {}
    headers = {"content-type": _TEXT} | {name.lower(): str(item) for name, item in given.items()}
    status = str(fields.get("statuscode", fields.get("status")))
    body = (compact if isinstance(fields["body"], dict | list) else printed)(fields["body"])
    return _checked(status if status.isdecimal() else "200", _utf8(body), list(headers.items()))


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def _checked(status: str, body: bytes, headers: list[tuple[str, str]]) -> httpx2.Response:
    if not (status.isdecimal() and len(status) == 3):
        raise BindingError(f"{status!r} is not an HTTP status code.")
    for name, value in headers:
        if _UNSENDABLE.search(name + value):
            raise BindingError(
                f"The response header {name!r} holds a control or non-ASCII character, which "
                "Azure's web server refuses to send. Percent-encode it."
            )
    return respond(int(status), body, headers)


def check_length(response: httpx2.Response) -> None:
    """Refuse a `Content-Length` that is not the body's, as Azure's web server does."""
    stated = response.headers.get("content-length")
    if stated is not None and response.status_code != 304:
        assert isinstance(response.stream, httpx2.ByteStream)
        if stated.strip() != str(actual := sum(map(len, response.stream))):
            raise BindingError(
                f"Response Content-Length mismatch: the header says {stated}, and the body has "
                f"{actual} bytes. Count bytes, not characters, or leave the header out."
            )


def _cookie(cookie: rpc.RpcHttpCookie) -> str:
    parts = [f"{cookie.name}={quote(cookie.value, safe='')}"]
    if cookie.HasField("expires"):
        parts.append(f"expires={formatdate(cookie.expires.value.seconds, usegmt=True)}")
    if cookie.HasField("max_age"):
        parts.append(f"max-age={int(cookie.max_age.value)}")
    parts += [f"domain={cookie.domain.value}", f"path={cookie.path.value}"]
    if cookie.secure.value:
        parts.append("secure")
    if cookie.same_site in _SAME_SITE:
        parts.append(f"samesite={_SAME_SITE[cookie.same_site]}")
    if cookie.http_only.value:
        parts.append("httponly")
    return "; ".join(parts)
