"""Mocks on the copy of the app that tests import, when a host runs another: carried, or reported.

Tests reach that earlier copy before a fresh one exists, and afterwards through whatever still
holds it, such as a fixture's value or the arguments of a `@mock.patch.object` decorator.
"""

import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from fxhost._errors import warn
from fxhost._isolation import patchers
from fxhost._isolation.modules import Modules, loaded_modules, misnamed_modules
from fxhost._isolation.patchers import Slot, patched
from fxhost._isolation.survey import OVERRIDES, RESULT, Survey

__tracebackhide__ = True

_UNKNOWN = object()


class _Carried(NamedTuple):
    value: object
    undo: Callable[[], object]


class Mirror:
    """Repeats on a fresh copy what tests patch and assign in the earlier one, while that lasts."""

    def __init__(self, earlier: Modules) -> None:
        self._survey = Survey(earlier)
        self._assigned = {slot.identity: (slot, _UNKNOWN) for slot in self._survey.fakes}
        """Plain assignments, each with the value that it replaced."""
        self._carried: dict[object, _Carried] = {}
        self._lock = threading.RLock()

    @contextmanager
    def installed(self) -> Iterator[None]:
        self.catch_up()
        patchers.observers.append(self._following_patcher)
        try:
            yield
        finally:
            patchers.observers.remove(self._following_patcher)

    @contextmanager
    def looking_away(self) -> Iterator[None]:
        """Take nothing that changes meanwhile for a test's assignment."""
        self._note_assignments()
        try:
            yield
        finally:
            list(self._survey.changes())

    def catch_up(self) -> None:
        """Bring the fresh copy up to date, and warn of what cannot be carried over."""
        with self._lock:
            self._note_assignments()
            wanted = {(slot.identity, id(home)): (slot, home) for slot, home in self._mocked()}
            for key, carried in list(self._carried.items()):
                if key not in wanted or wanted[key][0].read() is not carried.value:
                    self._carried.pop(key).undo()
            for key, (slot, home) in wanted.items():
                if key not in self._carried:
                    self._carry(key, slot, home)

    @contextmanager
    def _following_patcher(self) -> Iterator[None]:
        with self._lock, self.looking_away():
            yield
        self.catch_up()

    def _note_assignments(self) -> None:
        for slot, replaced in self._survey.changes():
            _, original = self._assigned.setdefault(slot.identity, (slot, replaced))
            value = slot.read()
            if value is original or (original is _UNKNOWN and not self._survey.is_fake(value)):
                del self._assigned[slot.identity]

    def _mocked(self) -> Iterator[tuple[Slot, object]]:
        """Yield each slot to carry over, with the surveyed object that leads to it."""
        survey = self._survey
        for slot in (*patched(), *(slot for slot, _ in self._assigned.values())):
            if slot.owner in survey and slot.owner is not os.environ and slot.key != OVERRIDES:
                yield slot, slot.owner
        for app in survey.web_apps:
            overrides = getattr(app, OVERRIDES)
            yield from ((Slot(overrides, key, is_item=True), app) for key in list(overrides))
            # The fresh app may have been given a dependency of the earlier copy.
            with suppress(LookupError, AttributeError):
                if survey.way_to(app)[0] in sys.modules:
                    overrides = getattr(self._twin(app), OVERRIDES)
                    held = [key for key in overrides if key in survey]
                    yield from ((Slot(overrides, key, is_item=True), app) for key in held)

    def _carry(self, key: object, slot: Slot, home: object) -> None:
        value = slot.read()
        self._carried[key] = _Carried(value, lambda: None)  # A failure is reported only once.
        try:
            owner = self._twin(home) if slot.owner is home else getattr(self._twin(home), OVERRIDES)
            live = Slot(owner, self._twin(slot.key), slot.is_item)
            if live.identity != slot.identity:
                original = live.read()
                is_definition = issubclass(type(value), FunctionType | type | Enum)
                live.write(self._twin(value) if is_definition else value)
                self._carried[key] = _Carried(value, partial(live.write, original))
        except Exception as error:
            self._survey.warn(
                home,
                f"cannot be carried over to this host's fresh copy of the app ({error!r}). Pass it "
                "in `patches`, or use host.patch.",
            )

    def _twin(self, value: object) -> Any:
        """Return what the fresh copy has in the place of one of the earlier copy's objects."""
        if value not in self._survey:
            return value
        module, slots = self._survey.way_to(value)
        found: Any = importlib.import_module(module)
        for _, key, is_item in slots:
            if is_item:
                found = found[self._twin(key)]
            else:
                found = found() if key == RESULT else getattr(found, key)
        return found


class StrayMocks:
    """Warns, once for each, of what puts a test's mocks where the running app cannot see them."""

    def __init__(self, folder: Path, *, in_other_process: bool) -> None:
        self._folder, self._in_other_process = folder, in_other_process
        self._packages = [".".join(folder.parts[-n:]) for n in range(1, len(folder.parts))]
        self._checked: set[object] = set()

    def check(self) -> None:
        self.check_names()
        if self._in_other_process:
            self._check_patches()

    def check_names(self) -> None:
        for module in misnamed_modules(self._packages, self._folder):
            self._packages = []
            warn(
                f"This module was imported as {module.__name__!r}. Azure knows it only as "
                f"{module.__name__.rpartition('.')[2]!r}, and a mock under one name misses the "
                "other. Use the short name, as an [app] table in testconfig.toml lets you.",
                module.__file__ or str(self._folder),
                1,
            )
            break

    def _check_patches(self) -> None:
        slots = {slot.identity: slot for slot in patched() if slot.owner is not os.environ}
        new, self._checked = slots.keys() - self._checked, set(slots)
        if new:
            survey = Survey(loaded_modules(self._folder))
            for owner in (slots[key].owner for key in new if slots[key].owner in survey):
                survey.warn(
                    owner,
                    'does not reach a worker process, so the real code runs. Use worker="memory", '
                    "or pass `settings` that make the app choose its own stand-in.",
                )
