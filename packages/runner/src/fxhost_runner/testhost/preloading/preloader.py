"""Importing in the warm parent what earlier runs imported, a unit at a time."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES
from types import BuiltinFunctionType, FunctionType
from typing import Any

from fxhost_core.installed import is_interpreters
from fxhost_core.provider import Provider
from fxhost_runner.testhost import freshness
from fxhost_runner.testhost.freshness import is_own, namespace_of
from fxhost_runner.testhost.messages import Imports, Preload, Preloaded, Rejected, Variables
from fxhost_runner.testhost.preloading.edits import LastingChangeError, Snapshot
from fxhost_runner.testhost.preloading.effects import Effects
from fxhost_runner.testhost.preloading.finder import PreloadedFinder
from fxhost_runner.testhost.preloading.native import Libraries, loaded_libraries
from fxhost_runner.testhost.preloading.units import WSGI, Unit, is_standard, lineage

_SHARED = ("_cython_", "cython_runtime")
"""Modules that extensions make for each other and never import. They stay in sight."""


class Preloader:
    """Gives a finder its units. Once it has answered `Rejected`, the process must be replaced."""

    def __init__(self, provider: Provider, finder: PreloadedFinder, started: int) -> None:
        provider.warm_up()
        tempfile.tempdir = None
        self._finder = finder
        self._stamps = freshness.stamp(freshness.interpreter_sources(), started)
        self._libraries = loaded_libraries()
        self._seen: dict[int, object] = {}
        self._engine = Snapshot(dict(sys.modules), self._seen, deep=False)
        self._snapshots: dict[Unit, Snapshot] = {}
        self._effects: Effects
        sys.addaudithook(self._audit)
        finder.serve(lambda mismatch: self._effects.refuse(f"{mismatch.module}: {mismatch.reason}"))

    def preload(self, wanted: Preload) -> Preloaded | Rejected:
        """Import what is wanted. It goes on after a rejection, to find them all in one pass."""
        excluded, inside_cycles = set(wanted.excluded), set(wanted.inside_cycles)
        units, rejected = self._finder.units, {}
        for name, context in wanted.imports.items():
            for part in lineage(name):
                if part not in excluded and (part in sys.modules or part in units):
                    continue
                if part in excluded or part in inside_cycles:
                    break
                with _setting(wanted.imports.get(part, context).variables):
                    unit, objections = self._import(part, excluded)
                inside_cycles |= _inside_of_cycle(unit, wanted.imports)
                unit.other_entrances = {
                    module
                    for module in inside_cycles.intersection(unit.modules)
                    if lineage(module)[0] != lineage(part)[0] and not is_standard(module)
                }
                if objections and part not in inside_cycles:
                    rejected[part] = objections[0]
                    excluded.add(part)
                if objections:
                    break
        if rejected or inside_cycles != wanted.inside_cycles:
            return Rejected(rejected, frozenset(inside_cycles))
        variables = frozenset(name for unit in self._snapshots for name in unit.variables)
        return Preloaded(len(units), self._stamps, variables)

    def _import(self, name: str, excluded: set[str]) -> tuple[Unit, list[str]]:
        """Import a module and hide it again. The finder gets it, unless there are objections."""
        started, visible, numpy_state = time.time_ns(), set(sys.modules), self._numpy_state()
        unit, known = Unit(name), self._finder.units
        effects = self._effects = Effects(unit, excluded)
        objections = effects.objections
        with effects.watching():
            self._finder.preloading = unit
            try:
                __import__(name)
            except BaseException as error:
                objections.append(f"it cannot be imported on its own: {error!r}")
            self._finder.preloading = None
        unit.shown = True
        if name == WSGI:
            unit.variables.clear()  # It is renewed.
        unit.modules = {
            name: module
            for name, module in sys.modules.items()
            if not (name in visible or name in known or name.startswith(_SHARED))
        }
        unit.missing = {name for name in unit.sought if "." not in name} - sys.modules.keys()
        objections += _objections(unit)
        if numpy_state != self._numpy_state():
            objections.append("it draws random numbers at import")
        sources = freshness.sources_of(unit.modules.values())
        self._stamps |= freshness.stamp((sources | effects.files) - self._stamps.keys(), started)
        if extensions := {path for path in sources if path.endswith(tuple(EXTENSION_SUFFIXES))}:
            before, self._libraries = self._libraries, loaded_libraries()
            unit.libraries = Libraries(self._libraries - before or extensions)

        shown = list(dict.fromkeys(known[n] for n in sys.modules if n in known))
        for snapshot in (self._engine, *map(self._snapshots.__getitem__, shown)):
            try:
                unit.edits += snapshot.edits()
            except LastingChangeError as error:
                objections.append(f"it registers itself in {error} at import")
        if not objections:
            unit.borrowed = list(_borrowed(unit))
            self._snapshots[unit] = Snapshot(unit.modules, self._seen, deep=True)
        for each in (unit, *reversed(shown)):
            each.hide()
        if not objections:
            known.update(dict.fromkeys(unit.modules, unit))
        return unit, objections

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._finder.preloading:
            self._effects.audit(event, arguments)

    def _numpy_state(self) -> object:
        if unit := self._finder.units.get("numpy.random"):
            _, key, *rest = unit.modules["numpy.random"].get_state()
            return key.tobytes(), rest
        return None


def _objections(unit: Unit) -> Iterator[str]:
    if any(note.filename == __file__ for note in unit.warnings):
        yield "it warns its importer"
    for name, module in unit.modules.items():
        file = namespace_of(module).get("__file__")
        if isinstance(file, str) and not is_interpreters(file) and not is_own(name):
            yield f"it imports {name}, which is the project's"


def _borrowed(unit: Unit) -> Iterator[tuple[dict[str, Any], str, Any]]:
    """Yield other units' functions and classes that it holds, each with where a mock would go."""
    held = {id(it): it for module in unit.modules.values() for it in namespace_of(module).values()}
    # A lazy package has only just set these.
    edited = {(id(edit.holder), edit.key) for edit in unit.edits}
    for value in held.values():
        if not issubclass(type(value), type | FunctionType | BuiltinFunctionType):
            continue
        home = getattr(value, "__module__", None)
        if isinstance(home, str) and home not in unit.modules and home != "typing":
            for place in lineage(home):
                namespace = namespace_of(sys.modules.get(place))
                name = value.__name__
                if namespace.get(name) is value and (id(namespace), name) not in edited:
                    yield namespace, name, value


def _inside_of_cycle(unit: Unit, imports: Imports) -> set[str]:
    """Return the inside of a cycle, if a unit reached a module that, in the run, imported it."""
    reached = unit.sought
    inside = {name for name in reached & imports.keys() if reached & {*imports[name].within}}
    return inside if unit.name in inside else set()


@contextmanager
def _setting(variables: Variables) -> Iterator[None]:
    def apply(values: Variables) -> None:
        for name, value in values:
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = tuple((name, os.environ.get(name)) for name, _ in variables)
    apply(variables)
    yield
    apply(before)
