"""`ServiceBusMessageActions`, whose calls take the uplink in place of a gRPC port."""

from collections.abc import Callable
from datetime import datetime
from types import SimpleNamespace
from typing import Any

from fxhost._clock import Clock
from fxhost._stores.accounts import Accounts
from fxhost._stores.rules import StoreError
from fxhost._stores.service_bus import LOCK_DURATION, Outcome
from fxhost._worker import uplink

_OUTCOMES: dict[str, Outcome] = {
    "Complete": "complete",
    "Abandon": "abandon",
    "Defer": "defer",
    "Deadletter": "dead_letter",
}


def connect(original: object, actions: Any) -> None:
    """Stand in for the constructor, which would look for the host's port in `sys.argv`."""
    actions._client = _Stub()


class _Stub:
    def __getattr__(self, method: str) -> Callable[[Any], object]:
        from google.protobuf.timestamp_pb2 import Timestamp

        def call(request: Any) -> object:
            fields = {f.name: getattr(value, "value", value) for f, value in request.ListFields()}
            locked_until = Timestamp()
            locked_until.FromDatetime(uplink.call("service_bus.settle", method, fields))
            return SimpleNamespace(lockedUntil=locked_until)

        return call


def settle(accounts: Accounts, clock: Clock, method: str, fields: dict[str, Any]) -> datetime:
    """Do the host's part of one call, and return when a renewed lock ends.

    Renewing changes nothing else: no virtual time passes while a function runs.
    """
    if token := fields.get("locktoken"):
        namespaces = (account.service_bus for account in accounts)
        if not (namespace := next((n for n in namespaces if token in n.locks), None)):
            raise StoreError(f"The message with the lock token {token} is already settled.")
        if method in _OUTCOMES:
            reason = fields.get("deadletterReason")
            description = fields.get("deadletterErrorDescription")
            namespace.settle(token, _OUTCOMES[method], reason=reason, description=description)
    elif (session := fields.get("sessionId", "")) not in accounts.open_sessions:
        raise StoreError(f"No trigger with is_sessions_enabled holds the session {session!r}.")
    elif method == "SetSessionState":
        accounts.open_sessions[session][session] = fields.get("sessionState", b"")
    return clock.after(LOCK_DURATION)
