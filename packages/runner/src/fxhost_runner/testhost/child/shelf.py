"""Preloaded modules, kept out of sight until the project imports them.

A generation thus starts with the `sys.modules` of a cold run. Each import that the shelf answers is
first checked: would importing it now, for real, give the same module?
"""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, NoReturn, SupportsIndex

from fxhost_runner.testhost.freshness import is_installed, is_own, namespace_of
from fxhost_runner.testhost.messages import SHELL_VARIABLES, Changes, Circumstances, Lesson, Unfit

ABSENT: Any = object()
_listdir = os.listdir  # A test may mock the original.

_READ_NATIVELY = (
    *("ARROW_", "CUDA_", "GOTO_", "GRPC_", "KMP_", "LANG", "LC_", "MKL_", "NPY_", "OMP_"),
    *("OPENBLAS_", "OPENSSL_", "POLARS_", "RAYON_", "RUST_", "SSL_", "TF_", "VECLIB_"),
)
"""Starts of variables that extensions read as they load, which cannot be observed from Python."""


class Unit:
    """The modules that one import loaded, and what it saw and did."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.modules: dict[str, Any] = {}
        self.needs: dict[str, Unit] = {}
        """The modules of earlier units that it imported."""
        self.missed: set[str] = set()
        """Top-level names that it failed to import."""
        self.environment = dict(os.environ)
        self.variables: set[str] = set()
        self.saw_all_variables = False
        self.is_native = False
        self.generators: dict[Any, object] = {}
        """The `random.Random`s that it seeded, each with its state just then."""
        self.warnings: list[warnings.WarningMessage] = []
        self.edits: list[tuple[dict[str, Any], str, Any, Any]] = []
        """What it set in other modules: the namespace, the key, the old value and the new."""
        self.borrowed: list[tuple[dict[str, Any], str, Any]] = []
        """What it took with `from ... import`, which a later mock would not reach."""
        self.shown = False

    def show(self) -> None:
        sys.modules.update(self.modules)
        for namespace, key, _, new in self.edits:
            namespace[key] = new
        self.shown = True

    def hide(self) -> None:
        for name in self.modules:
            sys.modules.pop(name, None)
        for namespace, key, old, _ in self.edits:
            if old is ABSENT:
                namespace.pop(key, None)
            else:
                namespace[key] = old
        self.shown = False


class Shelf:
    """An import hook that hands out preloaded modules, and notes which others are imported."""

    def __init__(self) -> None:
        self.units: dict[str, Unit] = {}
        """By the name of each of their modules."""
        self.importing: Unit | None = None
        """Set in the warm parent, where there is nothing to check."""
        self._lock = threading.RLock()
        self._abandon: Callable[[Unfit], NoReturn]
        self._offer: ModuleSpec | None = None
        self._finders: list[object] = []
        self._start: dict[str, str] = {}
        self._now: dict[str, str] = {}
        self._raw: object = None
        self._seen: dict[str, Changes] = {}
        self._changes: Changes = ()

    def install(self) -> None:
        others = [finder for finder in sys.meta_path if finder is not self]
        self._finders = [self, *others]
        sys.meta_path = _FirstStays([self, *others])

    def open(self, abandon: Callable[[Unfit], NoReturn]) -> None:
        """Begin to serve a generation."""
        self._abandon, self._start = abandon, dict(os.environ)
        for entry in [entry for entry in sys.path_importer_cache if not is_installed(entry)]:
            del sys.path_importer_cache[entry]
        self.install()

    def lesson(self) -> Lesson:
        """Return the installed modules that had to be imported, each after those that it needs."""
        # A module moves to the end of `sys.modules` when its import completes.
        done = {name: place for place, name in enumerate(list(sys.modules))}
        names = [name for name in done if name in self._seen and _may_preload(name)]
        packages = {name for name in names if "__path__" in namespace_of(sys.modules[name])}
        names.sort(
            key=lambda name: max(
                map(done.__getitem__, {name, *packages.intersection(lineage(name))})
            )
        )
        within = _nesting([name for name in self._seen if name in done], done)
        # The likes of `_asyncio` are the inside of the module that imports them.
        return {
            name: Circumstances(self._seen[name], within[name])
            for name in names
            if not (within[name] and name.startswith("_") and name in sys.stdlib_module_names)
        }

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if sys._getframe(1).f_back.f_code.co_name != "_find_and_load_unlocked":  # type: ignore[union-attr]
            # Whoever asks without importing wants the real spec, unless we put the question.
            return self._offer if self._offer and self._offer.name == name else None
        self._look_at_environment()
        unit = self.units.get(name)
        if unit and not unit.shown:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if self.importing:
            self.importing.missed.add(name)
        elif not unit:
            self._seen.pop(name, None)  # They are kept in the order in which they began.
            self._seen[name] = self._changes
        return None

    def create_module(self, spec: ModuleSpec) -> Any:
        unit = self.units[spec.name]
        with self._lock:
            if self.importing:
                self.importing.needs[spec.name] = unit
            self._show(unit, set() if self.importing else _project_names())
        module = unit.modules[spec.name]
        spec.loader_state = namespace_of(module).get("__spec__")
        return module

    def exec_module(self, module: Any) -> None:
        namespace = namespace_of(module)
        if (spec := namespace.get("__spec__")) and spec.loader is self:
            namespace["__spec__"] = spec.loader_state

    def _show(self, unit: Unit, project: set[str]) -> None:
        if unit.shown:
            return
        for needed in unit.needs.values():
            self._show(needed, project)
        if self.importing:
            unit.show()
            return
        for reason in _objections(unit, self._now, project):
            self._abandon(Unfit(unit.name, reason))
        try:
            for note in unit.warnings:
                source = _module_of(note.filename, unit)
                warnings.warn_explicit(
                    note.message, note.category, note.filename, note.lineno, source
                )
        except Warning:
            self._abandon(Unfit(unit.name, "it gives a warning, which is an error here"))
        wrapped = list(self._consult_hooks(unit))
        unit.show()
        for spec in wrapped:
            module = unit.modules[spec.name]
            loader = module.__loader__
            spec.loader.exec_module(module)  # type: ignore[union-attr]
            module.__loader__ = loader
        for generator in unit.generators:
            generator.seed()
        if "numpy.random" in unit.modules:
            unit.modules["numpy.random"].seed()

    def _consult_hooks(self, unit: Unit) -> Iterator[ModuleSpec]:
        """Ask the import hooks that the generation has added about each of a unit's modules.

        One that only adds a step after loading, as the guard does, wraps the spec that we offer it.
        Those are yielded. One that would load a module in another way makes the unit unfit.
        """
        added = [finder for finder in sys.meta_path if finder not in self._finders]
        # The engine's own hook has been at work in the warm parent too, and is slow to ask.
        novel = [finder for finder in added if type(finder) not in map(type, self._finders)]
        if is_own(unit.name) or unit.name.partition(".")[0] in sys.stdlib_module_names:
            added = novel
        for name in unit.modules if novel else unit.modules.keys() & {unit.name}:
            namespace = namespace_of(unit.modules[name])
            if not isinstance(real := namespace.get("__spec__"), ModuleSpec) or real.name != name:
                continue
            parent = name.rpartition(".")[0]
            path = namespace_of(unit.modules.get(parent, sys.modules.get(parent))).get("__path__")
            self._offer = offer = ModuleSpec(name, self, origin=real.origin)  # type: ignore[arg-type]
            hooks = added if name == unit.name else novel
            answers = (hook.find_spec(name, path) for hook in hooks)
            spec = next(filter(None, answers), None)
            self._offer = None
            if spec is offer:
                yield offer
            elif spec and type(spec.loader) is not type(real.loader):
                self._abandon(Unfit(unit.name, f"an import hook wants to load {name}"))

    def _look_at_environment(self) -> None:
        """Bring our copy up to date, behind the back of whoever records what the app reads."""
        raw = dict(getattr(os.environ, "_data", os.environ))
        if raw != self._raw:
            self._raw = raw
            now = self._now = {os.fsdecode(name): os.fsdecode(raw[name]) for name in raw}
            self._changes = tuple((name, now.get(name)) for name in _differing(now, self._start))


class _FirstStays(list[Any]):
    """A hook ahead of the shelf would load a second copy, which extensions do not survive."""

    def insert(self, index: SupportsIndex, finder: Any) -> None:
        super().insert(int(index) or 1, finder)


def lineage(name: str) -> list[str]:
    """Return `a`, `a.b` and `a.b.c` for `a.b.c`."""
    parts = name.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def _nesting(begun: list[str], done: dict[str, int]) -> dict[str, tuple[str, ...]]:
    """Return for each import those that began before it and were done after it."""
    within, under_way = {}, list[str]()
    for name in begun:
        while under_way and done[under_way[-1]] < done[name]:
            under_way.pop()
        within[name] = tuple(under_way)
        under_way.append(name)
    return within


def _may_preload(name: str) -> bool:
    spec = namespace_of(sys.modules[name]).get("__spec__")
    if not isinstance(spec, ModuleSpec) or not spec.has_location or spec.name != name:
        return False
    return is_own(name) or is_installed(spec.origin or "")


def _module_of(file: str, unit: Unit) -> str:
    files = {namespace_of(module).get("__file__"): name for name, module in unit.modules.items()}
    return files.get(file, unit.name)


def _differing(one: dict[str, str], other: dict[str, str]) -> list[str]:
    return sorted({name for name, _ in one.items() ^ other.items()}.difference(SHELL_VARIABLES))


def _objections(unit: Unit, environment: dict[str, str], project: set[str]) -> Iterator[str]:
    """Yield each way in which a real import, now, could differ from the preloaded one."""
    may_care = unit.variables or unit.saw_all_variables or unit.is_native
    for name in _differing(environment, unit.environment) if may_care else ():
        is_read = unit.saw_all_variables or name in unit.variables
        if is_read or (unit.is_native and name.startswith(_READ_NATIVELY)):
            yield f"it reads {name} at import, which the project changes"
    for name in (*unit.modules, *unit.missed):
        if name in sys.modules and sys.modules[name] is not unit.modules.get(name, ABSENT):
            yield f"the project supplies its own {name}"
    for name, needed in unit.needs.items():
        if sys.modules.get(name) is not needed.modules[name]:
            yield f"the project replaces {name}"
    for namespace, key, value in unit.borrowed:
        if namespace.get(key) is not value:
            yield f"{namespace['__name__']}.{key} is patched before it is imported"
    yield from _shadows(unit, project)
    if _is_measured(unit):
        yield "its coverage is measured"


def _project_names() -> set[str]:
    """Return every top-level name that the project's part of `sys.path` might supply."""
    names: set[str] = set()
    for entry in map(str, sys.path):
        with suppress(OSError):
            if not is_installed(entry):
                names.update(name.partition(".")[0] for name in _listdir(entry or "."))
    return names


def _shadows(unit: Unit, project: set[str]) -> Iterator[str]:
    for name in (*unit.modules, *unit.missed):
        if name in project:
            winner = PathFinder.find_spec(name)
            file = namespace_of(unit.modules.get(name)).get("__file__")
            if winner and winner.origin and winner.origin != file:
                yield f"{winner.origin} takes the name {name}"


def _is_measured(unit: Unit) -> bool:
    """Say whether coverage.py, which leaves installed packages out, was asked for this one."""
    measurement = namespace_of(sys.modules.get("coverage")).get("Coverage")
    if is_own(unit.name) or not (current := measurement and measurement.current()):
        return False
    options = ("run:source", "run:source_pkgs", "run:include")
    wanted = [entry for option in options for entry in current.get_option(option) or ()]
    packages = {name.partition(".")[0] for name in unit.modules}
    return any(
        entry.endswith("-packages")
        or not packages.isdisjoint(entry.replace("\\", "/").replace(".", "/").split("/"))
        for entry in wanted
    )
