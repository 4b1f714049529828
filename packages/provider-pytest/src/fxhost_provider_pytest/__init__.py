"""The pytest provider."""

from fxhost_core.hookspec import hookimpl
from fxhost_core.provider import Provider


@hookimpl
def fxhost_provider() -> Provider:
    from fxhost_provider_pytest.provider import PytestProvider

    return PytestProvider()
