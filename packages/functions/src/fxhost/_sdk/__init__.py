"""Answering Azure SDK clients from the host's stores."""

from collections.abc import Mapping


def storage_settings(environment: Mapping[str, str], storage: str) -> dict[str, str]:
    """Return the settings to add or replace, so that storage connections lead to `storage`."""
    return {}
