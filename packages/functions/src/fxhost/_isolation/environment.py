"""Whose environment is whose.

What a host sets, or its app while it runs, is a layer that only that host sees, and that ends with
it. What a test sets lies beneath the layers and shows through each open one, until it is undone.
"""

import os
import time
from collections import defaultdict, deque
from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from fxhost._ids import new_guid

__tracebackhide__ = True

Changes = dict[str, str | None]
"""Variables to set or, with `None`, to remove."""

PYTEST_PHASE = "PYTEST_CURRENT_TEST"
"""pytest rewrites this between phases, and fails if it has gone."""
LAYER_ID = "FXHOST_LAYER"
"""Says under which layer a copy of `os.environ` was taken, when `mock.patch.dict` restores it."""


class _Edit(NamedTuple):
    """A test's change to one variable."""

    replaced: str | None
    """What the test saw, and so writes back to undo it. That may be a layer's value."""
    earlier: list[tuple[Changes, Changes]]
    """Each layer of that time, with its entry for the variable if it had one."""


class Layers:
    """The tests' own environment, and a layer for each host. One is shown in `os.environ`."""

    def __init__(self) -> None:
        self._tests: Changes = {}
        self._open: list[Changes] = []
        self._closed = deque[Changes](maxlen=16)
        self._shown: Changes = {}
        self._edits = defaultdict[str, list[_Edit]](list)
        self._environ = os.environ
        self._contents: object = None
        """What it held when it was last looked at."""

    def view(self, layer: Changes) -> dict[str, str]:
        return {name: value for name, value in (self._tests | layer).items() if value is not None}

    def open(self, environment: Mapping[str, str]) -> Changes:
        """Return a new layer, which turns the tests' environment into this one."""
        self.note_tests_changes()
        self._open.append(difference(self.view({}), {**environment, LAYER_ID: new_guid()}))
        return self._open[-1]

    def close(self, layer: Changes) -> None:
        self._open = [other for other in self._open if other is not layer]
        self._closed.append(layer)

    def show(self, layer: Changes) -> None:
        self.note_tests_changes()
        earlier, self._shown = self.view(self._shown), layer
        self._write(earlier)

    def note_tests_changes(self, ignoring: Container[tuple[str, str | None]] = ()) -> None:
        if self._is_unchanged():
            return
        now = dict(os.environ)
        known = (*self._open, *self._closed) if LAYER_ID in now else ()
        layer = next((it for it in known if it.get(LAYER_ID) == now[LAYER_ID]), self._shown)
        seen = self.view(layer)
        for name, value in difference(seen, now).items():
            if value is None or (name, value) not in ignoring:
                self._note(name, seen.get(name), value)
        self._write(now)

    def note_apps_changes(self) -> None:
        # If `os.environ` itself was replaced, a mock did it.
        if os.environ is self._environ and not self._is_unchanged():
            now = dict(os.environ)
            self._shown.update(difference(self.view(self._shown), now))
            self._write(now)

    def sweep(self) -> None:
        """End a test. Its clean-up may have restored what it saw of a host that has closed."""
        self.note_tests_changes(ignoring={item for it in self._closed for item in it.items()})
        self._closed.clear()

    def _note(self, name: str, replaced: str | None, value: str | None) -> None:
        edits = self._edits[name]
        undone = [number for number, edit in enumerate(edits) if edit.replaced == value]
        if undone:
            for layer in self._open:  # Those opened since the edit simply take the value.
                layer[name] = value
            for layer, entry in edits[undone[-1]].earlier:
                layer.pop(name, None)
                layer.update(entry)
            del edits[undone[-1] :]
        else:
            layers = [self._tests, *self._open]
            earlier = [(it, {name: it.pop(name)} if name in it else {}) for it in layers]
            edits[:] = *edits[-16:], _Edit(replaced, earlier)
            self._tests[name] = value

    def _write(self, now: Mapping[str, str]) -> None:
        change(difference(now, self.view(self._shown)))
        self._environ, self._contents = os.environ, dict(_contents())

    def _is_unchanged(self) -> bool:
        return os.environ is self._environ and _contents() == self._contents


def difference(old: Mapping[str, str], new: Mapping[str, str]) -> Changes:
    changes: Changes = dict.fromkeys(old.keys() - new.keys())
    changes.update(new.items() - old.items())
    changes.pop(PYTEST_PHASE, None)
    return changes


def change(changes: Changes) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if "TZ" in changes and hasattr(time, "tzset"):
        time.tzset()


def _contents() -> Mapping[Any, object]:
    """Return the variables undecoded, which is cheap enough to compare around each invocation."""
    return getattr(os.environ, "_data", os.environ)
