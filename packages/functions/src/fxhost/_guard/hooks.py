"""The places where Python begins a connection, a look-up, a thread or a task.

The hooks are set when a guard is first entered, and stay, since a thread may outlive every guard.
An audit hook would not do: it slows all code, and hears of a connection only after its look-up.
"""

import _socket
import itertools
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

from fxhost._guard import outsiders, scope
from fxhost._guard.allow_list import as_address, canonical
from fxhost._guard.scope import BlockedConnectionError, judge
from fxhost._intercept import Hook, intercept, set_hook, when_imported

__tracebackhide__ = True

_numbers = itertools.count()


@contextmanager
def guarding(allow_hosts: Sequence[str], web_hosts: Sequence[str] = ()) -> Iterator[None]:
    """Refuse this process any connection to another host. Of nested guards, the innermost decides.

    Threads and tasks that begin meanwhile stay under this guard when it ends. Those of `web_hosts`
    that are not allowed are kept from subprocesses, and stay refused when it has ended.
    """
    guard = scope.Guard(next(_numbers), tuple(allow_hosts), tuple(web_hosts))
    _set_hooks()
    if socket.socket.connect is _socket.socket.connect:  # pytest-socket puts the original back.
        set_hook("socket.connect", _connect, socket)
    scope.entered.append(guard)
    try:
        yield
    finally:
        scope.entered.remove(guard)
        scope.remember(guard)


def _before(check: Callable[..., object]) -> Hook:
    def hook(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        check(*args, **kwargs)
        return original(*args, **kwargs)

    return hook


def _judge_address(sock: socket.socket, address: object) -> None:
    if sock.family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple) and address:
        judge(address[0] or "localhost")


def _connect(original: Callable[..., Any], sock: socket.socket, address: object) -> Any:
    try:
        _judge_address(sock, address)
    except BlockedConnectionError:
        sock.close()  # Callers do so only after an OSError.
        raise
    return original(sock, address)


def _judge_name(host: str | bytes | None) -> str:
    """Let pass what asks no name server about another machine."""
    name = scope.as_text(host or "")
    if name and not as_address(name) and canonical(name) != canonical(socket.gethostname()):
        judge(name)
    return name


def _getaddrinfo(original: Callable[..., Any], /, host: Any, *args: Any, **kwargs: Any) -> Any:
    name = _judge_name(host)
    found = original(host, *args, **kwargs)
    scope.learn(name, [entry[4][0] for entry in found])
    return found


def _gethostbyname(original: Callable[..., Any], host: str) -> Any:
    name = _judge_name(host)
    found = original(host)
    scope.learn(name, [found] if isinstance(found, str) else found[2])
    return found


def _gethostbyaddr(original: Callable[..., Any], host: str) -> Any:
    # A machine without a name is ordinary: `getfqdn`, and so `HTTPServer`, expects this error.
    if host != socket.gethostname() and not scope.permits(host):
        raise socket.herror(1, f"fxhost refused a look-up of {host}, which is not in allow_hosts")
    return original(host)


def _getnameinfo(original: Callable[..., Any], address: tuple[Any, ...], flags: int) -> Any:
    return original(address, flags if scope.permits(address[0]) else flags | socket.NI_NUMERICHOST)


def _socketpair(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with scope.unguarded():  # On Windows the pair, which every event loop needs, is made over TCP.
        return original(*args, **kwargs)


def _create_task(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    task = original(*args, **kwargs)
    scope.stamp(task, scope.current())
    return task


def _submit(original: Callable[..., Any], pool: object, /, *args: Any, **kwargs: Any) -> Any:
    """A pool's threads serve all comers, so the guard goes with the piece of work."""
    guards, caller = scope.current(), sys._getframe(2)
    origin = caller.f_code.co_filename, caller.f_lineno

    def work_under_guards(work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        scope.stamp(threading.current_thread(), guards)
        scope.note_origin(*origin)
        return work(*args, **kwargs)

    return original(pool, work_under_guards, *args, **kwargs)


def _judge_remote_address(
    loop: object,
    protocol_factory: object,
    local_addr: Any = None,
    remote_addr: Any = None,
    **_: Any,
) -> None:
    if isinstance(remote_addr, tuple):
        judge(remote_addr[0])


def _judge_request_line(connection: Any, method: str, url: str, *_: Any, **__: Any) -> None:
    is_serializer = connection.host == "fakehost"  # azure-core writes the parts of a batch so.
    if url.lower().startswith(("http://", "https://", "ftp://")) and not is_serializer:
        judge(urlsplit(url).hostname or "", via=connection.host)


def _tunnel(original: Callable[..., Any], connection: Any, /, *args: Any, **kwargs: Any) -> None:
    original(connection, *args, **kwargs)
    judge(connection._tunnel_host, via=connection.host)


async def _resolve(
    original: Callable[..., Any], connector: Any, host: str, *a: Any, **kw: Any
) -> Any:
    """aiohttp may look names up in C."""
    found = await original(connector, host, *a, **kw)
    scope.learn(host, [entry["host"] for entry in found])
    return found


async def _resolve_on_uvloop(
    original: Callable[..., Any], loop: Any, /, host: Any, *args: Any, **kwargs: Any
) -> Any:
    return await loop.run_in_executor(None, partial(socket.getaddrinfo, host, *args, **kwargs))


_LOOP_CONNECT = _before(lambda loop, sock, address: _judge_address(sock, address))
_HTTPCORE_PROXY = _before(
    lambda _, proxy_origin, remote_origin, *a, **kw: judge(
        remote_origin.host, via=proxy_origin.host
    )
)

# Libraries are hooked below the places that responses, respx, aioresponses and vcrpy replace, so
# that a request which one of those answers is never refused.
_HOOKS: dict[str, dict[str, Hook]] = {
    "_socket": {"getaddrinfo": _getaddrinfo},
    "socket": {
        "socket.connect": _connect,
        "socket.connect_ex": _connect,
        "socket.sendto": _before(lambda sock, data, *rest: _judge_address(sock, rest and rest[-1])),
        "socket.sendmsg": _before(lambda sock, *args: _judge_address(sock, args[3:] and args[3])),
        "gethostbyname": _gethostbyname,
        "gethostbyname_ex": _gethostbyname,
        "gethostbyaddr": _gethostbyaddr,
        "getnameinfo": _getnameinfo,
        "socketpair": _socketpair,
    },
    "threading": {"Thread.start": _before(lambda thread: scope.stamp(thread, scope.current()))},
    "concurrent.futures.thread": {"ThreadPoolExecutor.submit": _submit},
    "asyncio.base_events": {"BaseEventLoop.create_task": _create_task},
    # These two kinds of loop connect without the socket's own methods.
    "asyncio.proactor_events": {
        "BaseProactorEventLoop.sock_connect": _LOOP_CONNECT,
        "_ProactorDatagramTransport.sendto": _before(
            lambda _, data, addr=None: judge(addr and addr[0])
        ),
    },
    "uvloop": {
        "Loop.getaddrinfo": _resolve_on_uvloop,
        "Loop.sock_connect": _LOOP_CONNECT,
        "Loop.create_datagram_endpoint": _before(_judge_remote_address),
        "Loop.create_connection": _before(
            lambda _, protocol_factory, host=None, *a, **kw: judge(host)
        ),
    },
    # It would raise the refusal inside an exception group.
    "anyio": {"connect_tcp": _before(lambda remote_host, *a, **kw: judge(str(remote_host)))},
    # A proxy hides the destination from the socket, so each HTTP client is asked for it.
    "http.client": {
        "HTTPConnection.set_tunnel": _tunnel,
        "HTTPConnection.putrequest": _before(_judge_request_line),
    },
    "socks": {
        "socksocket.connect": _before(
            lambda sock, pair, *a, **kw: judge(pair[0], via=sock.proxy[1])
        ),
    },
    "aiohttp.connector": {
        "TCPConnector._resolve_host": _resolve,
        "TCPConnector._create_connection": _before(
            lambda _, req, *a, **kw: judge(req.url.raw_host, via=req.proxy and req.proxy.raw_host)
        ),
    },
    **{
        f"{package}.{flavour}.{module}": {
            f"{prefix}{name}.__init__": _HTTPCORE_PROXY for name in names
        }
        for package in ("httpcore", "httpcore2")
        for flavour, prefix in (("_sync", ""), ("_async", "Async"))
        for module, names in (
            ("http_proxy", ["ForwardHTTPConnection", "TunnelHTTPConnection"]),
            ("socks_proxy", ["Socks5Connection"]),
        )
    },
}


@cache
def _set_hooks() -> None:
    intercept(_HOOKS | outsiders.HOOKS)
    when_imported("pycurl", outsiders.guard_pycurl)
