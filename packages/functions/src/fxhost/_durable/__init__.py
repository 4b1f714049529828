"""Durable Functions: one engine, a codec for each line of the SDK, and the faces around them."""

from fxhost._app.functions import Function

CLIENTS = ("durableclient", "orchestrationclient")
_KINDS = frozenset({"activitytrigger", "entitytrigger", "orchestrationtrigger", *CLIENTS})


def is_durable(function: Function) -> bool:
    """Whether it needs a task hub. The rest of this package is imported only if one does."""
    return any(binding.kind in _KINDS for binding in function.bindings)
