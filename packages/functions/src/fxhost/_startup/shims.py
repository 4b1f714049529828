"""The stand-ins that lead SDK clients to the uplink in place of the network."""

from collections.abc import Mapping
from functools import cache, partial

from fxhost._app.app import App
from fxhost._durable import shims as durable
from fxhost._intercept import intercept
from fxhost._invoke import converters
from fxhost._isolation.stage import Prop, Scene
from fxhost._sdk import transport
from fxhost._worker import uplink


@cache
def install() -> None:
    """Arm each stand-in, once in each process that runs app code. No SDK is imported here."""
    intercept(converters.HOOKS)
    intercept(transport.HOOKS)
    durable.install()


def linked_scene(app: App, services: Mapping[str, uplink.Service], *props: Prop) -> Scene:
    """Return a scene for an app, in which SDK clients reach `services`."""
    install()
    return Scene(app, partial(uplink.linked, services), *props)
