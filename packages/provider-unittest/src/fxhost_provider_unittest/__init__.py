"""The unittest provider: unittest's loader, and unittest-xml-reporting's runner."""

from fxhost_core.errors import EngineAnswer
from fxhost_core.hookspec import hookimpl
from fxhost_core.provider import Provider, Run, Suite
from fxhost_core.tree import Tree
from fxhost_provider_unittest.collection import collect
from fxhost_provider_unittest.options import help_text, parse_options

_ONE_FILE = "--output-file holds the whole suite. Use -o DIR, or --report-junit, to use several."

_REHEARSAL = """
import unittest

class Rehearsal(unittest.TestCase):
    def test_passes(self):
        pass

    def test_fails(self):
        self.assertEqual([1], [2])
"""


@hookimpl
def fxhost_provider() -> Provider:
    return UnittestProvider()


class UnittestProvider:
    def discover(self, suite: Suite) -> Tree:
        return collect(suite, parse_options(suite.args)).tree

    def run(self, suite: Suite, run: Run) -> None:
        from fxhost_provider_unittest.execution import execute

        if {"-h", "--help"}.intersection(suite.typed_args):
            raise EngineAnswer(help_text())
        options = parse_options(suite.args)
        tree, cases = collect(suite, options)
        leaves = run.select(tree._replace(indivisible=_ONE_FILE if options.output_file else None))
        execute(leaves, cases, options, run)

    def warm_up(self) -> None:
        from fxhost_core.rehearsal import rehearse

        rehearse(self, {"test_fxhost_rehearsal.py": _REHEARSAL})
