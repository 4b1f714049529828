"""Finding, launching, reusing and losing a test host."""

import os
import signal
import stat
import sys
import venv
from pathlib import Path

import pytest

from tests.platform.host.resident import is_gone, until

PASSING = {"test_it.py": "def test_it(): pass"}
WAITING = {
    "test_it.py": """
        import os, subprocess, sys, probe

        def test_waits():
            sleep = [sys.executable, "-c", "import time; time.sleep(300)"]
            probe.note("helper", subprocess.Popen(sleep).pid)
            probe.note("generation", os.getpid())
            probe.wait_for("go")

        def test_quick(): pass
        """
}


def fake_python(project, script):
    file = project.root / "python"
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)
    project.configure(python="./python")


def test_r1_d1_only_a_run_launches_a_host_and_the_next_one_reuses_it(resident):
    resident.write(PASSING)
    resident.passes("--list-tests")
    assert "not running" in resident.passes("--info")
    resident.passes()
    first = resident.host()
    resident.passes("--list-tests")
    resident.passes()
    assert (resident.host()["Process"], resident.host()["Runs"]) == (first["Process"], "2")

    folder = Path(first["Endpoint"].removeprefix("unix:")).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700

    resident.passes("--force-launch")
    assert resident.host()["Process"] != first["Process"]
    assert "a new host was asked for" in resident.passes("--info")
    until(lambda: is_gone(first["Process"]))

    resident.settled()
    family = resident.family()
    assert "Stopped" in resident.passes("--stop-host")
    assert is_gone(family[0])
    until(lambda: all(map(is_gone, family)))
    assert list(folder.iterdir()) == []
    assert "No test host" in resident.passes("--stop-host")


def test_nothing_outlives_the_command_in_ci(resident):
    resident.env["CI"] = "true"
    resident.write(
        {
            "test_it.py": """
                import psutil, probe

                def test_it():
                    host = psutil.Process().parent().parent()
                    assert "fxhost_runner.testhost" in host.cmdline()
                    probe.note("host", host.pid)
                """
        }
    )
    resident.passes()
    assert is_gone(resident.noted("host"))


def test_an_idle_host_leaves(resident):
    resident.write(WAITING)
    resident.configure(idle_timeout="200ms")
    runner = resident.start()
    resident.noted("generation")
    family = resident.family()
    resident.allow("go")
    assert runner.wait() == 0
    until(lambda: all(map(is_gone, family)))


def test_r2_r3_a_host_that_does_not_answer_in_time_is_killed(resident):
    fake_python(resident, 'echo $$ > "$NOTES/host"; exec sleep 300')
    resident.configure(launch_timeout="1s")
    assert "launch_timeout" in resident.fails(code=10)
    assert is_gone(resident.noted("host"))


def test_r3_canceling_the_launch_kills_the_host(resident):
    fake_python(resident, 'echo $$ > "$NOTES/x"; mv "$NOTES/x" "$NOTES/host"; exec sleep 300')
    runner = resident.start()
    host = resident.noted("host")
    runner.send_signal(signal.SIGINT)
    assert runner.wait() == 3
    assert is_gone(host)


def test_r3_r4_a_cancel_stops_only_a_host_that_the_run_launched(resident):
    def cancel_a_run():
        runner = resident.start()
        resident.noted("generation")
        (resident.notes / "generation").unlink()
        host = resident.host()["Process"]
        runner.send_signal(signal.SIGINT)
        assert runner.wait() == 3
        return host

    resident.write(WAITING)
    assert is_gone(cancel_a_run())
    resident.passes("--filter", "quick")
    reused = cancel_a_run()
    resident.passes("--filter", "quick")
    assert resident.host()["Process"] == reused


def test_r4_a_killed_runner_takes_its_tests_along_and_the_next_run_is_unharmed(either_way):
    either_way.write(WAITING)
    runner = either_way.start()
    started = either_way.noted("generation"), either_way.noted("helper")
    runner.kill()
    until(lambda: all(map(is_gone, started)))
    assert "succeeded: 1" in either_way.passes("--filter", "quick")


def test_a_killed_host_fails_the_run_leaves_no_orphan_and_is_replaced(either_way):
    either_way.write(WAITING)
    runner = either_way.start()
    either_way.noted("generation")
    family = either_way.family()
    family[0].kill()
    output = runner.communicate()[0]
    assert runner.returncode == 7
    assert "was lost" in output
    until(lambda: all(map(is_gone, family)))
    either_way.passes("--filter", "quick")
    assert either_way.host()["Last replaced"] == "the previous host had died"


def test_a_run_does_not_wait_for_another_and_survives_its_host_being_replaced(resident):
    resident.write(WAITING)
    slow = resident.start()
    resident.noted("generation")
    resident.passes("--filter", "quick")
    old = resident.host()
    assert (old["State"], old["Runs"]) == ("busy", "2")
    resident.passes("--filter", "quick", "--force-launch")
    resident.allow("go")
    assert slow.wait() == 0
    until(lambda: is_gone(old["Process"]))


def test_a_run_survives_its_warm_parent_being_replaced(resident):
    resident.write(WAITING)
    resident.passes("--filter", "quick")
    resident.settled()
    slow = resident.start()
    resident.noted("generation")
    resident.install("talker", "print('never preloaded')")
    resident.write({"test_quick.py": "import talker\ndef test_quick(): pass"})
    resident.passes("test_quick.py")
    until(lambda: "Not preloaded" in resident.host())
    resident.allow("go")
    assert slow.wait() == 0


def test_a_killed_warm_parent_costs_only_time(resident):
    resident.write(PASSING)
    resident.passes()
    resident.settled()
    for process in resident.family()[1:]:
        process.kill()
    assert "succeeded: 1" in resident.passes()


def test_another_protocol_is_a_clear_error(resident):
    patch = "import fxhost_transport; fxhost_transport.PROTOCOL = 99"
    other = resident.root / "other"
    resident.write({**PASSING, "other/sitecustomize.py": patch})
    fake_python(resident, f'PYTHONPATH="{other}" exec "{sys.executable}" "$@"')
    assert "same version" in resident.fails(code=12)
    assert "same version" in resident.fails("--list-tests", code=12)
    assert resident.host()["State"] == "not running"


@pytest.mark.parametrize("command", [(), ("--list-tests",)])
def test_an_unusable_interpreter_is_named(resident, command):
    resident.configure(python="env/bin/python")
    assert "no such program" in resident.fails(*command, code=4)
    venv.create(resident.root / "env", symlinks=True)
    assert "with fxhost installed" in resident.fails(*command, code=4)


def test_long_paths_work_through_loopback(resident, tmp_path):
    deep = tmp_path / ("long folder é " * 12).strip()
    (deep / "run").mkdir(parents=True)
    resident.root = resident.root.rename(deep / "project")
    resident.env["XDG_RUNTIME_DIR"] = str(deep / "run")
    resident.write(PASSING)
    resident.passes()
    resident.passes()
    assert resident.host()["Endpoint"].startswith("127.0.0.1:")
    assert resident.host()["Runs"] == "2"


def test_an_endpoint_folder_that_others_can_enter_is_not_used(resident):
    folder = Path(resident.env["XDG_RUNTIME_DIR"], f"fxhost-{os.getuid()}")
    folder.mkdir()
    folder.chmod(0o777)
    resident.write(PASSING)
    resident.passes()
    assert list(folder.iterdir()) == []
