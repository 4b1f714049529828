"""The host's side: which storage a host has, and its answers to the app's clients."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from fxhost._app.app import App
from fxhost._app.connections import EMBEDDED, Target, named_accounts
from fxhost._clock import Clock
from fxhost._guard import LOOPBACK, allow_list
from fxhost._ids import new_guid
from fxhost._sdk.settlement import settle
from fxhost._sdk.transport import written_at_import
from fxhost._sdk.wire import Reply, Request, Unsupported, http_date
from fxhost._stores.accounts import Accounts
from fxhost._worker.uplink import Service

if TYPE_CHECKING:
    from fxhost._sdk.azurite import Azurite

__tracebackhide__ = True


class StorageService:
    """One host's accounts, embedded or on Azurite."""

    def __init__(self, app: App, clock: Clock) -> None:
        self._app, self._clock = app, clock
        self._azurite: Azurite | None = None
        if app.storage != EMBEDDED:
            from fxhost._sdk import azurite

            self._azurite = azurite.Azurite(app.storage, app.allow_hosts, clock)
        storage = self._azurite.storage if self._azurite else None
        self.accounts = Accounts(app.settings, clock, storage)
        self.unsupported: list[Exception] = []
        """What clients were refused for want of a feature, which the app may have caught."""
        self._written_at_import: dict[str, list[Request]] = {}

    @property
    def uplink(self) -> dict[str, Service]:
        return {
            "storage.claims": self._claims,
            "storage.answer": self._answer,
            "service_bus.settle": partial(settle, self.accounts, self._clock),
        }

    def catch_up(self) -> None:
        """Do what the app's modules did to storage when an earlier host or a test imported them.

        An app that creates its containers at import counts on them, but it is imported once, and
        each host's stores are new.
        """
        for module, requests in list(written_at_import.items()):
            name, file = module.__name__, Path(module.__file__ or "")
            is_apps = sys.modules.get(name) is module and file.is_relative_to(self._app.folder)
            if is_apps and name not in self._written_at_import:
                for request in requests:
                    self._answer(request)

    def restore(self) -> None:
        """Bring emptied stores back to how the app's import left them."""
        for requests in self._written_at_import.values():
            for request in requests:
                self._answer(request._replace(importer=None))

    def close(self) -> None:
        if self._azurite:
            self._azurite.close()

    def _claims(self, target: Target) -> bool:
        """Decide on an address that is not from a rewritten setting, and so could be reached."""
        if allow_list(LOOPBACK).allows(target.host):
            return not self._azurite
        if not allow_list(self._app.allow_hosts).names(target.host):
            return True
        return target.account in named_accounts(self._app.environment)

    def _answer(self, request: Request) -> Reply:
        from fxhost._sdk import operations

        if request.importer:
            self._written_at_import.setdefault(request.importer, []).append(request)
        if self._azurite:
            return self._azurite.forward(request)
        try:
            reply = operations.perform(self.accounts, request)
        except Unsupported as error:
            self.unsupported.append(error)
            raise
        common = {
            "Date": http_date(self._clock.now),
            "Content-Length": str(len(reply.body)),
            "x-ms-request-id": new_guid(),
            "x-ms-version": request.headers.get("x-ms-version", ""),
        }
        return reply._replace(headers={**common, **reply.headers})
