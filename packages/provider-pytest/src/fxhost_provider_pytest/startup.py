"""Starting pytest quickly, and rightly, in a process that has imported things already.

About half of a short run goes on work that has the same result every time. A rehearsal
does it once, in the process that generations are forked from. All of it rests on pytest's private
names, so none of it is left in place by the time a test runs.
"""

import ast
import dataclasses
import importlib.metadata
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import _pytest.cacheprovider
import _pytest.config
import pytest
from _pytest.assertion.rewrite import AssertionRewriter, AssertionRewritingHook
from _pytest.fixtures import FixtureManager

_OURS = re.compile(r"fxhost(_core|_runner|_transport|_provider_(pytest|unittest|ward))?(\..*)?")
_IS_KNOWN = pytest.version_tuple[:2] <= (9, 2)
"""Whether the shortcuts have been checked against this pytest. A newer one starts the long way."""


class Startup:
    """What a rehearsal has learned, and the shortcuts that it allows."""

    def __init__(self) -> None:
        self._metadata: dict[tuple[str, int, int], Any] = {}
        self._with_fixtures: set[str] = set()
        self._without_fixtures: set[str] = set()
        self._spare_config: pytest.Config | None = None
        self._rewriter: AssertionRewritingHook | None = None
        self._rehearsing = False

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        """Learn from the run inside. It loads no plugin, as any of them may be the project's."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
            for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DEBUG"):
                patch.delenv(name, raising=False)
            patch.setattr(self, "_rehearsing", True)
            yield

    def forgive_preloading(self, patch: pytest.MonkeyPatch) -> None:
        """Let pytest start as it would in a new process, whatever this one has imported."""
        if self._rewriter in sys.meta_path:
            sys.meta_path.remove(self._rewriter)
        _excuse_preloaded_modules(patch)

    def apply(self, patch: pytest.MonkeyPatch, *, narrowed: bool) -> None:
        """Put the shortcuts in place, for one call of `pytest.main`."""
        self.forgive_preloading(patch)
        if not _IS_KNOWN:
            return
        if narrowed:
            _leave_node_cache_alone(patch)
        self._remember(patch, "entry_points", "entry_points.txt")
        self._remember(patch, "files", "RECORD")
        self._reuse_config(patch)
        if pytest.version_tuple[:2] >= (8, 4):
            _rewrite_faster(patch)
        self._skip_fixture_search(patch)

    def learn(self, session: pytest.Session) -> None:
        """Take what a rehearsal's session can tell, once it has collected."""
        if not (self._rehearsing and _IS_KNOWN):
            return
        config = session.config
        plugins = {_module_of(plugin) for plugin in config.pluginmanager.get_plugins()}
        self._without_fixtures = plugins - self._with_fixtures - {""}
        # A host goes on to import what the project imported. Where that is a plugin's package, it
        # has to be rewritten as in a cold run.
        rewriter = config.pluginmanager.rewrite_hook
        if isinstance(rewriter, AssertionRewritingHook):
            self._rewriter = AssertionRewritingHook(config)
            _mark_plugins(config, self._rewriter)
            config.pluginmanager.rewrite_hook = rewriter
            sys.meta_path.insert(0, self._rewriter)

    def _remember(self, patch: pytest.MonkeyPatch, name: str, file: str) -> None:
        """Read a file of each installed distribution only when it has changed."""
        read = getattr(importlib.metadata.Distribution, name).fget

        def remembered(distribution: Any) -> Any:
            path = f"{distribution._path}{os.sep}{file}"
            try:
                status = os.stat(path)
            except OSError:
                is_absent = name == "entry_points" and os.path.isdir(os.path.dirname(path))
                return importlib.metadata.EntryPoints() if is_absent else read(distribution)
            key = path, status.st_mtime_ns, status.st_size
            if key not in self._metadata:
                self._metadata[key] = read(distribution)
            return self._metadata[key]

        patch.setattr(importlib.metadata.PathDistribution, name, property(remembered))

    def _reuse_config(self, patch: pytest.MonkeyPatch) -> None:
        """Start from a configuration that has pytest's own plugins and options already."""
        create: Callable[..., pytest.Config] = _pytest.config.get_config

        def get_config(args: Sequence[str], plugins: Any = None, **options: Any) -> pytest.Config:
            spare = self._spare_config
            self._spare_config = create([], None, **options) if self._rehearsing else None
            blocked = {arg.partition("no:")[2] for arg in args}
            if spare is None or not blocked.isdisjoint(_pytest.config.default_plugins):
                return create(args, plugins, **options)
            spare.invocation_params = dataclasses.replace(
                spare.invocation_params, args=tuple(args), plugins=plugins, dir=Path.cwd()
            )
            return spare

        patch.setattr(_pytest.config, "get_config", get_config)

    def _skip_fixture_search(self, patch: pytest.MonkeyPatch) -> None:
        """Look for fixtures only in those of pytest's own plugins that have any."""
        search, register = FixtureManager.pytest_plugin_registered, FixtureManager._register_fixture

        def pytest_plugin_registered(
            manager: FixtureManager, plugin: object, plugin_name: str
        ) -> None:
            if _module_of(plugin) not in self._without_fixtures:
                search(manager, plugin, plugin_name)

        def note_fixture(manager: FixtureManager, **fixture: Any) -> None:
            self._with_fixtures.add(fixture["func"].__module__)
            register(manager, **fixture)

        patch.setattr(FixtureManager, "pytest_plugin_registered", pytest_plugin_registered)
        if self._rehearsing:
            patch.setattr(FixtureManager, "_register_fixture", note_fixture)


def _leave_node_cache_alone(patch: pytest.MonkeyPatch) -> None:
    """Spare a run of a few tests from reading and writing every node id, unless `--nf` asks."""
    create = _pytest.cacheprovider.NFPlugin

    def create_if_asked(config: pytest.Config) -> object:
        return create(config) if config.option.newfirst else object()

    patch.setattr(_pytest.cacheprovider, "NFPlugin", create_if_asked)


def _rewrite_faster(patch: pytest.MonkeyPatch) -> None:
    """Give the code that replaces an `assert` its line numbers, in one flat pass.

    Without cached bytecode, as in CI, pytest's recursive pass is half the time of collecting.
    """
    visit = AssertionRewriter.visit_Assert

    def visit_and_locate(rewriter: AssertionRewriter, assertion: ast.Assert) -> list[ast.stmt]:
        statements = visit(rewriter, assertion)
        location = {name: getattr(assertion, name) for name in assertion._attributes}
        pending: list[Any] = [statements]
        for value in pending:
            if type(value) is list:
                pending += value
            elif isinstance(value, ast.AST):
                fields = value.__dict__
                pending += fields.values()
                if "lineno" not in fields and value._attributes:
                    fields.update(location)
        return statements

    patch.setattr(AssertionRewriter, "visit_Assert", visit_and_locate)
    patch.setattr("_pytest.assertion.rewrite.traverse_node", lambda statement: ())


def _module_of(plugin: Any) -> str:
    name: str = getattr(plugin, "__module__", None) or getattr(plugin, "__name__", "")
    return name


def _mark_plugins(config: Any, rewriter: AssertionRewritingHook) -> None:
    with pytest.MonkeyPatch.context() as patch:
        if pytest.version_tuple[:2] >= (8, 4):
            config._mark_plugins_for_rewrite(rewriter, False)
        else:
            patch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
            config._mark_plugins_for_rewrite(rewriter)


def _excuse_preloaded_modules(patch: pytest.MonkeyPatch) -> None:
    """Keep pytest from warning that what fxhost imported first cannot be rewritten.

    Many projects turn warnings into errors. fxhost's own packages, which pytest takes for a
    plugin's, are not worth rewriting at all.
    """
    preloaded = set(sys.modules)
    mark, warn = AssertionRewritingHook.mark_rewrite, AssertionRewritingHook._warn_already_imported

    def mark_others(hook: AssertionRewritingHook, *names: str) -> None:
        mark(hook, *(name for name in names if not _OURS.fullmatch(name)))

    def excuse(hook: AssertionRewritingHook, name: str) -> None:
        if name not in preloaded:
            warn(hook, name)
        elif not hasattr(sys.modules[name], "__path__"):
            del sys.modules[name]  # A lone plugin module can be imported again, and rewritten.

    patch.setattr(AssertionRewritingHook, "mark_rewrite", mark_others)
    patch.setattr(AssertionRewritingHook, "_warn_already_imported", excuse)
