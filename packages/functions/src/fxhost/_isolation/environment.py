"""Whose environment is whose.

What a host sets, or its app while it runs, is a layer that only that host sees, and that ends with
it. What a test sets lies beneath the layers and shows through each open one, until it is undone.
"""

import os
import sys
import time
from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from fxhost._app.settings import variable_name
from fxhost._ids import new_guid
from fxhost._isolation.imports import raw_environment
from fxhost._isolation.modules import is_test_name

__tracebackhide__ = True

Changes = dict[str, str | None]
"""Variables to set or, with `None`, to remove."""

_STAMP = "FXHOST_LAYER"
"""Tells under which layer, and when, a copy was taken that `mock.patch.dict` restores."""

NO_SETTINGS = frozenset({_STAMP, "PYTEST_CURRENT_TEST"})
"""pytest rewrites its variable between phases, and fails if it has gone."""

_MOST_REMEMBERED = 16


class _Edit(NamedTuple):
    """A test's change to one variable."""

    number: int
    replaced: str | None
    """What the test saw, and so writes back to undo it. That may be a layer's value."""
    earlier: list[tuple[Changes, Changes]]
    """The tests' environment and each layer of that time, with any entry for the variable."""


class Layers:
    """The tests' own environment, and a layer for each host. One is shown in `os.environ`."""

    def __init__(self) -> None:
        self._tests: Changes = {}
        self._open: list[Changes] = []
        self._closed = deque[Changes](maxlen=_MOST_REMEMBERED)
        self._shown: Changes = {}
        self._edits = defaultdict[str, list[_Edit]](list)
        self._edit_count = 0
        self._environ = os.environ
        self._contents: object = None
        """What `os.environ` held when it was last looked at."""

    def view(self, layer: Changes) -> dict[str, str]:
        return {name: value for name, value in (self._tests | layer).items() if value is not None}

    def open(self, environment: Mapping[str, str]) -> Changes:
        """Return a new layer, which turns the tests' environment into this one."""
        self.note_tests_changes()
        self._open.append(difference(self.view({}), environment) | {_STAMP: new_guid()})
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
        seen = self.view(self._return_to(now.get(_STAMP, "")))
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

    def _return_to(self, stamp: str) -> Changes:
        """Undo the edits that are newer than a stamp, and return the layer that it names."""
        layer_id, _, count = stamp.partition(":")
        for layer in (*self._open, *self._closed):
            if layer[_STAMP] == layer_id:
                for name, edits in self._edits.items():
                    while edits and edits[-1].number > int(count):
                        self._undo(name)
                return layer
        return self._shown

    def _note(self, name: str, replaced: str | None, value: str | None) -> None:
        edits = self._edits[name]
        if any(edit.replaced == value for edit in edits):
            while self._undo(name).replaced != value:
                pass
            return
        layers = [self._tests, *self._open]
        earlier = [(it, {name: it.pop(name)} if name in it else {}) for it in layers]
        self._edit_count += 1
        edits[:] = *edits[-_MOST_REMEMBERED:], _Edit(self._edit_count, replaced, earlier)
        self._tests[name] = value

    def _undo(self, name: str) -> _Edit:
        edit = self._edits[name].pop()
        for layer in self._open:  # Those opened since the edit take what the test wrote back.
            layer[name] = edit.replaced
        for layer, entry in edit.earlier:
            layer.pop(name, None)
            layer.update(entry)
        return edit

    def _write(self, now: Mapping[str, str]) -> None:
        layer_id = self._shown.get(_STAMP)
        stamp = layer_id and f"{layer_id}:{self._edit_count}"
        change(difference(now, self.view(self._shown)) | {_STAMP: stamp})
        self._environ, self._contents = os.environ, dict(raw_environment())

    def _is_unchanged(self) -> bool:
        return os.environ is self._environ and raw_environment() == self._contents


@contextmanager
def yielding_to_tests(names: Iterable[str]) -> Iterator[None]:
    """Let `os.environ.setdefault` in a conftest beat these settings, as the environment does."""
    environ = os.environ
    weak = {name: environ.get(name) for name in names}

    def setdefault(name: str, value: str) -> str:
        caller = str(sys._getframe(1).f_globals.get("__name__"))
        if is_test_name(caller) and weak.get(variable_name(name)) == environ.get(name):
            environ[name] = value
        return type(environ).setdefault(environ, name, value)

    vars(environ)["setdefault"] = setdefault
    try:
        yield
    finally:
        del vars(environ)["setdefault"]


def difference(old: Mapping[str, str], new: Mapping[str, str]) -> Changes:
    changes: Changes = dict.fromkeys(old.keys() - new.keys())
    changes.update(new.items() - old.items())
    return {name: value for name, value in changes.items() if name not in NO_SETTINGS}


def change(changes: Changes) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if "TZ" in changes and hasattr(time, "tzset"):
        time.tzset()
