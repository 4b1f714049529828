"""Importing installed packages ahead of a run, and watching what each import does."""

import logging
import os
import random
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any

from fxhost_runner.testhost import freshness
from fxhost_runner.testhost.child.generation import Engine
from fxhost_runner.testhost.child.shelf import ABSENT, Shelf, Unit, lineage
from fxhost_runner.testhost.freshness import is_installed, is_own, namespace_of
from fxhost_runner.testhost.messages import Changes, Lesson, Spoiled, Warm, Warmed

_FORBIDDEN = {
    "socket.connect": "it connects to something at import",
    "socket.getaddrinfo": "it connects to something at import",
    "tempfile.mkdtemp": "it makes a temporary folder at import",
    "tempfile.mkstemp": "it makes a temporary file at import",
}
_SAFE_ENTROPY = ("numpy.random", "multiprocessing.process")
"""The shelf seeds the first anew. The second draws a key that forks share anyway."""


class _Refused(BaseException):
    """Stops an import that no `except Exception` should carry on with."""


class Preloader:
    """Fills a shelf. Once it has answered `Spoiled`, the process must be replaced."""

    def __init__(self, engine: Engine, shelf: Shelf, started: int) -> None:
        self._shelf = shelf
        self._banned: set[str] = set()
        self._files: set[str] = set()
        self._objections: list[str] = []
        self._drew_entropy = False
        engine.provider.warm_up()
        tempfile.tempdir = None
        self._stamps = freshness.stamp(freshness.interpreter_sources(), started)
        self._snapshots: dict[str, dict[str, Any]] = {}
        self._registries: list[Any] = []
        self._owners: list[str] = []
        sys.addaudithook(self._audit)
        shelf.install()

    def preload(self, warm: Warm) -> Warmed | Spoiled:
        """Import a lesson. A spoiled process carries on, so that the next knows all to avoid."""
        self._banned, inner = set(warm.banned), set(warm.inner)
        units, unfit = self._shelf.units, {}
        self._snapshots.update({name: dict(namespace_of(m)) for name, m in sys.modules.items()})
        for name, circumstances in warm.lesson.items():
            for part in lineage(name):
                if part not in self._banned and (part in sys.modules or part in units):
                    continue
                if part in self._banned or part in inner:
                    break
                reached = self._import(part, warm.lesson.get(part, circumstances).changes)
                inner |= _entered_amiss(part, reached, warm.lesson)
                if self._objections and part not in inner:
                    unfit[part] = self._objections[0]
                    self._banned.add(part)
                if self._objections:
                    break
        if unfit or inner != warm.inner:
            return Spoiled(unfit, frozenset(inner))
        variables = frozenset(name for unit in set(units.values()) for name in unit.variables)
        return Warmed(len(units), self._stamps, variables)

    def _import(self, name: str, changes: Changes) -> set[str]:
        """Shelve a module unless there are objections. Return all that it tried to load."""
        started, visible = time.time_ns(), set(sys.modules)
        self._objections = []
        with _environment(changes):
            unit = Unit(name)
            with self._watching(unit):
                try:
                    __import__(name)
                except BaseException as error:
                    self._objections.append(f"it cannot be imported on its own: {error!r}")
        known, reached = self._shelf.units, unit.missed
        unit.modules = {n: m for n, m in sys.modules.items() if n not in visible and n not in known}
        unit.missed = {name for name in reached if "." not in name} - sys.modules.keys()
        sources = freshness.sources_of(unit.modules.values())
        unit.is_native = any(path.endswith(tuple(EXTENSION_SUFFIXES)) for path in sources)
        self._judge(unit)
        self._relate(unit)
        self._stamps |= freshness.stamp((sources | self._files) - self._stamps.keys(), started)
        self._files.clear()
        unit.hide()
        for shown in reversed(dict.fromkeys(known[n] for n in sys.modules if n in known)):
            shown.hide()
        if not self._objections:
            known.update(dict.fromkeys(unit.modules, unit))
        return reached

    @contextmanager
    def _watching(self, unit: Unit) -> Iterator[None]:
        """Note what the block reads, and object to what it does to the process."""

        def on_listing(*_: object) -> None:
            unit.saw_all_variables = True

        def on_entropy(*_: object) -> None:
            self._drew_entropy = True

        def on_seed(generator: random.Random, seed: object = None, *_: object) -> None:
            unit.generators[generator] = generator.getstate()
            self._drew_entropy |= seed is not None  # It may be the time.

        def on_stat(path: object, *_: object) -> None:
            if isinstance(path, str | os.PathLike) and not os.access(path, os.F_OK):
                self._note_file(path)

        numpy_state = self._numpy_state()
        before, sizes = _process_state(), list(map(len, self._registries))
        self._drew_entropy = False
        with ExitStack() as stack:
            printed = stack.enter_context(_capturing_output())
            unit.warnings = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.simplefilter("always")
            for owner, attribute, observer in (
                (
                    type(os.environ),
                    "__getitem__",
                    lambda _, name: unit.variables.add(os.fsdecode(name)),
                ),
                (type(os.environ), "__iter__", on_listing),
                (os, "stat", on_stat),
                (os, "urandom", on_entropy),
                (random, "_urandom", on_entropy),
                (random.Random, "seed", on_seed),
            ):
                stack.enter_context(_observing(owner, attribute, observer))
            self._shelf.importing = unit
            yield
            self._shelf.importing = None
            if printed():
                self._objections.append("it prints at import")
        after = _process_state()
        self._drew_entropy |= numpy_state != self._numpy_state()
        self._objections += [
            f"it changes {key} at import" for key in after if after[key] != before[key]
        ]
        package = unit.name.partition(".")[0]
        if sizes != (now := list(map(len, self._registries))):
            owners = {o for o, old, new in zip(self._owners, sizes, now, strict=True) if old != new}
            self._objections += [
                f"it registers itself in {owner} at import"
                for owner in owners
                if owner.partition(".")[0] != package
            ]

    def _numpy_state(self) -> object:
        if unit := self._shelf.units.get("numpy.random"):
            _, key, *rest = unit.modules["numpy.random"].get_state()
            return key.tobytes(), rest
        return None

    def _judge(self, unit: Unit) -> None:
        self._drew_entropy |= any(g.getstate() != state for g, state in unit.generators.items())
        if self._drew_entropy and unit.modules.keys().isdisjoint(_SAFE_ENTROPY):
            self._objections.append("it draws random numbers at import")
        if any(note.filename == __file__ for note in unit.warnings):
            self._objections.append("it warns its importer")
        for name, module in unit.modules.items():
            file = namespace_of(module).get("__file__")
            if isinstance(file, str) and not is_installed(file) and not is_own(name):
                self._objections.append(f"it imports {name}, which is the project's")

    def _relate(self, unit: Unit) -> None:
        """Find what the unit has put into other modules, and what it has taken from them."""
        own = set(map(id, unit.modules.values()))
        for name, module in list(sys.modules.items()):
            namespace = namespace_of(module)
            if name in unit.modules:
                self._snapshots[name] = dict(namespace)
                self._note_names(unit, name, namespace)
            elif not _same(namespace, snapshot := self._snapshots.get(name, {})):
                unit.edits += [
                    (namespace, key, snapshot.get(key, ABSENT), value)
                    for key, value in namespace.items()
                    if value is not snapshot.get(key, ABSENT)
                    and (id(value) in own or _home(value) in unit.modules)
                ]
                self._snapshots[name] = dict(namespace)

    def _note_names(self, unit: Unit, module: str, namespace: dict[str, Any]) -> None:
        is_library = module.partition(".")[0] in sys.stdlib_module_names
        for key, value in namespace.items():
            home = _home(value)
            if home and home not in unit.modules and home != "typing":
                for place in lineage(home):
                    source = namespace_of(sys.modules.get(place))
                    if source.get(name := value.__name__, ABSENT) is value:
                        unit.borrowed.append((source, name, value))
            elif not is_library and not key.startswith("__"):
                registry = vars(value) if home and issubclass(type(value), type) else value
                if registry is not value or type(value) in (dict, list, set):
                    self._registries.append(registry)
                    self._owners.append(f"{module}.{key}")

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._shelf.importing is None:
            return
        if event == "open" and not isinstance(arguments[0], int):
            self._note_file(arguments[0])
        elif event in _FORBIDDEN:
            self._refuse(_FORBIDDEN[event])
        elif event == "import" and arguments[0] in self._banned:
            self._refuse(f"it imports {arguments[0]}")

    def _refuse(self, reason: str) -> None:
        self._objections.append(reason)
        raise _Refused

    def _note_file(self, file: Any) -> None:
        path = os.path.abspath(os.fsdecode(file))
        if ".pyc" not in path and not path.startswith(("/dev/", "/proc/", "/sys/")):
            self._files.add(path)


def _entered_amiss(name: str, reached: set[str], lesson: Lesson) -> set[str]:
    """Return the inside of a cycle, if importing `name` reached a module that had imported it."""
    inner = {
        module
        for module in reached & lesson.keys()
        if not reached.isdisjoint(lesson[module].within)
    }
    return inner if name in inner else set()


def _home(value: Any) -> str | None:
    """Return the module that defines a function or class, without running any proxy's code."""
    is_named = issubclass(type(value), type) or type(value) in (type(_home), type(len))
    home = getattr(value, "__module__", None) if is_named else None
    return home if isinstance(home, str) else None


def _same(namespace: dict[str, Any], snapshot: dict[str, Any]) -> bool:
    try:
        return namespace == snapshot
    except Exception:  # Only values that were replaced are compared, and arrays refuse to be.
        return False


def _process_state() -> dict[str, object]:
    """Return what a run that never imports a package must not inherit from it."""
    return {
        "the running threads": threading.active_count(),
        "the open files": len(os.listdir("/dev/fd")) if os.path.isdir("/dev/fd") else 0,
        "the environment": dict(os.environ),
        "the working directory": os.getcwd(),
        "sys.path": list(sys.path),
        "the recursion limit": sys.getrecursionlimit(),
        "the root logger": (logging.root.level, list(logging.root.handlers)),
        "the random generator": random.getstate(),
    }


@contextmanager
def _environment(changes: Changes) -> Iterator[None]:
    def apply(values: Changes) -> None:
        for name, value in values:
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = tuple((name, os.environ.get(name)) for name, _ in changes)
    apply(changes)
    yield
    apply(before)


@contextmanager
def _observing(owner: Any, attribute: str, observer: Callable[..., None]) -> Iterator[None]:
    original, active = getattr(owner, attribute), True

    def observed(*arguments: Any, **keywords: Any) -> Any:
        try:
            return original(*arguments, **keywords)
        finally:
            if active and arguments:  # A module may keep this function with `from ... import`.
                observer(*arguments, *keywords.values())

    supporting = [
        s
        for s in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks)
        if original in s
    ]
    for functions in supporting:
        functions.add(observed)
    setattr(owner, attribute, observed)
    yield
    setattr(owner, attribute, original)
    for functions in supporting:
        functions.discard(observed)
    active = False


@contextmanager
def _capturing_output() -> Iterator[Callable[[], bool]]:
    """Swallow what the block prints, and give it a way to ask whether there was any."""
    (reader, writer), saved = os.pipe(), os.dup(2)
    os.set_blocking(writer, False)

    def printed() -> bool:
        sys.stdout.flush()
        sys.stderr.flush()
        os.write(writer, b".")
        return len(os.read(reader, 2)) > 1

    os.dup2(writer, 1)
    os.dup2(writer, 2)
    yield printed
    os.dup2(saved, 1)
    os.dup2(saved, 2)
    for pipe in (reader, writer, saved):
        os.close(pipe)
