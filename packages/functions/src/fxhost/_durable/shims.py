"""Arming the stand-ins inside the Durable SDKs, and the names by which they reach the host."""

from functools import partial
from importlib import import_module
from types import ModuleType

from fxhost._intercept import set_hook, when_imported

ADDRESS = "http://durable.fxhost.invalid/"
"""What the client binding gives as the extension's address. Nothing ever connects to it."""

HTTP = "durable.http"
RPC = "durable.rpc"
WAIT = "durable.wait"
NOTE = "durable.note"

_V1 = "azure.durable_functions.models"
_TABLES = {
    f"{_V1}.DurableOrchestrationClient": ("v1", "CLIENT_HOOKS"),
    f"{_V1}.history.HistoryEvent": ("v1", "HISTORY_HOOKS"),
    "durabletask.internal.shared": ("v2", "CHANNEL_HOOKS"),
    "durabletask.worker": ("v2", "REPLAY_HOOKS"),
}


def install() -> None:
    """Arm each stand-in. None is so much as imported before its SDK is."""
    for name, (line, table) in _TABLES.items():
        when_imported(name, partial(_set_hooks, line, table))


def _set_hooks(line: str, table: str, module: ModuleType) -> None:
    for name, hook in getattr(import_module(f"{__package__}.{line}.shim"), table).items():
        set_hook(name, hook, module)
