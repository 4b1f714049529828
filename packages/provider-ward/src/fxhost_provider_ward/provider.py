"""Listing and running with the pieces of ward's own `test` command."""

from ward._testing import COLLECTED_TESTS

from fxhost_core.answers import answer
from fxhost_core.provider import Run, Suite
from fxhost_core.tree import Tree
from fxhost_provider_ward.collection import Collection
from fxhost_provider_ward.engine import call_hook, configure, why_indivisible
from fxhost_provider_ward.execution import Execution, show

_REHEARSAL = """
from ward import each, test

@test("passes, then fails")
def _(number=each(1, 2)):
    assert [number] == [1]
"""


class WardProvider:
    def __init__(self, *, with_plugins: bool = True) -> None:
        self._with_plugins = with_plugins

    def discover(self, suite: Suite) -> Tree:
        config = configure(suite, with_plugins=self._with_plugins)
        call_hook("before_session", config=config)
        return Collection(suite, config).collect()

    def run(self, suite: Suite, run: Run) -> None:
        typed = suite.typed_args
        if typed[:1] == ("fixtures",) or {"--help", "--version"}.intersection(typed):
            raise answer("ward", typed if typed[0] in ("fixtures", "test") else ["test", *typed])
        config = configure(suite, with_plugins=self._with_plugins)
        show(call_hook("before_session", config=config), run)
        collection = Collection(suite, config)
        leaves = run.select(collection.collect()._replace(indivisible=why_indivisible()))
        Execution(config, run, post_mortem="--pdb" in suite.args).execute(leaves, collection.tests)

    def warm_up(self) -> None:
        from fxhost_core.rehearsal import rehearse

        # With a `pyproject.toml` of its own, ward reads none from the folders above.
        files = {"pyproject.toml": "", "test_fxhost_rehearsal.py": _REHEARSAL}
        rehearse(WardProvider(with_plugins=False), files)
        COLLECTED_TESTS.clear()
