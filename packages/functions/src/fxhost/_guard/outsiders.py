"""Subprocesses and C libraries connect where no hook sees it, so what they are handed is judged."""

import os
import re
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NoReturn
from urllib.parse import urlsplit

from fxhost._guard import scope
from fxhost._guard.allow_list import NOWHERE, canonical
from fxhost._guard.connection_strings import defuse
from fxhost._intercept import Hook

__tracebackhide__ = True

_WEB_HOST = re.compile(r"(?i)\b(?:https?|wss?)://(?:[^\s/@]*@)?([\w.-]+)")
_FOR_TESTS = re.compile(r"(?i)(?<![a-z])(?:py|unit)?test(?:s|ing)?(?![a-z])")


def web_hosts(values: Iterable[str]) -> tuple[str, ...]:
    """Return the hosts of the web addresses in some settings."""
    return tuple({canonical(host) for value in values for host in _WEB_HOST.findall(value)})


def guard_pycurl(pycurl: ModuleType) -> None:
    """Its class is written in C, and takes no hook."""

    class Curl(pycurl.Curl):  # type: ignore[misc,name-defined]
        def setopt(self, option: int, value: Any) -> None:
            if option == pycurl.URL and value:
                url = scope.as_text(value)
                scope.judge(urlsplit(url if "://" in url else f"//{url}").hostname)
            super().setopt(option, value)

    vars(pycurl)["Curl"] = Curl


def _is_barred(host: str) -> bool:
    """Whether `local.settings.json` has a web address on this host, and it is not allowed."""
    is_named = any(canonical(host) in guard.web_hosts for guard in scope.current())
    return is_named and not scope.permits(host)


def _judge_command(command: object) -> None:
    words = command if isinstance(command, list | tuple) else [command]
    for host in filter(_is_barred, _WEB_HOST.findall(" ".join(map(str, words)))):
        scope.judge(host)


def _system(original: Callable[..., Any], command: object) -> Any:
    _judge_command(command)
    return original(command)


def _execute_child(original: Callable[..., Any], popen: object, command: object, *rest: Any) -> Any:
    def misdirect(found: re.Match[str]) -> str:
        return found[0] + NOWHERE if _is_barred(found[1]) else found[0]

    _judge_command(command)
    *before, given = rest[:6]
    variables = os.environ if given is None else given
    texts = {name: value for name, value in variables.items() if isinstance(value, str)}
    safe = {name: _WEB_HOST.sub(misdirect, value) for name, value in texts.items()}
    environment = given if safe == texts else {**variables, **safe}
    return original(popen, command, *before, environment, *rest[6:])


def _read_dotenv(original: Callable[..., Any], file: Any) -> Any:
    """A `.env` holds what `local.settings.json` does, unless its name says that it is for tests."""
    values = original(file)
    if not _FOR_TESTS.search(os.path.basename(file.dotenv_path or "test")):
        for guard in scope.current():
            values = values | defuse({n: v for n, v in values.items() if v}, guard.allow_hosts)
    return values


class _RefusedCall:
    """Stands for a method of a gRPC stub, however it is called."""

    def __init__(self, host: str) -> None:
        self._host = host

    def __call__(self, *_: object, **__: object) -> NoReturn:
        scope.refuse(self._host)

    with_call = future = __call__


def _open_channel(
    original: Callable[..., Any], channel: Any, target: str, *args: Any, **kwargs: Any
) -> None:
    """A channel connects on first use, so that is when it is refused."""
    address = re.sub(r"^(?:dns|ipv[46]):(?://[^/]*/)?|:\d+$", "", target.partition(",")[0])
    if re.match(r"unix(?:-abstract)?:", target) or scope.permits(address):
        original(channel, target, *args, **kwargs)
        return
    original(channel, f"refused{NOWHERE}", *args, **kwargs)
    for kind in ("unary_unary", "unary_stream", "stream_unary", "stream_stream"):
        setattr(channel, kind, lambda *_, **__: _RefusedCall(address))


HOOKS: dict[str, dict[str, Hook]] = {
    "os": {"system": _system},
    "subprocess": {"Popen._execute_child": _execute_child},
    "dotenv.main": {"DotEnv.dict": _read_dotenv},
    "grpc._channel": {"Channel.__init__": _open_channel},
    "grpc.aio._channel": {"Channel.__init__": _open_channel},
}
