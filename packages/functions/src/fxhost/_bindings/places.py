"""What a test means, when it names only a queue or a container."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from fxhost._bindings import service_bus
from fxhost._errors import BindingError, FxhostError
from fxhost._invoke.binding_type import STORAGE, Bound, StoreKind
from fxhost._invoke.expressions import Pattern
from fxhost._stores.accounts import Account, Accounts
from fxhost._stores.service_bus import DEAD_LETTERS
from fxhost._triggers.storage import POISON
from fxhost_core.errors import nearest, suggest


class Places:
    """The stores that an app's bindings lead to."""

    def __init__(self, bindings: Iterable[Bound], accounts: Accounts) -> None:
        self._accounts = accounts
        self._named: dict[StoreKind, dict[str, list[Bound]]] = {}
        self.connections = {STORAGE}
        for bound in bindings:
            # A binding with a fault in its name leads nowhere, and says so when it is used.
            with suppress(BindingError):
                if place := bound.type.place:
                    name = _root(place.store, place.name(bound))
                    self.connections.add(bound.connection)
                    self._named.setdefault(place.store, {}).setdefault(name, []).append(bound)

    def account(self, store: StoreKind, name: str) -> Account:
        """Return the account, by the surest sign there is. Raise if that points to several."""
        signs = self._signs(store, name)
        found = next(filter(None, signs), None) or {self._accounts.of(STORAGE): ""}
        if len(found) > 1:
            choices = " or ".join(f"host.account({c})" for c in sorted(found.values()))
            raise FxhostError(f"{name!r} is on more than one account. Reach it through {choices}.")
        return next(iter(found))

    def check_spelling(self, store: StoreKind, name: str, account: Account) -> None:
        """Refuse to read a store that looks like a slip for another, for it would seem empty."""
        named, root = self._named.get(store, {}), _root(store, name)
        if root in named or any(_may_be(template, root) for template in named):
            return
        if (contents := getattr(account, store)).exists(name):
            return
        created = contents.names() if store in ("queues", "tables") else []
        if hint := nearest(name, [*named, *created]):
            advice = "If not, call its create() first." if store in ("queues", "tables") else ""
            raise FxhostError(
                f"No binding names {name!r}, and nothing has created it. {hint}{advice}".rstrip()
            )

    def check_receiver(self, path: str) -> None:
        """Refuse to read the dead letters of a Service Bus entity that can never have any."""
        named = self._named.get("service_bus", {})
        bindings = (bound for bounds in named.values() for bound in bounds)
        paths = {service_bus.path(bound) for bound in bindings if bound.binding.is_trigger}
        if path not in paths:
            raise FxhostError(
                f"No function receives from {path!r}, so it has no dead letters. A topic's are in "
                f"host.service_bus(topic, subscription). {suggest(path, paths)}"
            )

    def storage_accounts(self) -> list[Account]:
        """Return every account that may hold blobs, the app's own at least."""
        self._accounts.of(STORAGE)
        return list(self._accounts)

    def _signs(self, store: StoreKind, name: str) -> Iterator[dict[Account, str]]:
        """Yield sets of accounts, each with the argument of `host.account` that reaches it."""
        named, root = self._named.get(store, {}), _root(store, name)
        yield _connections(named.get(root, ()))
        known = {self._accounts.of(connection): repr(connection) for connection in self.connections}
        holders = (account for account in self._accounts if getattr(account, store).exists(name))
        yield {account: known.get(account, f"name={account.name!r}") for account in holders}
        yield _connections(b for key, bounds in named.items() if _may_be(key, root) for b in bounds)
        others = _connections(bound for bounds in named.values() for bound in bounds)
        yield others if len(others) == 1 else {}


def _root(store: StoreKind, name: str) -> str:
    """Poison queues and dead letters are wherever their queue is."""
    if store == "queues":
        return name.lower().removesuffix(POISON)
    return name.lower().removesuffix(DEAD_LETTERS)


def _may_be(template: str, name: str) -> bool:
    try:
        return Pattern(template).match(name) is not None
    except BindingError:
        return False


def _connections(bindings: Iterable[Bound]) -> dict[Account, str]:
    return {bound.account: repr(bound.connection) for bound in bindings}
