"""The unittest provider."""

from fxhost_core.hookspec import hookimpl
from fxhost_core.provider import Provider


@hookimpl
def fxhost_provider() -> Provider:
    from fxhost_provider_unittest.provider import UnittestProvider

    return UnittestProvider()
