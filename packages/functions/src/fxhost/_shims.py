"""The stand-ins that lead SDK clients to the uplink in place of the network."""

from functools import cache

from fxhost._durable import shims as durable
from fxhost._intercept import intercept
from fxhost._invoke import converters
from fxhost._sdk import transport


@cache
def install() -> None:
    """Arm each stand-in, once in each process that runs app code. No SDK is imported here."""
    intercept(converters.HOOKS)
    intercept(transport.HOOKS)
    durable.install()
