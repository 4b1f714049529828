"""The import hook that keeps preloaded modules out of sight until they are imported.

A generation thus starts with the `sys.modules` of a cold run.
"""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn, SupportsIndex

from fxhost_core.installed import is_interpreters
from fxhost_runner.testhost.freshness import is_own, namespace_of
from fxhost_runner.testhost.messages import Mismatch, Variables
from fxhost_runner.testhost.preloading import checks
from fxhost_runner.testhost.preloading.log import ImportLog
from fxhost_runner.testhost.preloading.units import Unit, is_standard


class PreloadedFinder:
    """Answers an import with a preloaded module if there is one, and otherwise logs it."""

    def __init__(self) -> None:
        self.units: dict[str, Unit] = {}
        """By the name of each of their modules."""
        self.preloading: Unit | None = None
        """In the warm parent, the unit that is being imported."""
        self.log = ImportLog()
        self._lock = threading.RLock()
        self._give_up: Callable[[Mismatch], NoReturn]
        self._known_hooks: list[object] = []
        self._offer: ModuleSpec | None = None
        self._environment: _Environment

    def serve(self, give_up: Callable[[Mismatch], NoReturn]) -> None:
        """Begin to answer this process's imports."""
        self._give_up, self._environment = give_up, _Environment()
        for entry in [entry for entry in sys.path_importer_cache if not is_interpreters(entry)]:
            del sys.path_importer_cache[entry]
        self._known_hooks = [self, *(hook for hook in sys.meta_path if hook is not self)]
        sys.meta_path = _FirstStays(self._known_hooks)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if sys._getframe(1).f_back.f_code.co_name != "_find_and_load_unlocked":  # type: ignore[union-attr]
            # Whoever asks without importing wants the real spec, unless we put the question.
            return self._offer if self._offer and self._offer.name == name else None
        unit = self.units.get(name)
        if unit and not unit.shown:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if self.preloading:
            self.preloading.sought.add(name)
        elif not unit:
            self.log.note(name, self._environment.refresh().changes)
        return None

    def create_module(self, spec: ModuleSpec) -> Any:
        unit = self.units[spec.name]
        with self._lock:
            if self.preloading:
                self.preloading.needs[spec.name] = unit
                self._show(spec.name, set())
            else:
                self._environment.refresh()
                self._show(spec.name, checks.project_names())
        module = unit.modules[spec.name]
        spec.loader_state = namespace_of(module).get("__spec__")
        return module

    def exec_module(self, module: Any) -> None:
        namespace = namespace_of(module)
        if (spec := namespace.get("__spec__")) and spec.loader is self:
            namespace["__spec__"] = spec.loader_state

    def _show(self, name: str, project: set[str]) -> None:
        """Do what importing a module would, with the units that it needs."""
        if (unit := self.units[name]).shown:
            return
        for needed in unit.needs:
            self._show(needed, project)
        for edit in unit.edits:
            if edit.conflicts():
                self._give_up(Mismatch(unit.name, f"it is not alone in changing {edit}"))
        if self.preloading:
            unit.show()
            return
        if name in unit.other_entrances:
            self._give_up(Mismatch(unit.name, f"its import cycle is also entered at {name}"))
        for reason in checks.differences(unit, self._environment.values, project):
            self._give_up(Mismatch(unit.name, reason))
        self._repeat_warnings(unit)
        wrapped = list(self._consult_hooks(unit))
        unit.show()
        for spec in wrapped:
            module = unit.modules[spec.name]
            loader = module.__loader__
            spec.loader.exec_module(module)  # type: ignore[union-attr]
            module.__loader__ = loader
        unit.renew(self._environment.values)

    def _repeat_warnings(self, unit: Unit) -> None:
        for note in unit.warnings:
            files = {namespace_of(m).get("__file__"): name for name, m in unit.modules.items()}
            module = files.get(note.filename, unit.name)
            try:
                warnings.warn_explicit(
                    note.message, note.category, note.filename, note.lineno, module
                )
            except Warning:
                self._give_up(Mismatch(unit.name, "it gives a warning, which is an error here"))

    def _consult_hooks(self, unit: Unit) -> Iterator[ModuleSpec]:
        """Ask the import hooks that the generation has added about each of a unit's modules.

        One that only adds a step after loading, as the guard does, wraps the spec that we offer it.
        Those are yielded. One that would load a module in another way is a mismatch.
        """
        added = [hook for hook in sys.meta_path if hook not in self._known_hooks]
        # The engine's own hook has been at work in the warm parent too, and is slow to ask.
        novel = [hook for hook in added if type(hook) not in map(type, self._known_hooks)]
        if is_own(unit.name) or is_standard(unit.name):
            added = novel
        for name in unit.modules if novel else unit.modules.keys() & {unit.name}:
            real = namespace_of(unit.modules[name]).get("__spec__")
            if not isinstance(real, ModuleSpec) or real.name != name:
                continue
            parent = name.rpartition(".")[0]
            path = namespace_of(unit.modules.get(parent, sys.modules.get(parent))).get("__path__")
            self._offer = offer = ModuleSpec(name, self, origin=real.origin)  # type: ignore[arg-type]
            hooks = added if name == unit.name else novel
            spec = next(filter(None, (hook.find_spec(name, path) for hook in hooks)), None)
            self._offer = None
            if spec is offer:
                yield offer
            elif spec and type(spec.loader) is not type(real.loader):
                self._give_up(Mismatch(unit.name, f"an import hook wants to load {name}"))


class _Environment:
    """A copy of the environment, made behind the back of whoever records what the app reads."""

    def __init__(self) -> None:
        self.values = self._at_start = dict(os.environ)
        self.changes: Variables = ()
        self._raw: object = None

    def refresh(self) -> "_Environment":
        raw = getattr(os.environ, "_data", os.environ)
        if raw != self._raw:
            self._raw = raw = dict(raw)
            self.values = {os.fsdecode(name): os.fsdecode(raw[name]) for name in raw}
            changed = checks.differing(self.values, self._at_start)
            self.changes = tuple((name, self.values.get(name)) for name in changed)
        return self


class _FirstStays(list[Any]):
    """A hook ahead of ours would load a second copy, which extensions do not survive."""

    def insert(self, index: SupportsIndex, hook: Any) -> None:
        super().insert(int(index) or 1, hook)
