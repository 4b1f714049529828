"""Which modules belong to an app, and swapping one set of them for another."""

import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from fxhost._app.folder import is_app
from fxhost._isolation.imports import unnoted
from fxhost_core.installed import is_installed, is_interpreters

Modules = dict[str, ModuleType]

FOLDERS_PACKAGE = "__app__"
"""The package in which the runtime imports a `function.json` app."""

_TEST_NAME = re.compile(r"(?:^|\.)(?:tests?|conftest|__main__|test_[^.]*|[^.]*_tests?)(?:\.|$)")

_PYTHON_HOMES = set(map(os.path.realpath, (sys.prefix, sys.base_prefix)))

_origins: dict[str, tuple[object, str | None]] = {}
_installed_names: set[str] = set()
"""Modules that need no second look, which are nearly all."""
_known_apps: set[str] = set()
_misnamed_as_tests: set[tuple[str, str]] = set()


@lru_cache(maxsize=16384)
def is_test_name(name: str) -> bool:
    """Whether a dotted name looks like that of a test module, a conftest or their package."""
    return _TEST_NAME.search(name) is not None


def loaded_modules(folder: Path) -> Modules:
    """Return the modules in `sys.modules` that were imported from an app, less its tests."""
    _recognise(folder)
    return _by_app().get(str(folder), {})


def misnamed_modules(packages: Iterable[str], folder: Path) -> Iterator[ModuleType]:
    """Yield an app's modules that were imported from above its folder, as `src.shop` is."""
    for package in filter(None, map(sys.modules.get, packages)):
        if str(folder) in map(_real, getattr(package, "__path__", ())):
            for name, value in list(vars(package).items()):
                is_child = type(value) is ModuleType and value.__name__.endswith(f".{name}")
                if is_child and not is_test_name(name):
                    yield value


class ModuleSet:
    """One copy of an app's modules.

    The shared copy is whatever tests import from the app's folder. A private one starts empty,
    and hides the shared one while it is installed.
    """

    def __init__(self, folder: Path, *, private: bool) -> None:
        self.folder = folder
        self.private = private
        self.hidden: Modules = {}
        """The earlier copy of this app that is out of sight while this one is installed."""
        self.latest: Modules = {}
        """Its modules, as they were when it was last installed."""
        self._parked = False
        self._paths: list[str] = []
        """What its import added to `sys.path`, as an app with a `src` folder does."""

    def is_current(self) -> bool:
        """Whether no test has removed or replaced one of these modules since they were in use."""
        live = loaded_modules(self.folder)
        if self._parked:
            return all(self.latest.get(name, live[name]) is live[name] for name in live)
        return all(live.get(name) is module for name, module in self.latest.items())

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Make this copy the one that imports find, with no other app in sight."""
        folder = str(self.folder)
        _recognise(self.folder)
        others = _by_app()
        own = others.get(folder, {}) if self.private else others.pop(folder, {})
        self.hidden = own if self.private else {}
        displaced = {name: sys.modules.pop(name) for app in others.values() for name in app}
        sys.modules.update(self.latest)
        sys.path[:0] = self._paths if self._parked else []
        tests_can_import = own or folder in (_real(entry) for entry in sys.path)
        try:
            with (
                _other_apps_off_path(folder),
                importable(self.folder),
                unnoted() if self.private else nullcontext(),
            ):
                yield
        finally:
            self.latest = loaded_modules(self.folder)
            self._parked = self.private or bool(displaced) or not tests_can_import
            if self._parked:
                for name in self.latest:
                    del sys.modules[name]
                for entry in self._paths:
                    with suppress(ValueError):
                        sys.path.remove(entry)
            sys.modules.update(displaced)

    @contextmanager
    def importing(self, *, as_folders: bool) -> Iterator[None]:
        """Surround the app's cold start."""
        before, paths = set(sys.modules), Counter(sys.path)
        for name, module in loaded_modules(self.folder).items() if as_folders else ():
            if not name.startswith(FOLDERS_PACKAGE):
                sys.modules.setdefault(f"{FOLDERS_PACKAGE}.{name}", module)
        try:
            yield
        finally:
            added = (Counter(sys.path) - paths).elements()
            self._paths += [entry for entry in added if not is_installed(_real(entry))]
            fresh = sys.modules.keys() - before
            # Whatever the app itself imports is the app's, even a `test_data.py`.
            _misnamed_as_tests.update((str(self.folder), n) for n in fresh if is_test_name(n))
            if as_folders:
                self._offer_to_tests(sorted(fresh))

    def _offer_to_tests(self, names: list[str]) -> None:
        """Let `import greet` give the module that the runtime imported as `__app__.greet`."""
        elsewhere = [entry for entry in sys.path if _real(entry) != str(self.folder)]
        for name in names:
            short = name.removeprefix(f"{FOLDERS_PACKAGE}.")
            top = short.partition(".")[0]
            if short == name or top in sys.stdlib_module_names:
                continue
            if short == top:
                is_free = not PathFinder.find_spec(top, elsewhere)
            else:
                is_free = sys.modules.get(top) is sys.modules.get(f"{FOLDERS_PACKAGE}.{top}")
            if is_free:
                sys.modules.setdefault(short, sys.modules[name])


@contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Put an app's folder last on `sys.path`, as Azure does."""
    sys.path.append(str(folder))
    try:
        yield
    finally:
        with suppress(ValueError):
            del sys.path[-1 - sys.path[::-1].index(str(folder))]


@contextmanager
def _other_apps_off_path(folder: str) -> Iterator[None]:
    others = [
        (position, entry)
        for position, entry in enumerate(sys.path)
        if _app_of(_real(entry)) not in (folder, None)
    ]
    for position, _ in reversed(others):
        del sys.path[position]
    try:
        yield
    finally:
        for position, entry in others:
            sys.path.insert(position, entry)


def _by_app() -> dict[str, Modules]:
    apps: dict[str, Modules] = {}
    owners: dict[str, str | None] = {}
    for name in sorted(sys.modules.keys() - _installed_names):
        top = name.partition(".")[0]
        if top not in owners:
            owners[top] = _app_of(_origin(top))
        if top in _installed_names:
            _installed_names.add(name)
        elif (owner := owners[top]) and name in sys.modules and not _is_test_of(owner, name):
            apps.setdefault(owner, {})[name] = sys.modules[name]
    return apps


def _is_test_of(app: str, name: str) -> bool:
    return is_test_name(name) and (app, name) not in _misnamed_as_tests


def _origin(name: str) -> str | None:
    """Do as `imported_from` does for a loaded module, and remember the answer."""
    module = sys.modules.get(name)
    known = _origins.get(name)
    if known is None or known[0] is not module or name == FOLDERS_PACKAGE:
        known = _origins[name] = module, imported_from(name, module)
        is_package = known[1] and known[1] not in _known_apps and is_interpreters(known[1])
        if is_package or name in sys.builtin_module_names:
            _installed_names.add(name)
    return known[1]


def imported_from(name: str, module: object) -> str | None:
    """Return the entry of `sys.path` that a top-level module came from."""
    if not issubclass(type(module), ModuleType):
        return None
    attributes = object.__getattribute__(module, "__dict__")  # Wakes no lazy module.
    location = next(iter(attributes.get("__path__") or ()), None) or attributes.get("__file__")
    if not isinstance(location, str):
        return None
    return _real(location if name == FOLDERS_PACKAGE else os.path.dirname(location))


def _real(path: str) -> str:
    return _resolved(os.path.abspath(path))


_resolved: Callable[[str], str] = lru_cache(maxsize=1024)(os.path.realpath)


def _recognise(app: Path) -> None:
    if str(app) not in _known_apps:
        _known_apps.add(str(app))
        _app_of.cache_clear()


@lru_cache(maxsize=1024)
def _app_of(place: str | None) -> str | None:
    """Return the app whose code an entry of `sys.path` holds: its folder, or one below it."""
    if place is None or place in _known_apps:
        return place
    if is_installed(place):
        return None
    if is_app(place):
        return place
    parent, name = os.path.split(place)
    is_for_tools = is_test_name(name) or name.startswith(".") or place in _PYTHON_HOMES
    return None if is_for_tools or not name else _app_of(parent)
