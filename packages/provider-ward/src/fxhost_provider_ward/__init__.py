"""The ward provider."""

from importlib.util import find_spec

from fxhost_core.errors import ConfigError
from fxhost_core.hookspec import hookimpl
from fxhost_core.provider import Provider

# ward has no public way in, so its private one ties this provider to a release series.
_SERIES = "0.68."
_HINT = "Install it for the test host's Python: pip install ward==0.68.0b0"


@hookimpl
def fxhost_provider() -> Provider:
    if find_spec("ward") is None:
        raise ConfigError(f'testing_framework is "ward", but ward is not installed. {_HINT}')
    from ward import __version__

    if not __version__.startswith(_SERIES):
        raise ConfigError(f"fxhost needs ward {_SERIES}x, not {__version__}. {_HINT}")
    from fxhost_provider_ward.provider import WardProvider

    return WardProvider()
