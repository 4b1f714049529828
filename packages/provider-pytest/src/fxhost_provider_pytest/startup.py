"""Starting pytest in a process that has imported things already."""

import sys

import pytest
from _pytest.assertion.rewrite import AssertionRewritingHook


def excuse_preloaded_modules(patch: pytest.MonkeyPatch) -> None:
    """Keep pytest from warning that what fxhost imported first cannot be rewritten.

    Many projects turn warnings into errors.
    """
    preloaded = set(sys.modules)
    warn = AssertionRewritingHook._warn_already_imported

    def excuse(hook: AssertionRewritingHook, name: str) -> None:
        if name not in preloaded:
            warn(hook, name)
        elif not name.startswith("fxhost") and not hasattr(sys.modules[name], "__path__"):
            del sys.modules[name]  # A lone plugin module can be imported again, and rewritten.

    patch.setattr(AssertionRewritingHook, "_warn_already_imported", excuse)


from contextlib import contextmanager


@contextmanager
def rehearsing():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        yield
