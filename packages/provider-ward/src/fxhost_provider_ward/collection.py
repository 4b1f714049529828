"""ward's tests as a tree.

ward's own ids are random, so a uid is `file::description`, with `#2` for a repeated description
and `[index]` for a case of `each`.
"""

import os
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from pkgutil import ModuleInfo
from typing import Any

from ward import _collect
from ward.config import Config
from ward.testing import Test

from fxhost_core.building import Scope, TreeBuilder, locate
from fxhost_core.errors import UsageError
from fxhost_core.failures import load_failure
from fxhost_core.provider import Suite
from fxhost_core.tree import Leaf, Tree, TypeInfo
from fxhost_provider_ward.engine import call_hook, explain


class Collection(TreeBuilder):
    """Loads and expands one thing at a time, where ward would give up at the first error."""

    def __init__(self, suite: Suite, config: Config) -> None:
        super().__init__(suite)
        self.tests: dict[str, Test] = {}
        """By uid, each case."""
        self._config = config
        self._uids: dict[str, str] = {}
        """By ward's id of a test, the uid of its function."""
        self._repeats: Counter[str] = Counter()

    def collect(self) -> Tree:
        config = self._config
        _collect.configure_path(config.project_root)
        tests = list(_once_each(_collect.get_tests_in_modules(self._load(), capture_output=False)))
        # Repeats are numbered in source order, whatever is then filtered out or moved.
        for test in tests:
            self._function_uid(test)
        call_hook("preprocess_tests", config=config, collected_tests=tests)
        kept = _collect.filter_tests(tests, config.search or "", config.tags)
        if config.order == "random":
            random.shuffle(kept)
        for test in kept:
            self._add_test(test)
        if self._suite.uids:
            kept_ids = {test.id for test in kept}
            for test in tests:
                if test.id not in kept_ids:
                    self.deselected.update(leaf.uid for leaf in self._add_test(test))
        return self.tree()

    def _load(self) -> list[Any]:
        uids = self._suite.uids
        scope = Scope.of(self._suite.root, uids and [uid.partition("::")[0] for uid in uids])
        paths = [Path(os.path.abspath(path)) for path in self._config.path]
        try:
            found: list[Any] = _collect.get_info_for_modules(paths, self._config.exclude)
        except _collect.CollectionError as error:  # type: ignore[attr-defined]
            raise UsageError(f"ward: {error}") from None
        modules = {}
        for info in found:
            name = _file_of(info)
            if (scope and name not in scope) or (file := Path(name)) in modules:
                continue
            try:
                modules[file] = _collect.load_modules([info])
            except (Exception, SystemExit) as error:
                modules[file] = []
                self.add_stub(self.path_leaf(file), load_failure(error, explain(error)))
        return [module for loaded in modules.values() for module in loaded]

    def _function_uid(self, test: Test) -> str:
        if test.id not in self._uids:
            uid = f"{self.file(test.path)}::{test.description}"
            self._repeats[uid] += 1
            self._uids[test.id] = uid if self._repeats[uid] == 1 else f"{uid}#{self._repeats[uid]}"
        return self._uids[test.id]

    def _add_test(self, test: Test) -> list[Leaf]:
        uid, file = self._function_uid(test), self.file(test.path)
        name = test.description or test.name
        type_info = TypeInfo(test.module_name, test.module_name, test.name)
        marks = [test.marker.name.lower()] if test.marker else []
        traits = tuple((str(tag), "") for tag in (*test.tags, *marks))
        leaf = Leaf(uid, name, file, type_info, locate(test.fn), traits)
        try:
            cases = test.get_parameterised_instances()
        except Exception as error:
            return [self.add_stub(leaf, load_failure(error, ""))]
        if cases == [test]:
            return [self._add_case(leaf, test)]
        group = self.group(uid, name, "function", file, leaf.location)
        leaves = []
        for index, case in enumerate(cases):
            case.tags = test.tags
            named = leaf._replace(
                uid=f"{uid}[{index}]", display_name=f"{name}[{index}]", parent_uid=group
            )
            leaves.append(self._add_case(named, case))
        return leaves

    def _add_case(self, leaf: Leaf, case: Test) -> Leaf:
        if self._suite.uids:  # It can be asked for with Windows separators in its path too.
            path, _, rest = leaf.uid.partition("::")
            leaf = leaf._replace(aliases=(path.replace("/", "\\") + f"::{rest}",))
        leaf = self.add(leaf)
        self.tests[leaf.uid] = case
        return leaf


def _file_of(info: Any) -> str:
    """Return the file of what ward found: a module if it was named, else a `ModuleInfo`."""
    if not isinstance(info, ModuleInfo):
        return str(info.__file__)
    stem = os.path.join(info.module_finder.path, info.name)  # type: ignore[union-attr]
    return os.path.join(stem, "__init__.py") if info.ispkg else f"{stem}.py"


def _once_each(tests: Iterable[Test]) -> Iterator[Test]:
    """Drop the copies that ward registers when one test module imports another."""
    first: dict[tuple[Path, int], object] = {}
    for test in tests:
        function: Any = test.fn
        place = test.path, function.__code__.co_firstlineno
        if first.setdefault(place, function.__globals__) is function.__globals__:
            yield test
