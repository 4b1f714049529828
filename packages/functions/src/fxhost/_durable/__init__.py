"""Durable Functions.

A request moves one way: a test (`fxhost.durable`) or an SDK's client (`shims`) -> `task_hub` ->
`clients` -> `engine`, which writes and reads each replay with one of the `codecs`.
"""

from fxhost._app.functions import Function

CLIENTS = ("durableclient", "orchestrationclient")
_KINDS = frozenset({"activitytrigger", "entitytrigger", "orchestrationtrigger", *CLIENTS})


def is_durable(function: Function) -> bool:
    """Whether it needs a task hub. The rest of this package is imported only if one does."""
    return any(binding.kind in _KINDS for binding in function.bindings)
