"""Running the selected tests one by one, each with the class and module fixtures it needs."""

import copy
import io
import sys
import unittest
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from xmlrunner import XMLTestRunner  # type: ignore[import-untyped]

from fxhost_core.capturing import Capture
from fxhost_core.provider import Run
from fxhost_core.tree import Leaf
from fxhost_provider_unittest.loading import Case
from fxhost_provider_unittest.options import Options
from fxhost_provider_unittest.recording import Interrupted, Recorder

__unittest = True  # unittest leaves the frames of such a module out of its tracebacks.


def execute(leaves: Sequence[Leaf], cases: dict[str, Case], options: Options, run: Run) -> None:
    """Run the leaves, taking their cases out of `cases` so that each is freed once it has run."""
    by_test = {id(cases[leaf.uid].test): leaf for leaf in leaves}
    steps = [_Step(leaf, cases.pop(leaf.uid)) for leaf in leaves]
    for step, following in pairwise(steps):
        step.following = following.test
    document = io.BytesIO()
    with Capture(run) as capture, warnings.catch_warnings():
        if not sys.warnoptions:
            warnings.simplefilter("default")
        recorder = Recorder(by_test, options, run, capture)
        runner = XMLTestRunner(
            output=options.output or document,
            outsuffix=options.outsuffix,
            stream=io.StringIO(),
            failfast=options.failfast,
            resultclass=lambda *_: recorder,
        )
        runner.run(_Session(_nest(steps)))
    if options.output_file:
        Path(options.output_file).parent.mkdir(parents=True, exist_ok=True)
        Path(options.output_file).write_bytes(document.getvalue())


class _FixtureSuite(unittest.TestSuite):
    """A suite that can tear fixtures down at once, where unittest waits for the next test."""

    def tear_down(self, following: object, result: Recorder) -> None:
        """Tear down the class and the module, unless the following test shares them."""
        self._tearDownPreviousClass(following, result)
        previous = result._previousTestClass
        if previous and (following is None or type(following).__module__ != previous.__module__):
            self._handleModuleTearDown(result)  # type: ignore[attr-defined]
            result._previousTestClass = None

    def _tearDownPreviousClass(self, test: object, result: Recorder) -> None:
        if result._previousTestClass not in (result.torn_down, test.__class__):
            result.torn_down = result._previousTestClass
            super()._tearDownPreviousClass(test, result)  # type: ignore[misc]


class _Session(_FixtureSuite):
    def run(self, result: Any, debug: bool = False) -> Any:
        result._testRunEntered = True  # So no suite tears everything down when it ends.
        try:
            super().run(result)
        except KeyboardInterrupt:
            result.interrupt()
        except (Exception, SystemExit) as error:
            result.abort(error)
        with suppress(KeyboardInterrupt):
            self.tear_down(None, result)
        result.conclude()
        return result


class _Step(_FixtureSuite):
    """One leaf. A class or module fixture counts towards its first leaf, and its last.

    A suite of the project's own may take a step for its test, so attributes are the test's.
    """

    def __init__(self, leaf: Leaf, case: Case) -> None:
        super().__init__([case.test])
        self.leaf = leaf
        self.suites = case.suites
        self.following: object = None
        self.test: Any = case.test

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("test"), name)

    def __setattr__(self, name: str, value: object) -> None:
        is_own = name in vars(self) or "test" not in vars(self)
        object.__setattr__(self if is_own else self.test, name, value)

    def run(self, result: Any, debug: bool = False) -> Any:
        if result.begin(self.leaf):
            for name in ("_callSetUp", "_callTestMethod"):
                if hasattr(self.test, name):
                    setattr(self.test, name, _with_teardown(getattr(self.test, name), result))
            super().run(result)
            result.torn_down = None
            self.tear_down(None if result.stopping else self.following, result)
            result.end()
            # As unittest does, let go of the test and of all that its `setUp` made.
            self.test = self.following = None
        return result


def _with_teardown(part: Callable[..., None], result: Recorder) -> Callable[..., None]:
    """Turn `KeyboardInterrupt` into an error, after which unittest runs teardowns and cleanups."""

    def call(*args: object) -> None:
        try:
            part(*args)
        except KeyboardInterrupt:
            result.interrupt()
            raise Interrupted from None

    return call


def _nest(steps: Sequence[_Step], depth: int = 0) -> list[Any]:
    """Put the steps back inside copies of the project's own suites."""
    nested: list[Any] = []
    for key, run in groupby(steps, lambda step: [id(s) for s in step.suites[depth : depth + 1]]):
        inside = list(run)
        if key:
            suite = copy.copy(inside[0].suites[depth])
            suite._tests = _nest(inside, depth + 1)
            nested.append(suite)
        else:
            nested += inside
    return nested
