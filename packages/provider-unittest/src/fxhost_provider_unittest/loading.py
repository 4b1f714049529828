"""unittest's loader, made to say where each test came from and to survive what would end it."""

import os
import sys
import unittest
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from fxhost_core.building import existing_paths
from fxhost_core.errors import EngineError
from fxhost_core.provider import Suite
from fxhost_provider_unittest.options import Options

_internals: Any = unittest.loader


class Case(NamedTuple):
    """A loaded test, or the stand-in that unittest makes for a module it could not load."""

    test: unittest.TestCase
    module: str
    """The module it was loaded from, which need not be the one that defines it."""
    file: Path | None
    suites: tuple[unittest.BaseTestSuite, ...]
    """The suites of the project's own making around it, outermost first."""
    error: BaseException | None
    """Why the module could not be loaded. A `SkipTest` if it was skipped."""
    deselected: bool
    """Whether `-k` leaves it out. Such a test is loaded only when uids are asked for."""


class Loader(unittest.TestLoader):
    """Discovery imports only the files and packages that are `wanted`, by path and module name."""

    def __init__(self, suite: Suite, options: Options, wanted: Callable[[str, str], bool]) -> None:
        super().__init__()
        self.testNamePatterns = [k if "*" in k else f"*{k}*" for k in options.name_patterns] or None
        self._top_level_dir: str | None = None
        self._suite = suite
        self._root = suite.root
        self._options = options
        self._wanted = wanted
        self._origins: dict[int, tuple[object, str, Path | None]] = {}
        """By `id`, each test (kept, so that no other gets its `id`), its module and its file."""
        self._import_errors: dict[str, BaseException] = {}
        self._visited: set[str] = set()
        self._visited_earlier: set[str] = set()
        self._named_file: str | None = None
        self._deselected: set[tuple[type, str]] = set()

    def load(self) -> list[Case]:
        """Load the tests under the suite's paths, or else what the engine's arguments ask for."""
        if paths := self._suite.paths:
            suites = [self._load_path(path) for path in existing_paths(self._root, paths)]
        elif self._options.names:
            suites = [self._load_name(name) for name in self._options.names]
        else:
            suites = [self._discover(self._options.start or ".", self._options.top)]
            if not (self._options.start or any(_walk(suites[0]))):
                # unittest passes over a folder that is not a package, as `tests` often is not.
                suites = [self._load_path(path) for path in self._plain_test_folders()]
        return [self._case(test, around) for suite in suites for test, around in _walk(suite)]

    def loadTestsFromModule(self, module: ModuleType, *args: Any, **kwargs: Any) -> Any:
        tests = super().loadTestsFromModule(module, *args, **kwargs)
        if not callable(tests):
            raise TypeError(f"load_tests of {module.__name__} returned {tests!r}, not a suite")
        self._note_origin(tests, module.__name__, getattr(module, "__file__", None))
        return tests

    def getTestCaseNames(self, testCaseClass: type[unittest.TestCase]) -> Sequence[str]:
        matching = super().getTestCaseNames(testCaseClass)
        if not (self._suite.uids and self.testNamePatterns):
            return matching
        names = unittest.TestLoader().getTestCaseNames(testCaseClass)
        self._deselected.update((testCaseClass, name) for name in {*names} - {*matching})
        return names

    def _plain_test_folders(self) -> list[Path]:
        folders = [self._root / "test", self._root / "tests"]
        return [path for path in folders if path.is_dir() and not _is_package(path)]

    def _discover(self, start: str, top: str | None) -> unittest.TestSuite:
        self._top_level_dir = None
        try:
            return self.discover(start, self._options.pattern, top)
        except (ImportError, TypeError, AssertionError) as error:
            raise EngineError(f"unittest could not discover tests in {start!r}: {error}") from None

    def _load_path(self, path: Path) -> Any:
        self._visited_earlier |= self._visited
        folder = path if path.is_dir() else path.parent
        top = str(self._top_of(folder))
        if path.is_dir():
            return self._discover(str(path), top)
        if top not in sys.path:
            sys.path.insert(0, top)
        self._top_level_dir, self._named_file = top, str(path)
        return self._find_test_path(str(path), self._options.pattern)[0] or unittest.TestSuite()

    def _top_of(self, folder: Path) -> Path:
        """Return the folder that module names start from, which no choice of paths may move."""
        given = self._options.top or self._options.start
        tops = (self._root, Path(os.path.abspath(given or self._root)))
        while _is_package(folder) and folder not in tops and folder != folder.parent:
            folder = folder.parent
        return folder

    def _load_name(self, name: str) -> Any:
        if os.path.isfile(name):
            return self._load_path(Path(os.path.abspath(name)))
        try:
            return self.loadTestsFromName(name)
        except (Exception, SystemExit) as error:
            return self._failed(name, error)

    def _find_test_path(self, full_path: str, *args: Any, **kwargs: Any) -> tuple[Any, bool]:
        module = os.path.splitext(full_path)[0].removeprefix(f"{self._top_level_dir}{os.sep}")
        module = module.replace(os.sep, ".")
        if full_path in self._visited_earlier or not self._wanted(full_path, module):
            return None, False
        try:
            tests, recurse = super()._find_test_path(full_path, *args, **kwargs)  # type: ignore[misc]
        except (Exception, SystemExit) as error:
            tests, recurse = self._failed(module, error), False
        if isinstance(self._import_errors.get(module), KeyboardInterrupt):
            raise KeyboardInterrupt  # unittest takes it for one more failed import.
        if tests is not None:
            self._visited.add(full_path)
            self._note_origin(tests, module, full_path)
        return tests, recurse

    def _match_path(self, path: str, full_path: str, pattern: str) -> bool:
        return full_path == self._named_file or super()._match_path(path, full_path, pattern)

    def _get_module_from_name(self, name: str) -> Any:
        try:
            return super()._get_module_from_name(name)  # type: ignore[misc]
        except BaseException as error:
            self._import_errors[name] = error
            raise

    def _failed(self, name: str, error: BaseException) -> Any:
        self._import_errors[name] = error
        if isinstance(error, unittest.SkipTest):
            return _internals._make_skipped_test(name, error, self.suiteClass)
        return _internals._make_failed_import_test(name, self.suiteClass)[0]

    def _note_origin(self, tests: object, module: str, file: str | None) -> None:
        path = Path(file) if file else None
        for test, _ in _walk(tests):
            self._origins.setdefault(id(test), (test, module, path))

    def _case(self, test: Any, suites: tuple[unittest.BaseTestSuite, ...]) -> Case:
        home = type(test).__module__
        error = None
        if home == unittest.loader.__name__:
            home = test._testMethodName
            error = self._import_errors.get(home) or getattr(test, "_exception", None)
        if id(test) not in self._origins:
            self._note_origin(test, home, getattr(sys.modules.get(home), "__file__", None))
        _, module, file = self._origins[id(test)]
        deselected = (type(test), getattr(test, "_testMethodName", "")) in self._deselected
        return Case(test, home if error else module, file, suites, error, deselected)


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()


def _walk(
    tests: Any, around: tuple[unittest.BaseTestSuite, ...] = ()
) -> Iterator[tuple[Any, tuple[unittest.BaseTestSuite, ...]]]:
    if not isinstance(tests, unittest.BaseTestSuite):
        yield tests, around
        return
    # A `run` of its own may set up what the tests inside need.
    if type(tests).run is not unittest.TestSuite.run:
        around = (*around, tests)
    for test in tests:
        yield from _walk(test, around)
