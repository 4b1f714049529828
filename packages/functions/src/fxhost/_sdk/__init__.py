"""Answering Azure SDK clients from the host's stores.

In the worker, `transport` takes a client's request and passes it up the uplink. In the host,
`service` finds it in the table of `operations`, or hands it on to `azurite`.
"""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fxhost._app.app import App
    from fxhost._worker.uplink import Service


def idle_services(app: "App") -> Mapping[str, "Service"]:
    """Return what answers storage clients while no host runs. Its stores are made at first use."""

    @cache
    def services() -> Mapping[str, "Service"]:
        from fxhost._clock import Clock
        from fxhost._sdk.service import StorageService

        return StorageService(app, Clock(None)).uplink

    return {
        "storage.claims": lambda target: services()["storage.claims"](target),
        "storage.answer": lambda request: services()["storage.answer"](request),
    }
