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

entered: dict[object, AllowList] = {}
"""The guards that this process is under, the innermost last."""

_exempt = ContextVar("exempt", default=False)
_leads_to: defaultdict[str, set[str]] = defaultdict(set)
"""For an address or a proxy, the allowed hosts that it was seen to be the way to."""


# Not an OSError: HTTP clients take those for a passing fault, and SDKs then back off for minutes.
class BlockedConnectionError(FxhostError):
    """Code under test reached for a host that `allow_hosts` does not list."""


def current() -> AllowList | None:
    """Return the innermost guard or, if all have ended, the one this task or thread began under."""
    if guards := list(entered.values()):
        return guards[-1]
    asyncio = sys.modules.get("asyncio")
    task = asyncio.current_task() if asyncio and asyncio._get_running_loop() else None
    return stamp_of(task) or stamp_of(threading.current_thread())


def stamp(worker: object, guard: AllowList | None) -> None:
    """Keep a thread or task under a guard after that has ended."""
    setattr(worker, _STAMP, guard)


def stamp_of(worker: object) -> AllowList | None:
    return getattr(worker, _STAMP, None)


@contextmanager
def unguarded() -> Iterator[None]:
    """Let this thread or task make a connection of fxhost's own."""
    token = _exempt.set(True)
    try:
        yield
    finally:
        _exempt.reset(token)


def permits(host: str) -> bool:
    guard = current()
    if guard is None or _exempt.get():
        return True
    return any(map(guard.allows, _ends_of(canonical(host))))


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
