from pathlib import Path

import pytest

from fxhost_core.config import Config
from fxhost_core.errors import ExitCode
from fxhost_core.results import Outcome, Result
from fxhost_core.runs import Fault, RunRequest, Selection, Started, Stopped
from fxhost_runner.execution import Cancellation
from fxhost_runner.session import Listener, run_session
from tests.platform.cli.scripts import cancel, selected, whole_run


def session(uids=None):
    heard = []

    class Recorder(Listener):
        def finished(self, leaf, result):
            heard.append((leaf, result))

    request = RunRequest(Config(Path.cwd()), Selection(uids=uids))
    summary = run_session(request, [Recorder()], Cancellation())
    assert heard == summary.results
    return summary


def outcomes(summary):
    return [(leaf.uid, result.outcome) for leaf, result in summary.results]


def test_f4_no_uids_run_nothing_and_need_no_host(host):
    summary = session(uids=())
    assert (summary.results, summary.exit_code, host.requests) == ([], 8, [])


def test_f4_no_uids_list_everything(project, fxhost, host):
    project.write({"testconfig.toml": "[options]\nfilter-uid = []"})
    assert fxhost("--list-tests").code == 0
    assert host.request.selection.uids is None


def test_f8_a_leaf_that_the_host_never_reported_fails(host):
    host.script = [selected("a", "b", "c"), Result("a", Outcome.PASSED), Started("b")]
    summary = session()
    assert outcomes(summary) == [("a", "passed"), ("b", "failed"), ("c", "failed")]
    assert summary.exit_code == 2


def test_f8_a_uid_that_names_nothing_fails_and_says_why(host):
    host.script = [selected(unmatched=("t[0.37]", "t[0.37]"))]
    summary = session()
    assert outcomes(summary) == [("t[0.37]", "failed")]
    assert "random" in summary.results[0][1].message


def test_f8_leaves_cut_off_on_purpose_do_not_fail(host):
    host.script = [selected("a", "b", "c"), Result("a", Outcome.FAILED), Started("b"), Stopped("x")]
    assert outcomes(session()) == [("a", "failed"), ("b", "failed"), ("c", "skipped")]
    host.script = [selected("a", "b"), Started("a"), cancel]
    assert outcomes(session()) == [("a", "canceled"), ("b", "skipped")]


def test_a_second_result_is_not_counted_and_its_failure_is_not_lost(host):
    host.script = [*whole_run(a="passed"), Result("a", Outcome.PASSED), Result("a", Outcome.FAILED)]
    summary = session()
    assert (outcomes(summary), summary.exit_code) == ([("a", "passed")], 10)


def test_a_hundred_thousand_results_are_all_accounted_for(fxhost, host):
    host.script = whole_run(**{f"t{number}": "passed" for number in range(100_000)})
    assert "succeeded: 100000\n" in fxhost().out


@pytest.mark.parametrize(
    ("script", "args", "code"),
    [
        (whole_run(a="passed", b="skipped"), "", 0),
        (whole_run(a="error"), "", 2),
        (whole_run(a="timed-out"), "--minimum-expected-tests 5", 2),
        (whole_run(a="skipped"), "", 0),
        (whole_run(a="skipped"), "--zero-tests-policy strict", 8),
        (whole_run(), "", 8),
        ([selected("a"), Stopped("x")], "", 8),
        (whole_run(), "--minimum-expected-tests 1", 9),
        (whole_run(a="passed", b="skipped"), "--minimum-expected-tests 2", 9),
        (whole_run(a="passed", b="passed"), "--minimum-expected-tests 2", 0),
        (whole_run(a="failed"), "--maximum-failed-tests 2", 2),
        ([*whole_run(a="failed"), Fault("x")], "--maximum-failed-tests 1", 13),
        ([*whole_run(a="failed"), Fault("x")], "", 10),
        ([*whole_run(a="failed"), Fault("x", ExitCode.HOST_CRASHED)], "", 7),
        ([*whole_run(a="failed"), Fault("x"), cancel], "", 3),
        ([], "", 10),
        ([selected("a", "a"), Result("a", Outcome.PASSED)], "", 10),
        (whole_run(), "--ignore-exit-code 8;9", 0),
        (whole_run(a="failed"), "--ignore-exit-code 8;9", 2),
    ],
)
def test_the_first_ending_that_applies_gives_the_exit_code(fxhost, host, script, args, code):
    host.script = script
    assert fxhost(*args.split()).code == code


def test_the_environment_replaces_the_codes_to_ignore(fxhost, host, monkeypatch):
    host.script = whole_run(a="failed")
    monkeypatch.setenv("TESTINGPLATFORM_EXITCODE_IGNORE", "8")
    assert fxhost("--ignore-exit-code", "2").code == 2
    monkeypatch.setenv("TESTINGPLATFORM_EXITCODE_IGNORE", "2")
    assert fxhost().code == 0
