"""The members of `FunctionHost` that reach its stores, its listeners and its clock."""

from abc import ABC, abstractmethod

from fxhost._services import Services


class StoreAccess(ABC):
    @property
    @abstractmethod
    def _services(self) -> Services:
        """Raises unless the host is running."""
