"""Listing with unittest's loader, and running with unittest-xml-reporting's runner."""

from fxhost_core.provider import Run, Suite
from fxhost_core.tree import Tree
from fxhost_provider_unittest.collection import collect
from fxhost_provider_unittest.options import parse_options

_REHEARSAL = """
import unittest

class Rehearsal(unittest.TestCase):
    def test_passes(self):
        pass

    def test_fails(self):
        self.assertEqual([1], [2])
"""


class UnittestProvider:
    def discover(self, suite: Suite) -> Tree:
        return collect(suite, parse_options(suite.args)).tree

    def run(self, suite: Suite, run: Run) -> None:
        from fxhost_provider_unittest.execution import execute

        options = parse_options(suite.args)
        try:
            tree, cases = collect(suite, options)
        except KeyboardInterrupt:
            if run.stopping:
                return
            raise
        execute(run.select(tree), cases, options, run)

    def warm_up(self) -> None:
        from fxhost_core.rehearsal import rehearse

        rehearse(self, {"test_fxhost_rehearsal.py": _REHEARSAL})
