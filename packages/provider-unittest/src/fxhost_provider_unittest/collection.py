"""Loaded tests as a tree. A leaf's uid is its `id()`, and a file's is its module's name."""

import unittest
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fxhost_core.building import Scope, TreeBuilder, locate
from fxhost_core.failures import load_failure, users_traceback
from fxhost_core.provider import Suite
from fxhost_core.tree import Leaf, Location, Tree, TypeInfo
from fxhost_provider_unittest.loading import Case, Loader
from fxhost_provider_unittest.options import Options

_TRAITS = {"skip": "__unittest_skip__", "expectedFailure": "__unittest_expecting_failure__"}


class Collected(NamedTuple):
    tree: Tree
    cases: dict[str, Case]
    """By uid."""


def collect(suite: Suite, options: Options) -> Collected:
    """Load only the modules that the wanted uids start with, if that finds them all."""

    def load(wanted: Callable[[str, str], bool]) -> Collected:
        return _CaseTree(suite).build(Loader(suite, options, wanted).load())

    if suite.uids:
        narrow = load(_holds_any(suite.root, suite.uids))
        groups, leaves = narrow.tree.groups, narrow.tree.leaves
        found = {*narrow.cases, *(name for g in groups for name in (g.uid, *g.aliases))}
        found.update(name for leaf in leaves if leaf.not_runnable for name in leaf.aliases)
        if found.issuperset(suite.uids):
            return narrow
    return load(lambda path, module: True)


def _holds_any(root: Path, uids: Sequence[str]) -> Callable[[str, str], bool]:
    modules = {uid[:end] for uid in uids for end, char in enumerate(f"{uid}.") if char == "."}
    names = {entry.name for entry in root.iterdir()}
    scope = Scope(root / uid for uid in uids if uid.partition("/")[0] in names)
    return lambda path, module: module in modules or path in scope


class _CaseTree(TreeBuilder):
    def __init__(self, suite: Suite) -> None:
        super().__init__(suite, separators=(".", "/"))
        self._classes: dict[tuple[str, type], str] = {}

    def build(self, cases: Sequence[Case]) -> Collected:
        # A class that other modules import is loaded once for each. The copy in its own module
        # gets the plain uid, so that a uid means the same however much is loaded.
        order = sorted(range(len(cases)), key=lambda index: _is_imported(cases[index]))
        added = {index: self._add_case(cases[index]) for index in order}
        leaves = tuple(added[index] for index in range(len(cases)))
        by_uid = {leaf.uid: case for leaf, case in zip(leaves, cases, strict=True)}
        self.deselected.update(uid for uid, case in by_uid.items() if case.deselected)
        return Collected(self.tree()._replace(leaves=leaves), by_uid)

    def _add_case(self, case: Case) -> Leaf:
        if case.error:
            return self._add_unloaded(case, case.error)
        test: Any = case.test
        kind = type(test)
        uid = test.id() if hasattr(test, "id") else f"{kind.__module__}.{kind.__qualname__}"
        name = getattr(test, "_testMethodName", "runTest")
        method = getattr(test, "_testFunc", None) or getattr(kind, name, None)
        if kind.__module__ in ("doctest", "unittest.case"):  # The class is only a wrapper.
            name = uid.rpartition(".")[2]
            type_info = TypeInfo(case.module, case.module.rpartition(".")[2], name)
            location = _locate_doctest(test) if kind.__module__ == "doctest" else locate(method)
            return self.add(Leaf(uid, uid, self._file(case), type_info, location))
        type_info = TypeInfo(kind.__module__, kind.__qualname__, name)
        display_name = uid.removeprefix(f"{kind.__module__}.{kind.__qualname__}.")
        traits = tuple(
            (trait, "")
            for trait, flag in _TRAITS.items()
            if getattr(kind, flag, False) or getattr(method, flag, False)
        )
        return self.add(
            Leaf(uid, display_name, self._class(case), type_info, locate(method), traits)
        )

    def _add_unloaded(self, case: Case, error: BaseException) -> Leaf:
        leaf = Leaf(case.module, case.module)
        if case.file:
            leaf = self.path_leaf(case.file, case.module)
            leaf = leaf._replace(aliases=(self.path_uid(case.file),))
        if isinstance(error, unittest.SkipTest):
            return self.add(leaf)
        return self.add_stub(leaf, load_failure(error, users_traceback(error, "unittest")))

    def _file(self, case: Case) -> str | None:
        return self.file(case.file, case.module) if case.file else None

    def _class(self, case: Case) -> str:
        kind = type(case.test)
        if (case.module, kind) not in self._classes:
            uid = f"{case.module}.{kind.__qualname__}"
            group = self.group(uid, kind.__qualname__, "class", self._file(case), locate(kind))
            self._classes[case.module, kind] = group
        return self._classes[case.module, kind]


def _is_imported(case: Case) -> bool:
    return type(case.test).__module__ != case.module


def _locate_doctest(test: Any) -> Location | None:
    file, line = test._dt_test.filename, (test._dt_test.lineno or 0) + 1
    return Location(str(Path(file).absolute()), line, line) if file else None
