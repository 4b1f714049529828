"""unittest's callbacks as one result for each leaf."""

import io
import traceback
import unittest
from collections.abc import Mapping
from time import perf_counter
from typing import Any

from xmlrunner.result import _XMLTestResult  # type: ignore[import-untyped]

from fxhost_core.capturing import Capture
from fxhost_core.failures import error_result, show_values, users_traceback
from fxhost_core.folding import (
    UNEXPECTED_PASS,
    expected_failure,
    fold,
    interrupted_result,
    stub_result,
)
from fxhost_core.provider import Run
from fxhost_core.results import Outcome, Result
from fxhost_core.tree import Leaf
from fxhost_provider_unittest.options import Options

_PASSED = Result("", Outcome.PASSED)
_SILENCE = Result("", Outcome.ERROR, message="The test reported no outcome to unittest.")


class Interrupted(BaseException):
    """A `KeyboardInterrupt`, in a form that unittest handles."""


class Recorder(_XMLTestResult):  # type: ignore[misc]
    """Whatever unittest reports between `begin` and `end` is a part of that leaf's result."""

    def __init__(
        self, leaves: Mapping[int, Leaf], options: Options, run: Run, capture: Capture
    ) -> None:
        stream = unittest.runner._WritelnDecorator(io.StringIO())
        super().__init__(stream, verbosity=0)
        self.tb_locals = options.locals
        self.torn_down: type | None = None
        """The previous test's class, once it has been torn down."""
        self._unstarted = {leaf.uid for leaf in leaves.values()}
        self._leaves = leaves
        self._options = options
        self._writes_xml = bool(options.output or options.output_file)
        self._run = run
        self._capture = capture
        self._interrupted = False
        self._stdout_data = self._stderr_data = ""
        self._leaf: Leaf | None = None
        self._latest: object = None
        self._began = 0.0
        self._test_started = self._held = False
        self._parts: list[Result] = []
        self._skipped_subtests: list[Result] = []
        self._set_up: list[Result] = []
        """How the latest class or module set-up ended, if it kept its tests from starting."""

    @property
    def stopping(self) -> bool:
        return self.shouldStop or self._run.stopping

    def begin(self, leaf: Leaf) -> bool:
        """Start a leaf, unless the run is stopping."""
        self.end()
        if self.stopping:
            self.stop()
            return False
        self._unstarted.discard(leaf.uid)
        self._leaf, self._test_started, self._held = leaf, False, True
        self._run.start(leaf.uid)
        self._began = perf_counter()
        return True

    def end(self) -> None:
        """Finish the current leaf. A failure while there is none fails the run."""
        leaf, parts, skipped = self._leaf, self._parts, self._skipped_subtests
        self._leaf, self._held, self._parts, self._skipped_subtests = None, False, [], []
        if leaf is None:
            for part in parts:
                if part.outcome.is_failure:
                    self._run.fail(part.detail or part.message)
            return
        if self._interrupted:
            parts.append(interrupted_result(leaf.uid, self._run))
        elif leaf.not_runnable is not None:
            parts = [stub_result(leaf)]
        elif not self._test_started:
            parts = [*(part for part in self._set_up if part not in parts), *parts]
        result = fold(leaf.uid, parts or skipped or [_SILENCE])
        self._gather_output()
        stdout, stderr = self._stdout_data, self._stderr_data
        self._stdout_data = self._stderr_data = ""
        duration = perf_counter() - self._began
        self._run.finish(result._replace(duration=duration, stdout=stdout, stderr=stderr))

    def interrupt(self) -> None:
        self._interrupted = True
        self.stop()

    def abort(self, error: BaseException) -> None:
        """Record what unittest let through, such as `sys.exit` in `setUpClass`."""
        self._parts.append(error_result(error, users_traceback(error, "unittest")))

    def conclude(self) -> None:
        self.end()
        if self._run.stopping or not self._unstarted:
            return
        if self._interrupted:
            self._run.fail("unittest was interrupted by a KeyboardInterrupt.")
        elif self.shouldStop and not self.wasSuccessful():
            self._run.stop("unittest stopped at the first failure")

    def startTest(self, test: Any) -> None:
        # A suite of the project's own may take the tests out of their steps.
        if not self._held and (leaf := self._leaves.get(id(test))) and leaf.uid in self._unstarted:
            self.begin(leaf)
            self._held = False
        self._test_started, self._latest = True, test
        if self._writes_xml:
            super().startTest(test)
        else:  # Spare reading each test's source, which is for the report.
            unittest.TestResult.startTest(self, test)
            self.start_time = 0.0

    def addSuccess(self, test: Any) -> None:
        self._parts.append(_PASSED)
        if self._writes_xml:
            super().addSuccess(test)

    def addSkip(self, test: Any, reason: str) -> None:
        part = Result("", Outcome.SKIPPED, message=reason)
        if isinstance(test, unittest.case._SubTest):  # type: ignore[attr-defined]
            self._skipped_subtests.append(part)
        else:
            if not (_is_fixture(test) or test is self._latest):
                self.startTest(test)  # Python 3.12.1 does not start a test marked as skipped.
            self._add(test, part)
        super().addSkip(test, reason)

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self._add(test, expected_failure())
        super().addExpectedFailure(test, err)

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._add(test, UNEXPECTED_PASS)
        super().addUnexpectedSuccess(test)

    def addFailure(self, test: Any, err: Any) -> None:
        self._add_exception(test, err, Outcome.FAILED)
        super().addFailure(test, err)

    def addError(self, test: Any, err: Any) -> None:
        if err[0] is not Interrupted:
            self._add_exception(test, err, Outcome.ERROR)
        super().addError(test, err)

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is None:
            self._parts.append(_PASSED)
        else:
            is_assertion = issubclass(err[0], test.failureException)
            self._add_exception(subtest, err, Outcome.FAILED if is_assertion else Outcome.ERROR)
            if self.failfast:
                self.stop()
        super().addSubTest(test, subtest, err)

    def generate_reports(self, runner: object) -> None:
        if self._writes_xml:
            super().generate_reports(runner)

    def printErrors(self) -> None:
        """The platform does."""

    def _setupStdout(self) -> None:
        """`Capture` does, and unlike xmlrunner it leaves `sys.stdout` a real file."""

    _restoreStdout = _setupStdout

    def _gather_output(self) -> None:
        stdout, stderr = self._capture.take()
        self._stdout_data += stdout
        self._stderr_data += stderr

    def _save_output_data(self) -> None:
        if self._writes_xml:
            self._gather_output()

    def _add(self, test: Any, part: Result) -> None:
        if _is_fixture(test) and test.description.startswith("setUp"):
            self._set_up = [*self._parts, part]
        self._parts.append(part)

    def _add_exception(self, test: Any, err: Any, outcome: Outcome) -> None:
        _, error, trace = err
        location = self._leaf and self._leaf.location
        part = error_result(error.with_traceback(trace), "", location.file if location else None)
        expected, actual = _compared(trace)  # Before unittest cuts its own frames off.
        detail = self._exc_info_to_string(err, test)
        if _is_fixture(test):
            detail = f"In {test.description}:\n{detail}"
        elif hasattr(test, "_subDescription"):
            detail = f"In subtest {test._subDescription()}:\n{detail}"
        part = part._replace(outcome=outcome, detail=detail, expected=expected, actual=actual)
        self._add(test, part)
        if self._options.pdb:
            self._capture.post_mortem(error, detail)


def _is_fixture(test: object) -> bool:
    return isinstance(test, unittest.suite._ErrorHolder)  # type: ignore[attr-defined]


def _compared(trace: Any) -> tuple[str, str] | tuple[None, None]:
    """Return the values of a failed `assertEqual(actual, expected)`."""
    for frame, _ in traceback.walk_tb(trace):
        if frame.f_code is unittest.TestCase.assertEqual.__code__:
            return show_values(frame.f_locals["second"], frame.f_locals["first"])
    return None, None
