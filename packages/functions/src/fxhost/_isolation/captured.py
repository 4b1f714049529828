"""A mock that is active while a host imports the app must not serve later tests in silence."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from fxhost._isolation import patchers
from fxhost._isolation.modules import Modules
from fxhost._isolation.names import imports_as
from fxhost._isolation.patchers import Slot, patched
from fxhost._isolation.survey import Survey


class CapturedMocks:
    """What some newly imported modules have taken from the patches that are active."""

    def __init__(self, modules: Modules) -> None:
        active = [(slot, slot.read()) for slot in patched() if slot.owner is not os.environ]
        self._survey = survey = Survey(modules if active else {})
        self._names = {
            Slot(module, name): (source, value)
            for source, value in active
            for module in modules.values()
            for name, held in vars(module).items()
            if held is value and (survey.is_fake(value) or imports_as(module, source.key, name))
        }
        """As after `from requests import get`: where each came from, and what it is now."""
        self._products = [
            (slot, source, value)
            for slot in survey.fakes
            for source, value in active
            if any(maker is value for maker in _makers(slot.read()))
        ]
        """As after `client = CosmosClient()`."""
        if self._names:
            patchers.observers.append(self._dropping_ended)

    def renew(self) -> None:
        """Give the names what an import would now, and warn of the mocks that the rest miss."""
        self._rebind(list(self._names))
        for slot, source, value in self._products:
            if source.read() is not value and source.identity in _patched_now():
                self._survey.warn(
                    slot.owner,
                    f"is left from an earlier test, as {slot.key!r}, so this test's mock of "
                    f"{source.key!r} has no effect on it. Use fresh=True, or patch {slot.key!r}.",
                )

    def close(self) -> None:
        if self._names:
            patchers.observers.remove(self._dropping_ended)

    @contextmanager
    def _dropping_ended(self) -> Iterator[None]:
        yield
        active = _patched_now()
        self._rebind([name for name, it in self._names.items() if it[0].identity not in active])

    def _rebind(self, names: list[Slot]) -> None:
        for name in names:
            source, value = self._names[name]
            if name.read() is value:  # Otherwise a test has patched the name itself.
                name.write(value := source.read())
                self._names[name] = source, value


def _patched_now() -> set[object]:
    return {slot.identity for slot in patched()}


def _makers(value: object) -> Iterator[object]:
    """Yield the mocks of which one is an attribute or a result, the nearest first."""
    while (value := getattr(value, "__dict__", {}).get("_mock_new_parent")) is not None:
        yield value
