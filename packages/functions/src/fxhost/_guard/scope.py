"""Which allow-list is in force for the running code, and the verdict on a host."""

import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fxhost._errors import FxhostError
from fxhost._guard.allow_list import NOWHERE, AllowList, canonical

__tracebackhide__ = True

_STAMP = "_fxhost_allow_list"

Guards = tuple[tuple[int, AllowList], ...]

entered: dict[int, AllowList] = {}
"""The guards that this process is under, by rising number, so the innermost is last."""

_exempt = ContextVar("exempt", default=False)
_leads_to: defaultdict[str, set[str]] = defaultdict(set)
"""For an address or a proxy, the allowed hosts that it was seen to be the way to."""


# Not an OSError: HTTP clients take those for a passing fault, and SDKs then back off for minutes.
class BlockedConnectionError(FxhostError):
    """Code under test reached for a host that `allow_hosts` does not list."""


def current() -> Guards:
    """Return the innermost guard, with any newer one that this task or thread has outlived.

    An older one gives way, because a pool's thread or a loop goes on to serve the next host.
    """
    asyncio = sys.modules.get("asyncio")
    task = asyncio.current_task() if asyncio and asyncio._get_running_loop() else None
    inherited: Guards = getattr(task, _STAMP, ()) or getattr(threading.current_thread(), _STAMP, ())
    if not (innermost := tuple(entered.items())[-1:]):
        return inherited
    return innermost + tuple(guard for guard in inherited if guard[0] > innermost[0][0])


def stamp(worker: object, guards: Guards) -> None:
    """Keep a thread or task under guards after they have ended."""
    setattr(worker, _STAMP, guards)


@contextmanager
def unguarded() -> Iterator[None]:
    """Let this thread or task make a connection of fxhost's own."""
    token = _exempt.set(True)
    try:
        yield
    finally:
        _exempt.reset(token)


def permits(host: str) -> bool:
    ends = _ends_of(canonical(host))
    return _exempt.get() or all(any(map(allowed.allows, ends)) for _, allowed in current())


def judge(host: str | bytes | None, *, via: str | bytes | None = None) -> None:
    """Raise unless the host is allowed. If it is, so is the proxy that is the way to it."""
    if not host:
        return
    host = as_text(host)
    if not permits(host):
        name = canonical(host).removesuffix(NOWHERE)
        raise BlockedConnectionError(
            f"fxhost refused a connection to {name}, so that tests cannot touch real resources. "
            f'Replace the client with a fake, or add "{name}" to allow_hosts, an option of '
            "FunctionHost and of [app] in testconfig.toml."
        )
    if via:
        learn(host, [as_text(via)])


def learn(host: str, ways: Iterable[str]) -> None:
    """Note the addresses or proxies through which a host is reached."""
    if current():
        for way in ways:
            _leads_to[canonical(way)].add(canonical(host))


def as_text(host: str | bytes) -> str:
    return host if isinstance(host, str) else host.decode("ascii", "replace")


def _ends_of(way: str) -> set[str]:
    """Return a host with all that it leads to: an address, its proxy's name, the destination."""
    ends = {way}
    for _ in range(2):
        ends = ends.union(*(_leads_to.get(end, ()) for end in ends))
    return ends
