"""Giving the process another environment for a while."""

import os
import sys
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fxhost._app.folder import is_apps_own
from fxhost._app.settings import variable_name

__tracebackhide__ = True

# pytest rewrites this one between phases, and fails if it has gone.
_NOT_OURS = "PYTEST_CURRENT_TEST"

Changes = dict[str, str | None]

_lifted: dict[str, tuple[str, str | None]] = {}


class Overlay:
    """An environment that can be laid over the process's own, and lifted again."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._wanted = environment
        self.beneath: Mapping[str, str] = {}
        """The environment that it was last laid over."""
        self._changes: Changes | None = None

    @contextmanager
    def applied(self) -> Iterator[None]:
        self.beneath = dict(os.environ)
        changes = difference(self.beneath, self._wanted)
        self._changes = self._changes or changes
        try:
            change(changes)
            yield
        finally:
            self._wanted = dict(os.environ)
            change(difference(self._wanted, self.beneath))
            for name, value in self._changes.items():
                if value is not None:
                    _lifted[name] = value, self.beneath.get(name)

    def without(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return `environment` less this overlay's doing. What a test has set since, stays."""
        ours = [n for n, value in (self._changes or {}).items() if environment.get(n) == value]
        merged = {**environment, **{name: self.beneath.get(name) for name in ours}}
        return {name: value for name, value in merged.items() if value is not None}


def sweep(in_force: Mapping[str, str]) -> None:
    """Replace settings of other hosts that came back by those `in_force`, or else remove them.

    `monkeypatch.setenv` remembers a host's value, and restores it after the host has gone.
    """
    back = {n: was for n, (ours, was) in _lifted.items() if os.environ.get(n) == ours}
    change({name: in_force.get(name, was) for name, was in back.items()})
    _lifted.clear()


def difference(old: Mapping[str, str], new: Mapping[str, str]) -> Changes:
    changes: Changes = dict.fromkeys(old.keys() - new.keys())
    changes.update(new.items() - old.items())
    changes.pop(_NOT_OURS, None)
    return changes


def change(changes: Changes) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if "TZ" in changes and hasattr(time, "tzset"):
        time.tzset()


class Read(NamedTuple):
    """A variable that was looked up. With no name, the list of them all."""

    name: str | None

    def value_in(self, variables: Mapping[str, str]) -> object:
        if self.name is None:
            return variables.keys() - {_NOT_OURS}
        return variables.get(variable_name(self.name))


@contextmanager
def recording_reads(reads: set[Read], folder: Path) -> Iterator[None]:
    """Add to `reads` each variable, set or not, that the app's import or the worker looks up.

    A library's own import does not count: it happens once, whichever copy of the app runs.
    """
    plain: Any = type(os.environ)

    def __getitem__(environment: object, name: str) -> Any:
        is_setting = isinstance(name, str) and name != _NOT_OURS  # `subprocess` tries bytes.
        if is_setting and (name.startswith("PYTHON_") or _is_importing(folder)):
            reads.add(Read(name))
        return plain.__getitem__(environment, name)

    def __iter__(environment: object) -> Any:
        if _is_importing(folder):
            reads.add(Read(None))
        return plain.__iter__(environment)

    # Changing the class reaches code that holds `os.environ` itself, too.
    methods = {"__getitem__": __getitem__, "__iter__": __iter__}
    os.environ.__class__ = type(plain.__name__, (plain,), methods)
    try:
        yield
    finally:
        os.environ.__class__ = plain


def _is_importing(folder: Path) -> bool:
    """Whether the calling code runs for the import of one of the app's own modules."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == "<module>":
            if is_apps_own(frame.f_code.co_filename, folder):
                return True
            if "site-packages" in frame.f_code.co_filename:
                break
    return False
