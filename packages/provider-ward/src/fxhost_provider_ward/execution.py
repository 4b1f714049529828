"""Running the selected cases with ward's own `Test.run`, and tearing their fixtures down."""

import io
from bdb import BdbQuit
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any

from rich.console import Console
from ward._errors import FixtureError
from ward._fixtures import FixtureCache, ScopeKey
from ward._terminal import get_exit_code
from ward.config import Config
from ward.expect import Comparison, TestAssertionFailure
from ward.models import Scope
from ward.testing import Test, TestOutcome, TestResult

from fxhost_core.capturing import Capture
from fxhost_core.failures import error_result, show_values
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
from fxhost_provider_ward.engine import call_hook, explain
from fxhost_provider_ward.rewriting import rewritten


class Execution:
    """Takes the place of ward's `Suite`, which would expand each case again and cannot stop."""

    def __init__(self, config: Config, run: Run, *, post_mortem: bool) -> None:
        self._config = config
        self._run = run
        self._post_mortem = post_mortem
        self._capture = Capture(run, enabled=config.capture_output)
        self._cache = FixtureCache()
        self._native: list[TestResult] = []
        self._failures = 0
        self._interrupted = False

    def execute(self, leaves: Sequence[Leaf], tests: Mapping[str, Test]) -> None:
        selected = [tests[leaf.uid] for leaf in leaves if leaf.uid in tests]
        unrewritable = _rewrite(selected)
        remaining = Counter(test.path for test in selected)
        with self._capture:
            try:
                for leaf in leaves:
                    if self._should_stop():
                        break
                    self._run.start(leaf.uid)
                    began = perf_counter()
                    if test := tests.get(leaf.uid):
                        parts = self._run_case(leaf, test, unrewritable.get(test.id))
                        parts += self._leave(test, remaining)
                    else:
                        parts = [stub_result(leaf)]
                    self._finish(fold(leaf.uid, parts)._replace(duration=perf_counter() - began))
            finally:
                with suppress(KeyboardInterrupt):
                    self._leave_all(remaining)
        status = get_exit_code(self._native)
        arguments = {"config": self._config, "test_results": self._native, "status_code": status}
        show(call_hook("after_session", **arguments), self._run)

    def _should_stop(self) -> bool:
        if self._run.stopping or self._interrupted:
            return True
        if reached := 0 < (self._config.fail_limit or 0) <= self._failures:
            self._run.stop(f"ward reached its --fail-limit of {self._config.fail_limit}")
        return reached

    def _run_case(self, leaf: Leaf, test: Test, error: BaseException | None) -> list[Result]:
        native = TestResult(test, TestOutcome.FAIL, error)
        parts = []
        try:
            if error is None:
                native = test.run(self._cache, dry_run=self._config.dry_run)
            parts.append(_convert(leaf, native))
        except KeyboardInterrupt:
            self._interrupted = True
            parts.append(interrupted_result(leaf.uid, self._run))
        except BaseException as escaped:
            # When a debugger is quit, `Test.run` trips over the outcome that it never set.
            is_quit = isinstance(escaped, UnboundLocalError)
            native.error = BdbQuit("the debugger was quit") if is_quit else escaped
            parts.append(_convert(leaf, native))
        if self._post_mortem and native.error and native.outcome is TestOutcome.FAIL:
            self._capture.post_mortem(native.error, parts[0].detail)
        self._native.append(native)
        return parts

    def _leave(self, test: Test, remaining: Counter[Any]) -> list[Result]:
        """Tear down a case's fixtures, and the wider ones if no other case needs them."""
        errors = self._tear_down(Scope.Test, test.id)
        remaining[test.path] -= 1
        if not remaining[test.path]:
            del remaining[test.path]
            errors += self._tear_down(Scope.Module, test.path)
        if not remaining:
            errors += self._tear_down(Scope.Global, Scope.Global)
        if errors:
            self._native[-1] = TestResult(test, TestOutcome.FAIL, errors[0][1])
        return [_error(error, test, f"In teardown of {name}:\n") for name, error in errors]

    def _leave_all(self, remaining: Counter[Any]) -> None:
        """Tear down what a run that ended early has left standing."""
        keys = [*((Scope.Module, path) for path in remaining), (Scope.Global, Scope.Global)]
        for scope, key in keys:
            for name, error in self._tear_down(scope, key):
                self._run.fail(f"In teardown of {name}:\n{explain(error)}")

    def _tear_down(self, scope: Scope, key: ScopeKey) -> list[tuple[str, Exception]]:
        done = self._cache.teardown_fixtures_for_scope(scope, key, capture_output=False)
        return [(t.fixture.name, t.captured_exception) for t in done if t.captured_exception]

    def _finish(self, result: Result) -> None:
        stdout, stderr = self._capture.take()
        self._failures += result.outcome.is_failure
        self._run.finish(result._replace(stdout=stdout, stderr=stderr))


def show(renderables: Sequence[object], run: Run) -> None:
    """Pass on what a hook returned for ward's terminal."""
    for renderable in renderables:
        text = io.StringIO()
        Console(file=text, color_system=None).print(renderable)
        run.write(text.getvalue())


def _rewrite(tests: Sequence[Test]) -> dict[str, Exception]:
    """Rewrite each function's assertions once, and return by test id what went wrong.

    All are done before any runs, as in ward: a rewritten function has a copy of its globals.
    """
    functions: dict[Any, Any] = {}
    errors = {}
    for test in tests:
        try:
            if test.fn not in functions:
                functions[test.fn] = rewritten(test)
            test.fn = functions[test.fn]
        except Exception as error:
            error.add_note("ward could not rewrite this test. Define it at the top of its module.")
            errors[test.id] = error
    return errors


def _convert(leaf: Leaf, native: TestResult) -> Result:
    test = native.test
    reason = test.marker.reason if test.marker else None
    match native.outcome:
        case TestOutcome.PASS:
            return Result(leaf.uid, Outcome.PASSED)
        case TestOutcome.SKIP:
            return Result(leaf.uid, Outcome.SKIPPED, message=reason or "")
        case TestOutcome.DRYRUN:
            return Result(leaf.uid, Outcome.SKIPPED, message="dry run")
        case TestOutcome.XFAIL:
            return expected_failure(reason)
    if native.error is None:
        return UNEXPECTED_PASS
    # By now the description has its arguments filled in, which says what case this is.
    heading = "" if leaf.display_name.startswith(test.description) else f"{test.description}\n"
    error = native.error
    if isinstance(error, FixtureError) and error.__cause__:
        return _error(error.__cause__, test, f"{heading}{error}:\n")
    result = _error(error, test, heading)
    if isinstance(error, TestAssertionFailure):
        message = "\n".join(str(text) for text in (error.assert_msg, error.message) if text)
        frames, _, _ = result.detail.rpartition("\nward.expect.TestAssertionFailure")
        result = result._replace(message=message, detail=f"{frames}\n{error.message}")
        if error.operator is Comparison.Equals:
            expected, actual = show_values(error.rhs, error.lhs)
            result = result._replace(expected=expected, actual=actual)
    is_assertion = isinstance(error, AssertionError | TestAssertionFailure)
    return result._replace(outcome=Outcome.FAILED) if is_assertion else result


def _error(error: BaseException, test: Test, heading: str) -> Result:
    return error_result(error, heading + explain(error), str(test.path))
