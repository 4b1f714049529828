"""Budgets, crashes, cancellation, prompts, debugging and watching."""

import json
import os
import pty
import re
import signal
import socket
import subprocess

import pytest

from tests.platform.host.resident import is_gone, outcomes, until


def read_until(stream, pattern):
    seen = ""
    while not (found := re.search(pattern, seen)):
        character = stream.read(1)
        assert character, seen
        seen += character
    return found


def test_r2_a_hang_or_a_crash_is_blamed_on_its_test_and_the_rest_still_run(either_way):
    either_way.configure(per_test_timeout="2s")
    either_way.write(
        {
            "test_it.py": """
                import ctypes, os, time, probe, pytest

                @pytest.fixture
                def resource():
                    yield
                    probe.note("torn down")

                def test_before(): pass
                def test_hangs(resource):
                    time.sleep(300)
                def test_exits(): os._exit(0)
                def test_segfaults():
                    ctypes.string_at(0)
                def test_after(): pass
                """
        }
    )
    tests = outcomes(either_way)
    assert {name: test.get("rawStatus", test["status"]) for name, test in tests.items()} == {
        "test_before": "passed",
        "test_hangs": "timedOut",
        "test_exits": "errored",
        "test_segfaults": "errored",
        "test_after": "passed",
    }
    assert "line 11 in test_hangs" in tests["test_hangs"]["trace"]
    assert "_pytest" not in tests["test_hangs"]["trace"]
    assert (either_way.notes / "torn down").exists()
    assert "exited with code 0" in tests["test_exits"]["message"]
    assert "Segmentation fault" in tests["test_segfaults"]["message"]
    assert "line 14 in test_segfaults" in tests["test_segfaults"]["trace"]


def test_a_test_that_cannot_be_interrupted_is_killed(resident):
    resident.configure(per_test_timeout="1s")
    body = "def test_stuck():\n  signal.signal(signal.SIGINT, signal.SIG_IGN)\n"
    body += "  ctypes.PyDLL(None).system(b'sleep 300')\ndef test_after(): pass"
    resident.write({"é/test_it.py": f"import ctypes, signal\n{body}"})
    tests = outcomes(resident)
    assert 'é/test_it.py", line 4 in test_stuck' in tests["test_stuck"]["trace"]
    assert tests["test_after"]["status"] == "passed"


def test_r2_collection_has_the_launch_budget_and_a_crash_in_it_is_reported(resident):
    resident.write({"test_it.py": "import os; os._exit(0)"})
    assert "while it collected tests" in resident.fails(code=7)
    assert "while it collected tests" in resident.fails("--list-tests", code=10)
    resident.settled()
    resident.write({"test_it.py": "import time; time.sleep(300)"})
    for budget in ("1s", "5s", "30s"):  # A slow machine spends a short one before it gets there.
        resident.configure(launch_timeout=budget)
        if 'test_it.py", line 1' in resident.fails(code=10):
            break
    else:
        pytest.fail("the stack of the hang is not shown")
    resident.configure(launch_timeout="100ms")
    assert "launch_timeout" in resident.fails("--list-tests", code=10)


def test_ctrl_c_runs_teardowns_and_a_second_one_kills(either_way):
    either_way.write(
        {
            "test_it.py": """
                import os, time, probe, pytest

                @pytest.fixture
                def slow_to_close():
                    yield
                    probe.note("closing")
                    time.sleep(300)

                def test_it(slow_to_close):
                    probe.note("generation", os.getpid())
                    time.sleep(300)
                """
        }
    )
    runner = either_way.start()
    generation = either_way.noted("generation")
    runner.send_signal(signal.SIGINT)
    either_way.noted("closing")
    assert runner.poll() is None
    runner.send_signal(signal.SIGINT)
    assert runner.wait() == 3
    until(lambda: is_gone(generation))


def test_a_run_ends_as_a_process_does_and_leaves_no_daemon(resident):
    resident.write(
        {
            "test_it.py": """
                import atexit, subprocess, threading, probe

                unclosed = open("unclosed.txt", "w")

                def test_it():
                    assert threading.active_count() == 1
                    atexit.register(probe.note, "exit handler")
                    unclosed.write("kept")
                    daemon = "setsid sleep 300 > /dev/null 2>&1 & echo $!"
                    probe.note("daemon", int(subprocess.check_output(daemon, shell=True)))
                """
        }
    )
    resident.passes()
    assert (resident.notes / "exit handler").exists()
    assert (resident.root / "unclosed.txt").read_text() == "kept"
    assert is_gone(resident.noted("daemon"))


@pytest.mark.parametrize(
    ("body", "args", "code"), [("breakpoint()", (), 0), ("1 / 0", ("--", "--pdb"), 2)]
)
def test_a_debugger_prompt_uses_the_terminal(either_way, body, args, code):
    either_way.write({"test_it.py": f"def test_it():\n  secret = 6 * 7\n  {body}\n  pass"})
    ours, theirs = pty.openpty()
    runner = either_way.start(*args, stdin=theirs, stdout=theirs)
    os.close(theirs)
    with open(ours, encoding="utf-8") as screen:
        read_until(screen, r"\(Pdb\) ")
        os.write(ours, b"p secret + 1000\n")
        read_until(screen, r"(?s)1042.*\(Pdb\) ")
        os.write(ours, b"c\n")
        read_until(screen, "total: 1")
        assert runner.wait() == code


def test_r7_a_debug_run_waits_for_debugpy_without_a_budget(resident):
    resident.configure(per_test_timeout="1ms")
    resident.write({"test_it.py": "def test_it():\n  value = 1\n  assert value"})
    runner = resident.start("--debug", "0")
    port = int(read_until(runner.stdout, r"(?:127\.0\.0\.1:|port )(\d+)\D")[1])
    with socket.create_connection(("127.0.0.1", port), 60) as link, link.makefile("rb") as replies:

        def ask(command, **arguments):
            body = json.dumps(
                {"seq": 1, "type": "request", "command": command, "arguments": arguments}
            )
            link.sendall(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())

        def event(name):
            while True:
                size = int(replies.readline().split()[1])
                message = json.loads(replies.read(size + 2))
                if message.get("event") == name:
                    return message.get("body")

        ask("initialize", adapterID="test")
        ask("attach", justMyCode=True)
        event("initialized")
        source = {"path": str(resident.root / "test_it.py")}
        ask("setBreakpoints", source=source, breakpoints=[{"line": 3}])
        ask("configurationDone")
        ask("continue", threadId=event("stopped")["threadId"])
        assert runner.wait() == 0
    assert "Not preloaded" not in resident.settled(), "the host tried to preload the debugger"


def test_watch_reruns_on_save_with_failures_first(resident, tmp_path):
    test = """
        import app

        def test_a(): open("written by a test.txt", "w").close()
        def test_b(): assert app.VALUE == 2
        """
    resident.write({"app.py": "VALUE = 1", "test_it.py": test, "../editable é/lib.py": ""})
    origin = {"url": (tmp_path / "editable é").as_uri(), "dir_info": {"editable": True}}
    metadata = {"METADATA": "Name: lib", "direct_url.json": json.dumps(origin)}
    resident.write({f"../site-packages/lib-1.dist-info/{k}": v for k, v in metadata.items()})
    runner = resident.start("--watch", "--output", "detailed")
    assert "failed test_b" in read_until(runner.stdout, r"(?s).*Watching")[0]
    resident.write({"app.py": "VALUE = 2"})
    rerun = read_until(runner.stdout, r"(?s).*Watching")[0]
    assert re.findall(r"passed (test_.)", rerun) == ["test_b", "test_a"]
    resident.write({"../editable é/lib.py": "SAVED = True"})
    read_until(runner.stdout, "Watching")
    runner.send_signal(signal.SIGINT)
    assert runner.wait() == 3


def test_a_result_keeps_the_ends_of_huge_output(resident):
    body = "def test_it():\n  print('first' + 'x' * 5_000_000 + 'last')\n  assert False"
    resident.write({"test_it.py": body})
    output = resident.fails()
    assert len(output) < 1_100_000
    assert "first" in output
    assert "xlast" in output
    runner = resident.start("--", "-s", stdout=subprocess.PIPE)
    assert runner.communicate()[0].count("x") > 5_000_000


def test_a_longer_limit_on_the_test_itself_beats_the_budget(resident):
    resident.configure(per_test_timeout="100ms")
    test = "import pytest, time\n@pytest.mark.timeout(30)\ndef test_slow(): time.sleep(0.5)"
    resident.write({"test_it.py": test})
    assert resident.fxhost().returncode == 0
