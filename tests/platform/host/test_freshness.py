"""A warm run gives what a cold run would."""

import json
import os
from importlib.util import find_spec

import pytest

from tests.platform.host.resident import until


def one_test(body, imports="lib"):
    return {"test_it.py": f"import os, sys, probe, {imports}\ndef test_it():\n    {body}\n"}


NOTE_WARMTH = "probe.note('warm', lib.LOADED_IN != os.getpid())"


def warmed(project, source="", body="pass"):
    """Install `lib`, and run a test that imports it until the host keeps it loaded."""
    project.install("lib", source)
    project.write(one_test(f"{NOTE_WARMTH}; {body}"))
    project.passes()
    assert project.settled()["Preloaded"] != "0 modules", project.rows()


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
    resident.install("lib", "import time\nLOADED_AT = time.time()")
    resident.write(one_test("probe.note('at', lib.LOADED_AT); probe.note('pid', os.getpid())"))
    resident.passes()
    resident.settled()
    _, standby = resident.family()
    resident.allow("now")
    resident.passes()
    assert int(resident.noted("pid")) == standby.pid
    assert float(resident.noted("at")) < (resident.notes / "now").stat().st_mtime + 0.01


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
    runner = resident.start()
    until(lambda: resident.host()["State"] == "busy")
    (resident.notes / "hold").unlink()
    assert runner.wait() == 0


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


def test_a_variable_that_a_conftest_sets_reaches_the_package(resident):
    resident.write({"conftest.py": "import os; os.environ['MODE'] = 'one'"})
    warmed(resident, "MODE = os.getenv('MODE')", "probe.note('mode', lib.MODE)")
    resident.passes()
    assert (resident.noted("mode"), resident.noted("warm")) == ("one", "True")
    resident.write({"conftest.py": "import os; os.environ['MODE'] = 'two'"})
    resident.passes()
    assert resident.noted("mode") == "two"
    assert "reads MODE" in resident.host()["Not preloaded"]


def test_a_mismatch_in_the_middle_of_a_run_starts_it_again_with_each_result_once(either_way):
    warmed(either_way, "MODE = os.getenv('MODE')")
    either_way.write(
        {
            "test_it.py": """
                state = []

                def test_first():
                    state.append(1)

                def test_second(monkeypatch):
                    monkeypatch.setenv("MODE", "late")
                    import lib
                    assert (lib.MODE, state) == ("late", [1])
                """
        }
    )
    assert "succeeded: 2" in either_way.passes()


def test_what_the_project_does_before_an_import_reaches_the_package(resident):
    sources = {
        "shadowed": "",
        "base": "def send(): return 'real'",
        "borrower": "from base import send",
        "driver": "",
        "stubbed": "import driver",
        "noisy": "import warnings; warnings.warn('old', DeprecationWarning)",
    }
    for name, source in sources.items():
        resident.install(name, source)
    resident.write(one_test("pass", ", ".join(sources)))
    resident.passes()
    assert "Not preloaded" not in resident.settled()
    for body in (
        "assert 'base' not in sys.modules",
        "import base; base.send = str; import borrower; assert borrower.send is str",
        "sys.modules['driver'] = os; import stubbed; assert stubbed.driver is os",
        "__import__('warnings').simplefilter('error'); pytest.raises(Warning, __import__, 'noisy')",
        "open('shadowed.py', 'w').write('MINE = 1'); import shadowed; assert shadowed.MINE",
    ):
        resident.write(one_test(body, "pytest"))
        resident.passes()


def test_an_import_hook_acts_on_every_preloaded_module(resident):
    resident.install("lib/inner")
    resident.install("lib/__init__", "from lib import inner")
    resident.write(one_test("pass"))
    resident.passes()
    conftest = """
        from fxhost._intercept import when_imported

        when_imported("lib.inner", lambda module: setattr(module, "GUARDED", True))
        """
    resident.write({"conftest.py": conftest, **one_test(f"{NOTE_WARMTH}; lib.inner.GUARDED")})
    resident.passes()
    assert resident.noted("warm") == "True"


def test_a_package_with_effects_at_import_is_never_preloaded(resident):
    resident.install("base", "REGISTRY = {}")
    resident.install("patcher", "import glob\ndef escape(text): return 'x'\nglob.escape = escape")
    effects = {
        "threaded": "import threading, time\n"
        "threading.Thread(target=time.sleep, args=[300], daemon=True).start()",
        "talker": "print('hello')",
        "exporter": "os.environ['EXPORTED'] = '1'",
        "holder": "FILE = open(__file__)",
        "unique": "import uuid; ID = uuid.uuid4()",
        "plugin": "import base; base.REGISTRY['plugin'] = 1",
    }
    for name, source in effects.items():
        resident.install(name, source)
    resident.write(one_test("pass", ", ".join(["base", "patcher", *effects])))
    resident.passes()
    resident.settled()
    reasons = [text for name, text in resident.rows() if name == "Not preloaded"]
    assert {reason.partition(":")[0] for reason in reasons} == set(effects)
    body = (
        "assert base.LOADED_IN != os.getpid() and not base.REGISTRY and glob.escape('1') == '1'; "
        "import patcher; assert glob.escape('1') == 'x' and patcher.LOADED_IN != os.getpid()"
    )
    resident.write(one_test(body, "base, glob"))
    resident.passes()


def test_all_that_imports_an_unfit_package_is_found_in_one_pass(resident):
    resident.install("witness", "print(file=open(os.environ['NOTES'] + '/loads', 'a'))")
    resident.install("link0", "print('unfit')")
    for number in range(1, 6):
        resident.install(f"link{number}", f"import link{number - 1}")
    resident.write(one_test("pass", "witness, link5"))
    resident.passes()
    assert resident.settled()["Not preloaded"] == "link5: it imports link4"
    assert len(resident.noted("loads")) == 3  # The run, the pass that found them, and the last.


def test_a_run_starts_cold_rather_than_wait_for_slow_preloading(resident):
    resident.configure(launch_timeout="10m")
    resident.install("lib", "import sys, time\nif 'test_it' not in sys.modules: time.sleep(600)")
    resident.write(one_test("pass"))
    resident.passes()
    resident.passes(hasty=True)
    assert resident.host()["State"] == "warming"


def test_an_import_cycle_is_entered_where_the_project_enters_it(resident):
    resident.install("lib", "EARLY = 1\nimport partner\nLATE = 1")
    resident.install("partner", "import lib\nSAW_LATE = hasattr(lib, 'LATE')")
    body = f"{NOTE_WARMTH}; assert not lib.partner.SAW_LATE; assert asyncio.run(task())"
    files = one_test(body, "lib, asyncio")
    files["test_it.py"] += "\nasync def task(): return asyncio.current_task()"
    resident.write(files)
    resident.passes()
    resident.passes()
    assert resident.noted("warm") == "True"


def test_random_generators_do_not_repeat(resident):
    numpy = find_spec("numpy")
    source = "import random\nGENERATORS = [random, random.Random()]\n"
    source += "import numpy.random\nGENERATORS.append(numpy.random)" if numpy else ""
    warmed(resident, source, "probe.note('drawn', [float(g.random()) for g in lib.GENERATORS])")
    drawn = []
    for _ in range(2):
        resident.passes()
        assert resident.noted("warm") == "True"
        drawn += json.loads(resident.noted("drawn"))
    assert len(set(drawn)) == len(drawn)


def test_a_random_hash_seed_is_new_for_each_run(resident):
    resident.env["PYTHONHASHSEED"] = "random"
    warmed(resident, body="probe.note('hash', hash('text'))")
    hashes = {resident.passes() and resident.noted("hash") for _ in range(2)}
    assert len(hashes) == 2


def test_coverage_matches_a_cold_run(resident):
    def figures(*sources):
        resident.passes("--", "-p", "pytest_cov.plugin", "--cov-report=json", *sources)
        files = json.loads((resident.root / "coverage.json").read_text())["files"]
        return {name: file["executed_lines"] for name, file in files.items()}

    for name in [name for name in resident.env if name.startswith("COVERAGE_")]:
        del resident.env[name]
    resident.install("lib", "def used(): return 1")
    resident.write({"app.py": "import lib\ndef f():\n  return lib.used()\ndef g():\n  return 2"})
    resident.write(one_test(f"{NOTE_WARMTH}; app.f()", "app, lib"))
    cold = figures("--cov=app", "--cov=lib")
    resident.settled()
    assert figures("--cov=app") == {"app.py": cold["app.py"]}
    assert resident.noted("warm") == "True"
    assert figures("--cov=app", "--cov=lib") == cold
