"""Which allow-list is in force for the running code, and the verdict on a host."""

import sys
import threading
import traceback
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from types import FrameType
from typing import NamedTuple, NoReturn

from fxhost._errors import FxhostError
from fxhost._guard.allow_list import LOOPBACK, NOWHERE, allow_list, canonical

__tracebackhide__ = True

_STAMP = "_fxhost_guards"
_ORIGIN = "_fxhost_origin"
_REFUSED = "fxhost refused a connection to"


class Guard(NamedTuple):
    number: int
    """A guard that was entered later has a higher one."""
    allow_hosts: tuple[str, ...]
    web_hosts: tuple[str, ...]
    """Those that `local.settings.json` names."""


class Refusal(NamedTuple):
    host: str
    stack: list[tuple[str, int]]
    """The file and line of each caller, innermost first."""
    context: Context


Guards = tuple[Guard, ...]

entered: list[Guard] = []
"""The guards that this process is under, with the innermost last."""

refusals = deque[Refusal](maxlen=100)
"""The latest outside a test's own code, until a worker looks whether the app caught them."""

_remembered: set[str] = set()
"""The hosts of `local.settings.json` that a guard kept out. Modules keep settings after it ends."""

_exempt = ContextVar("exempt", default=False)
_leads_to: defaultdict[str, set[str]] = defaultdict(set)
"""For an address or a proxy, the allowed hosts that it was seen to be the way to."""


# Not an OSError: HTTP clients take those for a passing fault, and SDKs then back off for minutes.
class BlockedConnectionError(FxhostError):
    """Code under test reached for a host that `allow_hosts` does not list."""


def is_refusal(error: BaseException) -> bool:
    """Whether the guard is behind an exception: as a cause, in a group, or in a worker process."""
    return any(_REFUSED in text for text in traceback.format_exception(error))


def current() -> Guards:
    """Return the innermost guard, with any newer one that this task or thread has outlived.

    An older one gives way, because a pool's thread or a loop goes on to serve the next host.
    """
    asyncio = sys.modules.get("asyncio")
    task = asyncio.current_task() if asyncio and asyncio._get_running_loop() else None
    inherited: Guards = getattr(task, _STAMP, ()) or getattr(threading.current_thread(), _STAMP, ())
    if not (innermost := entered[-1:]):
        return inherited
    return *innermost, *(guard for guard in inherited if guard.number > innermost[0].number)


def stamp(worker: object, guards: Guards) -> None:
    """Keep a thread or task under guards after they have ended."""
    setattr(worker, _STAMP, guards)


def note_origin(file: str, line: int) -> None:
    """Say where the work that this thread now does was handed to its pool."""
    setattr(threading.current_thread(), _ORIGIN, [(file, line)])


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
    if not (lists := [allow_list(guard.allow_hosts) for guard in current()]):
        return _exempt.get() or canonical(host) not in _remembered
    return _exempt.get() or all(any(map(allowed.allows, ends)) for allowed in lists)


def remember(guard: Guard) -> None:
    """Go on refusing, outside any guard, the web hosts that this one does."""
    allowed = allow_list(guard.allow_hosts + LOOPBACK)
    _remembered.update(host for host in guard.web_hosts if not allowed.allows(host))


def judge(host: str | bytes | None, *, via: str | bytes | None = None) -> None:
    """Raise unless the host is allowed. If it is, so is the proxy that is the way to it."""
    if not host:
        return
    host = as_text(host)
    if not permits(host):
        refuse(host)
    if via:
        learn(host, [as_text(via)])


def refuse(host: str) -> NoReturn:
    name = canonical(host).removesuffix(NOWHERE)
    thread, frames = threading.current_thread(), list(traceback.walk_stack(sys._getframe()))
    if thread is not threading.main_thread() or any(_is_import(it) for it, _ in frames):
        stack = [(frame.f_code.co_filename, line) for frame, line in frames]
        refusals.append(Refusal(name, stack + getattr(thread, _ORIGIN, []), copy_context()))
    raise BlockedConnectionError(
        f"{_REFUSED} {name}, so that tests cannot touch real resources. Replace the client with a "
        f'fake, or add "{name}" to allow_hosts, an option of FunctionHost and of [app] in '
        "testconfig.toml."
    )


def learn(host: str, ways: Iterable[str]) -> None:
    """Note the addresses or proxies through which a host is reached."""
    if current():
        for way in ways:
            _leads_to[canonical(way)].add(canonical(host))


def as_text(host: str | bytes) -> str:
    return host if isinstance(host, str) else host.decode("ascii", "replace")


def _is_import(frame: FrameType) -> bool:
    return frame.f_code.co_name == "_call_with_frames_removed"


def _ends_of(way: str) -> set[str]:
    """Return a host with all that it leads to: an address, its proxy's name, the destination."""
    ends = {way}
    for _ in range(2):
        ends = ends.union(*(_leads_to.get(end, ()) for end in ends))
    return ends
