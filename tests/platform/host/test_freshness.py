"""A warm run sees every change to files, packages and the environment."""

import os

import pytest

from tests.platform.host.resident import NOTE_WARMTH, one_test, warmed


def overwrite_in_the_same_instant(file, old, new):
    before = file.stat()
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size


@pytest.mark.parametrize(
    ("framework", "source"),
    [
        ("pytest", "def test_it():\n    {}"),
        ("unittest", "import unittest\nclass T(unittest.TestCase):\n  def test_it(self):\n    {}"),
        ("ward", "from ward import test\n@test('it')\ndef _():\n    {}"),
    ],
)
def test_r5_every_engine_gets_warm_packages_and_fresh_project_code(resident, framework, source):
    resident.configure(framework)
    resident.install("lib", "runs = []")
    body = f"{NOTE_WARMTH}; lib.runs.append(1); assert lib.runs == [1] and app.VALUE == 1"
    test = "import os, probe, lib, app\n" + source.format(body)
    resident.write({"app.py": "VALUE = 1", "test_it.py": test})
    resident.passes()
    resident.passes()
    assert resident.noted("warm") == "True"
    overwrite_in_the_same_instant(resident.root / "app.py", "1", "2")
    assert "test_it.py" in resident.fails()
    overwrite_in_the_same_instant(resident.root / "test_it.py", "VALUE == 1", "VALUE == 2")
    resident.passes()
    assert resident.host()["Runs"] == "4"


def test_without_fork_a_standby_has_imported_packages_before_the_run(resident):
    resident.configure(fork=False)
    warmed(resident, "os.system('touch ../notes/loaded')")
    _, standby = resident.family()
    (resident.notes / "loaded").unlink()
    body = "probe.note('pid', os.getpid()); assert not os.path.exists('../notes/loaded')"
    resident.write(one_test(body))
    resident.passes()
    assert int(resident.noted("pid")) == standby.pid


def test_r5_files_and_configuration_are_read_anew(resident):
    warmed(resident)
    resident.write({"test_new.py": "def test_new(value): assert value == 1"})
    conftest = "import pytest\n@pytest.fixture\ndef value(): return 1"
    resident.write({"conftest.py": conftest, "deep/data.txt": ""})
    assert "total: 2" in resident.passes(cwd="deep")
    overwrite_in_the_same_instant(resident.root / "conftest.py", "1", "2")
    (resident.root / "test_new.py").rename(resident.root / "test_moved.py")
    assert "test_moved.py" in resident.fails()
    resident.write({"pytest.ini": "[pytest]\naddopts = -k test_it"})
    assert "total: 1" in resident.passes()
    resident.write({"testconfig.toml": 'engine_args = ["-k", "test_new"]'})
    resident.fails()
    (resident.root / "test_moved.py").unlink()
    resident.fails(code=8)
    assert resident.host()["Runs"] == "6"


def test_an_editable_install_is_project_code(resident, tmp_path):
    (tmp_path / "editable").mkdir()
    source = tmp_path / "editable" / "mine.py"
    source.write_text("VALUE = 1")
    resident.env["PYTHONPATH"] += f"{os.pathsep}{source.parent}"
    resident.install("lib", "import mine")
    resident.write(one_test("assert lib.mine.VALUE == 1"))
    resident.passes()
    assert "mine, which is the project's" in resident.settled()["Not preloaded"]
    overwrite_in_the_same_instant(source, "1", "2")
    resident.fails()
    assert resident.host()["Runs"] == "2"


def test_r6_the_host_is_replaced_when_an_installed_package_changes(resident):
    source = "VALUE = 1\ntry:\n  import extra\nexcept ImportError:\n  extra = None"
    warmed(resident, source, "assert lib.VALUE == 1 and not lib.extra")
    overwrite_in_the_same_instant(resident.packages / "lib.py", "VALUE = 1", "VALUE = 2")
    resident.fails()
    assert "lib.py changed" in resident.settled()["Last replaced"]

    resident.write(one_test("assert lib.extra"))
    resident.install("extra")
    resident.passes()
    assert "site-packages changed" in resident.host()["Last replaced"]


def test_r6_a_package_that_changes_while_the_host_preloads_is_not_stale(resident):
    resident.install("lib", "VALUE = 1")
    pause = "import time\nwhile os.path.exists('../notes/hold'): time.sleep(0.01)"
    resident.install("slow", f"open('../notes/preloading', 'w').close()\n{pause}")
    cleanup = "os.unlink('../notes/preloading'); probe.note('hold')"
    resident.write(one_test(cleanup, "lib, slow"))
    resident.passes()
    resident.noted("preloading")
    overwrite_in_the_same_instant(resident.packages / "lib.py", "VALUE = 1", "VALUE = 2")
    resident.write(one_test("assert lib.VALUE == 2"))
    (resident.notes / "hold").unlink()
    resident.passes()


def test_a_file_that_a_package_looked_for_or_read_at_import_counts(resident):
    source = "MODE = open('mode.txt').read() if os.path.exists('mode.txt') else 'none'"
    warmed(resident, source, "probe.note('mode', lib.MODE)")
    for mode in ("one", "two"):
        resident.write({"mode.txt": mode})
        resident.passes()
        assert resident.noted("mode") == mode
        resident.settled()


def test_a_changed_variable_reaches_a_package_that_read_it_at_import(resident):
    resident.env.update(SHLVL="1", COLUMNS="80")
    source = "SEEN = os.getenv('MODE'), dict(os.environ).get('COLUMNS')"
    warmed(resident, source, "probe.note('seen', (*lib.SEEN, os.getenv('SHLVL')))")
    resident.env["SHLVL"] = "9"
    resident.passes()
    assert resident.noted("warm") == "True"
    resident.env["MODE"] = "new"
    resident.passes()
    assert resident.settled()["Last replaced"] == "the environment variable MODE changed"
    resident.env["COLUMNS"] = "77"
    resident.passes()
    assert resident.noted("seen") == "('new', '77', '9')"
