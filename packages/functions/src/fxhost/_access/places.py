"""What a test means by the name of a store, and whether it can mean anything."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from fxhost._access.mentions import mentions
from fxhost._app.app import App
from fxhost._app.connections import STORAGE, named_accounts
from fxhost._bindings import service_bus
from fxhost._errors import BindingError, FxhostError
from fxhost._invoke.binding_type import Bound, StoreKind
from fxhost._invoke.expressions import parse_pattern
from fxhost._stores.accounts import Account, Accounts
from fxhost._stores.queues import BLOB_POISON, POISON
from fxhost._stores.service_bus import DEAD_LETTERS
from fxhost_core.errors import nearest, suggest

__tracebackhide__ = True

_Choices = dict[Account, str]
"""Accounts, each with the argument of `host.account` that reaches it."""

_NOUNS = {
    "blobs": "blob container",
    "cosmos": "Cosmos DB container",
    "event_hubs": "event hub",
    "queues": "storage queue",
    "service_bus": "Service Bus queue or topic",
    "tables": "table",
}
_BROKERS: dict[StoreKind, str] = {
    "queues": "queue",
    "service_bus": "service_bus",
    "event_hubs": "event_hub",
}
"""The stores that hold messages, each with its accessor."""
_CREATE = {
    "blobs": "host.blobs.create_container({!r})",
    "queues": "host.queue({!r}).create()",
    "tables": "host.table({!r}).create()",
}
"""For the stores that SDK clients reach too, how a test creates one."""


class Places:
    """The stores that an app's bindings lead to."""

    def __init__(self, app: App, accounts: Accounts) -> None:
        self.app = app
        self._accounts = accounts
        self._connections = {STORAGE}
        self._bound: dict[StoreKind, dict[str, _Choices]] = defaultdict(dict)
        self._receivers: set[str] = set()
        """The paths of the Service Bus triggers."""
        self.used: set[tuple[StoreKind, str]] = set()
        """Names that are no slip, even once their store is gone, as after `reset()`."""

    def add(self, bindings: Iterable[Bound]) -> None:
        for bound in bindings:
            # A binding with a fault in its name leads nowhere, and says so when it is used.
            with suppress(BindingError):
                if place := bound.type.place:
                    self._check_connection(bound)
                    name = _root(place.store, place.name(bound))
                    self._connections.add(bound.connection)
                    accounts = self._bound[place.store].setdefault(name, {})
                    accounts[bound.account] = repr(bound.connection)
                if bound.binding.kind == "servicebustrigger":
                    self._receivers.add(service_bus.path(bound))
                elif bound.binding.kind == "blobtrigger":
                    self.used.add(("queues", BLOB_POISON))

    def accounts(self) -> list[Account]:
        """Return all that are in use, the app's own at least."""
        self._accounts.of(STORAGE)
        return list(self._accounts)

    def account_of(self, store: StoreKind, name: str) -> Account:
        """Return a store's account, by the surest sign. Raise if that points to several."""
        found = next(filter(None, self._signs(store, name)))
        if len(found) > 1:
            choices = " or ".join(f"host.account({c})" for c in sorted(found.values()))
            raise FxhostError(f"{name!r} is on more than one account. Reach it through {choices}.")
        return next(iter(found))

    def account_behind(self, connection: str) -> Account:
        is_bound = connection.lower() in map(str.lower, self._connections)
        if not is_bound and self._accounts.setting(connection) is None:
            shown = "That" if "=" in connection else repr(connection)
            raise FxhostError(
                f"{shown} is not the name of a setting, nor the connection of any binding. "
                f"{suggest(connection, self._connections)}"
            )
        return self._accounts.of(connection)

    def account_named(self, name: str) -> Account:
        name, known = name.lower(), named_accounts(self.app.environment)
        is_new = name not in known and all(account.name != name for account in self._accounts)
        if is_new and (hint := nearest(name, known)) and not mentions(self.app, name):
            raise FxhostError(f"Nothing in the app names the account {name!r}. {hint}".rstrip())
        return self._accounts.named(name)

    def check_read(self, store: StoreKind, name: str, account: Account) -> None:
        """Refuse to read a store that the app could never write, for it would just seem empty."""
        if not self._is_known(store, name, account):
            raise self._unknown(store, name, account)
        self.used.add((store, name))

    def check_send(self, store: StoreKind, name: str, account: Account) -> None:
        """Refuse to send to what looks like a slip for a bound store, for nothing would run."""
        if not self._is_known(store, name, account) and (
            self._other_broker(store, name) or nearest(name, self._bound[store])
        ):
            raise self._unknown(store, name, account)
        self.used.add((store, name))

    def check_subscription(self, topic: str, name: str) -> None:
        """Refuse a near miss of a subscription, which would seem never to have been read."""
        parts = (path.split("/") for path in self._receivers)
        known = {path[2] for path in parts if path[:2] == [topic, "subscriptions"]}
        if _root("service_bus", name) not in known and (hint := nearest(name, known)):
            raise FxhostError(
                f"No function receives from the subscription {name!r}. {hint}For all that was "
                f"sent, read host.service_bus({topic!r})."
            )

    def check_receiver(self, path: str) -> None:
        """Refuse to read what only a receiver of a Service Bus entity could have left there."""
        if path not in self._receivers:
            raise FxhostError(
                f"No function receives from {path!r}. For a topic, write "
                f"host.service_bus(topic, subscription). {suggest(path, self._receivers)}"
            )

    def _check_connection(self, bound: Bound) -> None:
        """One with no setting is allowed, as tests often have none, unless it looks like a slip."""
        name = bound.connection
        if name not in self._connections and self._accounts.setting(name) is None:
            from difflib import get_close_matches

            sections = (variable.partition("__")[0] for variable in self.app.environment)
            settings = {section.lower(): section for section in sections}
            close = get_close_matches(name.lower(), settings, 1, 0.85)
            # AzureWebJobsStorage2 is a second account, not a misspelling of the first.
            if close and not name.lower().startswith(close[0]):
                bound.warn(
                    f"has the connection {name!r}, which is no setting, so it would fail in Azure. "
                    f"Did you mean {settings[close[0]]!r}?"
                )

    def _is_known(self, store: StoreKind, name: str, account: Account) -> bool:
        if (store, name) in self.used or getattr(account, store).exists(name):
            return True
        if any(_may_be(template, _root(store, name)) for template in self._bound[store]):
            return True
        if store not in _CREATE or self._other_broker(store, name):
            return False
        # An app that has a queue of "orders" is bound to have the word "order" somewhere.
        singulars = map(_singular, self._names(store, account))
        return _singular(name) not in singulars and mentions(self.app, name)

    def _unknown(self, store: StoreKind, name: str, account: Account) -> FxhostError:
        hint = suggest(name, self._names(store, account))
        if other := self._other_broker(store, name):
            hint = f"Did you mean host.{_BROKERS[other]}({name!r})?"
        if store in _CREATE:
            hint += f" If it is right, first call {_CREATE[store].format(name)}."
        return FxhostError(f"The app has no {_NOUNS[store]} {name!r}. {hint}")

    def _names(self, store: StoreKind, account: Account) -> list[str]:
        return [*self._bound[store], *(getattr(account, store).names() if store in _CREATE else ())]

    def _other_broker(self, store: StoreKind, name: str) -> StoreKind | None:
        """Return another kind of queue that has the name: people call them all queues."""
        others = _BROKERS.keys() - {store} if store in _BROKERS else ()
        return next((other for other in others if _root(store, name) in self._bound[other]), None)

    def _signs(self, store: StoreKind, name: str) -> Iterator[_Choices]:
        """Yield the accounts that a name may be on, from the surest sign to the weakest."""
        bound, root = self._bound[store], _root(store, name)
        yield bound.get(root, {})
        known = {self._accounts.of(setting): repr(setting) for setting in self._connections}
        holders = (account for account in self._accounts if getattr(account, store).exists(name))
        yield {account: known.get(account, f"name={account.name!r}") for account in holders}
        yield dict(ChainMap(*(choices for key, choices in bound.items() if _may_be(key, root))))
        others = dict(ChainMap(*bound.values()))
        yield others if len(others) == 1 else {self._accounts.of(STORAGE): ""}


def _root(store: StoreKind, name: str) -> str:
    """Poison queues and dead letters are wherever their queue is. Only Cosmos DB minds case."""
    if store == "cosmos":
        return name
    return name.lower().removesuffix(POISON if store == "queues" else DEAD_LETTERS)


def _singular(name: str) -> str:
    return name.lower().removesuffix("s")


def _may_be(template: str, name: str) -> bool:
    try:
        return parse_pattern(template).match(name) is not None
    except BindingError:
        return False
