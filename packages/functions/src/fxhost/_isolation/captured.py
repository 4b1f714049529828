"""A mock that is active while a host imports the app must not stay in it for later tests."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fxhost._isolation import patchers
from fxhost._isolation.modules import Modules
from fxhost._isolation.survey import Survey


class CapturedMocks:
    """The patches that some newly imported modules hold on to, as after `from requests import get`.

    `on_end` is called when one has ended, and again at each later patch until `forget_modules`.
    """

    def __init__(self, modules: Modules, on_end: Callable[[], object]) -> None:
        self._modules, self._on_end = modules, on_end
        slots = [slot for slot in patchers.patched() if slot.owner is not os.environ]
        survey = Survey(modules if slots else {})
        self._held = [
            (slot, value)
            for slot, value in zip(slots, map(patchers.Slot.read, slots), strict=True)
            if (survey.fakes and survey.is_fake(value))
            or any(vars(it).get(slot.key, self) is value for it in modules.values())
        ]
        if self._held:
            patchers.observers.append(self._observe)

    @property
    def have_ended(self) -> bool:
        return any(slot.read() is not value for slot, value in self._held)

    def forget_modules(self) -> None:
        """Have the next import of each of the modules run it anew."""
        self._held = []
        patchers.observers.remove(self._observe)
        for name, module in self._modules.items():
            package, _, child = name.rpartition(".")
            if sys.modules.get(name) is module:
                del sys.modules[name]
            if getattr(sys.modules.get(package), child, None) is module:
                delattr(sys.modules[package], child)

    @contextmanager
    def _observe(self) -> Iterator[None]:
        yield
        if self.have_ended:
            self._on_end()
