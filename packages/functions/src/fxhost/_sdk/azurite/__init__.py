"""A host's blobs, queues and tables on Azurite, Microsoft's emulator. No SDK is needed for it."""

from collections.abc import Sequence

from fxhost._clock import Clock
from fxhost._sdk.azurite.blobs import AzuriteBlobs
from fxhost._sdk.azurite.client import Client
from fxhost._sdk.azurite.queues import AzuriteQueues
from fxhost._sdk.azurite.tables import AzuriteTables
from fxhost._stores.accounts import Storage


class Azurite:
    """The emulator's one account, to which every storage connection of the app leads."""

    def __init__(self, connection_string: str, allow_hosts: Sequence[str], clock: Clock) -> None:
        client = self._client = Client(connection_string, allow_hosts)
        self.storage = Storage(
            AzuriteBlobs(client), AzuriteQueues(client, clock), AzuriteTables(client)
        )
        self.forward = client.forward

    def close(self) -> None:
        """Remove what the host created."""
        try:
            for store in self.storage:
                store.reset()
        finally:
            self._client.close()
