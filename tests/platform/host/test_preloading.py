"""A preloaded package acts as one that is imported anew, or it is not used."""

import json
import shutil
import subprocess
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from sysconfig import get_path

import pytest

from tests.platform.host.resident import NOTE_WARMTH, one_test, warmed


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
        "defaulter": "import driver; vars(driver).setdefault('MODE', 'default')",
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
        "import driver; driver.MODE = 'mine'; import defaulter; assert driver.MODE == 'mine'",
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
    resident.install("base", "import functools\nshow = functools.singledispatch(str)\nORDER = [1]")
    effects = {
        "threaded": "import threading, time\n"
        "threading.Thread(target=time.sleep, args=[300], daemon=True).start()",
        "talker": "print('hello')",
        "exporter": "os.environ['EXPORTED'] = '1'",
        "holder": "FILE = open(__file__)",
        "unique": "import uuid; ID = uuid.uuid4()",
        "stopwatch": "from time import monotonic as now; STARTED = now()",
        "dated": "import datetime; BUILT = f'{datetime.datetime.now():%H:%M}'",
        "stamped": "import time; TODAY = time.gmtime().tm_yday",
        "plugin": "import base; base.show.register(int, hex)",
        "pusher": "import base; base.ORDER.insert(0, 0)",
    }
    for name, source in effects.items():
        resident.install(name, source)
    resident.write(one_test("pass", ", ".join(["base", *effects])))
    resident.passes()
    resident.settled()
    reasons = [text for name, text in resident.rows() if name == "Not preloaded"]
    assert {reason.partition(":")[0] for reason in reasons} == set(effects)
    body = "assert (base.show(1), base.ORDER) == ('1', [1]) and base.LOADED_IN != os.getpid()"
    resident.write(one_test(body, "base"))
    resident.passes()


def test_what_aiohttp_does_at_import_keeps_it_warm(resident):
    source = "import time, wsgiref.handlers as wsgi; END = time.strftime('%Y', time.gmtime(1))"
    warmed(resident, source)
    body = "os.environ['A'] = 'é'; import lib; assert lib.wsgi.BaseHandler.os_environ['A'] == 'Ã©'"
    resident.write(one_test(f"{body}; {NOTE_WARMTH}", "json"))
    resident.passes()
    assert resident.noted("warm") == "True"


def test_what_a_package_registers_in_others_is_there_only_once_it_is_imported(resident):
    base = """
        class App:
            def __init__(self): self.routes, self.backend = {"/": {"tags": set()}}, None
        app, HOOKS = App(), []
        """
    plugin = """
        import atexit, base, copyreg, glob, json
        base.app.routes["/"]["tags"].add("plugin")
        base.app.backend = "plugin"
        base.App.extra = base.HOOKS.append("plugin") or "plugin"
        glob.escape = json.JSONEncoder.extra = lambda *_: "plugin"
        copyreg.pickle(base.App, lambda: "plugin")
        atexit.register(lambda name: open(name, "w").close(), "../notes/exited")
        """
    test = """
        import base, copyreg, glob, json, os, probe

        def traces():
            found = [*base.app.routes["/"]["tags"], base.app.backend, *base.HOOKS]
            found += [getattr(base.App, "extra", None), copyreg.dispatch_table.get(base.App, str)()]
            found += [glob.escape("a"), getattr(json.JSONEncoder, "extra", str)()]
            return found.count("plugin")

        def test_without():
            assert traces() == 0

        def test_with():
            import plugin
            assert traces() == 7
            probe.note("warm", plugin.LOADED_IN != os.getpid())
        """
    resident.install("base", base)
    resident.install("plugin", plugin)
    resident.write({"test_it.py": test})
    resident.passes()
    resident.passes()
    assert resident.noted("warm") == "True", resident.rows()
    (resident.notes / "exited").unlink()
    resident.passes("--filter", "without")
    assert not (resident.notes / "exited").exists()


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_variable_that_an_extension_reads_reaches_it_and_no_other_makes_it_cold(resident):
    source = """
        #include <Python.h>
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native"};
        PyMODINIT_FUNC PyInit_native(void) {
            PyObject *module = PyModule_Create(&definition);
            PyModule_AddIntConstant(module, "IS_SET", getenv("NATIVE_MODE") != NULL);
            return module;
        }
        """
    target = resident.packages / f"native{EXTENSION_SUFFIXES[0]}"
    compiler = ["cc", "-shared", "-fPIC", f"-I{get_path('include')}", "-xc", "-", "-o", target]
    subprocess.run(compiler, input=source, text=True, check=True)
    warmed(resident, "from native import IS_SET", "probe.note('set', lib.IS_SET)")
    for name, expected in ("OTHER_MODE", ("0", "True")), ("NATIVE_MODE", ("1", "False")):
        resident.write({"conftest.py": f"import os; os.environ['{name}'] = 'on'"})
        resident.passes()
        assert (resident.noted("set"), resident.noted("warm")) == expected


def test_all_that_imports_an_unfit_package_is_found_in_one_pass(resident):
    resident.install("witness", "print(file=open(os.environ['NOTES'] + '/loads', 'a'))")
    resident.install("link0", "print('unfit')")
    for number in range(1, 6):
        resident.install(f"link{number}", f"import link{number - 1}")
    resident.write(one_test("pass", "witness, link5"))
    resident.passes()
    assert resident.settled()["Not preloaded"] == "link5: it imports link4"
    assert len(resident.noted("loads")) == 3  # The run, the pass that found them, and the last.


def test_a_run_takes_what_is_loaded_and_never_waits_for_more(resident):
    resident.configure(launch_timeout="10m")
    warmed(resident)
    resident.install("slow", "import sys, time\nif 'test_it' not in sys.modules: time.sleep(600)")
    resident.passes()
    resident.write(one_test(NOTE_WARMTH, "lib, slow"))
    resident.passes()
    for warm in ("True", "False"):  # The standby, and then a new interpreter.
        resident.passes(hasty=True)
        assert (resident.noted("warm"), resident.host()["State"]) == (warm, "warming")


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
    resident.write(one_test("assert partner.SAW_LATE", "partner"))
    resident.passes()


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
