import io
import shutil
import subprocess
import time

import pytest

from fxhost_core.results import Outcome, Result
from fxhost_core.runs import Fault, Output, Selected, Stopped
from fxhost_core.tree import Leaf, Tree
from fxhost_runner.terminal.rerun import quote_for_posix, quote_for_windows
from tests.platform.cli.scripts import HOSTILE, selected, whole_run


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_normal_output_hides_passes_and_detailed_shows_them(fxhost, host):
    host.script = [
        selected("a", "b"),
        Result("a", Outcome.PASSED, 62.031, stdout="from a"),
        Result("b", Outcome.FAILED, 0.204, "differ", expected="3", actual="4", stdout="from b"),
    ]
    normal = fxhost().out
    assert "passed a" not in normal
    assert "failed b (204ms)\n  differ\n  Expected\n    3\n  Actual\n    4\n" in normal
    detailed = fxhost("--output", "Detailed", "--show-slowest-tests", "1").out
    assert "passed a (1m 02s 031ms)\n  Standard output\n    from a\n" in detailed
    assert "Slowest tests:\n  1m 02s 031ms  a\n\n" in detailed
    quiet = fxhost("--output", "detailed", "--show-stdout", "failed").out
    assert ("from a" in quiet, "from b" in quiet) == (False, True)


def test_the_summary_counts_what_a_stop_cut_off(fxhost, host):
    host.script = [selected("a", "b", "c"), Result("a", Outcome.FAILED), Stopped("enough")]
    assert "total: 3\n  failed: 1\n  succeeded: 0\n  skipped: 0\n  not run: 2 (" in fxhost().out


@pytest.mark.parametrize("args", [(), ("--list-tests",)])
def test_control_characters_never_reach_the_terminal(fxhost, host, args):
    host.script = [
        Selected(Tree((Leaf(HOSTILE, HOSTILE, not_runnable=HOSTILE),)), (f"{HOSTILE}2",)),
        Output(HOSTILE),
        Result(HOSTILE, Outcome.ERROR, 0, f"m{HOSTILE}", HOSTILE, stdout=HOSTILE, stderr=HOSTILE),
        Fault(HOSTILE),
    ]
    _, out, err = fxhost(*args)
    assert r"\x1b[2J" in out
    assert not set(out + err) & set("\x1b\x9b\x07\0\r\u202e\u2028")


def test_a_flood_of_output_is_cut_in_the_middle(fxhost, host):
    host.script = [selected("a"), Result("a", Outcome.FAILED, stdout=f"first{'x' * 10**7}last")]
    out = fxhost().out
    assert len(out) < 200_000
    assert all(text in out for text in ("first", "characters left out", "last"))


@pytest.mark.parametrize(
    ("env", "args", "colored"),
    [
        ({}, "", False),
        ({"CI": "true"}, "", True),
        ({"CI": "true", "NO_COLOR": "1"}, "", False),
        ({"CI": "true"}, "--no-ansi", False),
        ({}, "--ansi on --no-ansi", True),
    ],
)
def test_choose_color(fxhost, monkeypatch, env, args, colored):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    assert ("\x1b[32m" in fxhost(*args.split()).out) is colored


def test_progress_is_live_and_leaves_a_prompt_alone(fxhost, host, monkeypatch):
    terminal = Terminal()
    monkeypatch.setattr("sys.stdout", terminal)
    monkeypatch.setenv("TERM", "xterm")

    def wait_for_progress(_):
        deadline = time.monotonic() + 60
        while "[1/2]" not in terminal.getvalue():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def think(_):
        time.sleep(0.35)
        assert terminal.getvalue().endswith("\r\x1b[K(Pdb) ")

    *start, last = whole_run(a="failed", b="passed")
    host.script = [*start, wait_for_progress, Output("(Pdb) "), think, last]
    assert fxhost().code == 2
    assert "(Pdb) \n" in terminal.getvalue()


def test_the_rerun_command_keeps_what_gives_the_uids_their_meaning(fxhost, host):
    host.script = whole_run(**{"a": "failed", "@b": "failed"})
    out = fxhost(".", "--testing-framework", "ward", "--filter", "a", "--", "-s").out
    words = out.splitlines()[-1].replace('"', "").partition(" -m fxhost ")[2]
    assert words == ". --testing-framework ward --filter-uid a --filter-uid=@b -- -s"


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_shell_reads_any_uid_back():
    uids = ["t[a b]", "it's", "$(id) `id` !! *", "a\\n\"\n\x1b1\u202e'é", ""]
    line = " ".join(map(quote_for_posix, uids))
    echoed = subprocess.run(["bash", "-c", rf"printf '%s\0' {line}"], capture_output=True).stdout
    assert echoed.decode().split("\0")[:-1] == uids


def test_quoting_for_windows():
    quoted = map(quote_for_windows, ["t/a.py::b", "t[a&b]", "it's $x", "a\n"])
    assert list(quoted) == ["t/a.py::b", '"t[a&b]"', "'it''s $x'", '"a`u{a}"']
