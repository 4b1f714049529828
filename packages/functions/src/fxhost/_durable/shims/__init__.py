"""Arming the stand-ins inside the Durable SDKs, and the names by which they reach the host."""

import warnings
from functools import partial
from importlib import import_module
from types import ModuleType, SimpleNamespace

from fxhost._intercept import set_hook, when_imported

ADDRESS = "http://durable.fxhost.invalid/"
"""What the client binding gives as the extension's address. Nothing ever connects to it."""

HTTP = "durable.http"
GRPC = "durable.grpc"
WAIT = "durable.wait"
NOTE = "durable.note"

_V1 = "azure.durable_functions.models"
_TABLES = {
    f"{_V1}.DurableOrchestrationClient": ("v1", "CLIENT_HOOKS"),
    f"{_V1}.history.HistoryEvent": ("v1", "HISTORY_HOOKS"),
    "durabletask.internal.shared": ("v2", "CHANNEL_HOOKS"),
    "durabletask.worker": ("v2", "REPLAY_HOOKS"),
}
_NOISY = ("azure.functions._durable_functions", f"{_V1}.TaskOrchestrationExecutor")
"""These warn of what the SDKs themselves do, which `-W error` would turn into an app's failure."""


def install() -> None:
    """Arm each stand-in. None is so much as imported before its SDK is."""
    for name, (line, table) in _TABLES.items():
        when_imported(name, partial(_set_hooks, line, table))
    for name in _NOISY:
        when_imported(name, _mute)


def _mute(module: ModuleType) -> None:
    vars(module)["warnings"] = SimpleNamespace(**vars(warnings) | {"warn": lambda *_, **__: None})


def _set_hooks(line: str, table: str, module: ModuleType) -> None:
    for name, hook in getattr(import_module(f"{__package__}.{line}"), table).items():
        set_hook(name, hook, module)
