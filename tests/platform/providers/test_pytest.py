"""Existing pytest suites run unchanged."""

import json
import os
from xml.etree import ElementTree

import pytest

from fxhost_core.errors import EngineError
from tests.platform.providers.bench import Bench, note

SUITE = {
    "pytest.ini": """
        [pytest]
        addopts = --doctest-modules --strict-markers
        python_files = check_*.py
        markers = kind: a kind
        asyncio_mode = strict
        asyncio_default_fixture_loop_scope = function
        filterwarnings = error
    """,
    "conftest.py": """
        import pytest

        collect_ignore = ["check_ignored.py"]

        @pytest.fixture
        def anyio_backend():
            return "asyncio"

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(call):
            report = yield
            if report.failed:
                report.sections.append(("Invocations", "bill failed"))
            return report

        def pytest_collect_file(file_path, parent):
            if file_path.suffix == ".spec":
                return SpecFile.from_parent(parent, path=file_path)

        class SpecFile(pytest.File):
            def collect(self):
                yield Spec.from_parent(self, name="twin")
                yield Spec.from_parent(self, name="twin")

        class Spec(pytest.Item):
            runs = []

            def runtest(self):
                self.runs.append(self)
                if len(self.runs) == 2:
                    raise LookupError("second twin")
    """,
    "rules.spec": "",
    "check_ignored.py": "def test_ignored(): assert False",
    "check_optional.py": "import pytest; pytest.importorskip('missing_module')",
    "prices.py": '''
        def total():
            """
            >>> total()
            4
            """
            return 3
    ''',
    "check_all.py": """
        import logging, unittest
        import pytest

        pytestmark = pytest.mark.kind("module")

        @pytest.mark.asyncio
        async def test_asyncio(): pass

        @pytest.mark.anyio
        async def test_anyio(): pass

        @pytest.mark.xfail(reason="known")
        def test_xfail(): assert False

        @pytest.mark.xfail
        def test_xpass(): pass

        @pytest.mark.xfail(strict=True)
        def test_strict_xpass(): pass

        def test_no_fixture(nope): pass

        def test_detail():
            print("said")
            logging.warning("logged")
            with pytest.raises(AssertionError):
                assert 1 == 2
            assert "a" in "b"

        @pytest.mark.kind("slow", 2)
        class Case(unittest.TestCase):
            def test_subtests(self):
                for number in (1, 2):
                    with self.subTest(number=number):
                        self.assertEqual(number, 1)

            def test_skipped_subtest(self):
                with self.subTest():
                    self.skipTest("part")
    """,
}
OUTCOMES = {
    "check_optional.py": "skipped",
    "check_all.py::test_asyncio": "passed",
    "check_all.py::test_anyio": "passed",
    "check_all.py::test_xfail": "skipped",
    "check_all.py::test_xpass": "passed",
    "check_all.py::test_strict_xpass": "failed",
    "check_all.py::test_no_fixture": "error",
    "check_all.py::test_detail": "failed",
    "check_all.py::Case::test_subtests": "failed",
    "check_all.py::Case::test_skipped_subtest": "passed",
    "prices.py::prices.total": "failed",
    "rules.spec::twin": "passed",
    "rules.spec::twin#2": "failed",
}
PASSING = {"test_a.py": "def test_a(): pass\ndef test_b(): pass"}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("pytest"), "pytest", SUITE).with_plugins()


@pytest.fixture(scope="module")
def ran(suite):
    return suite.run("--junitxml=native.xml", "--durations=1", "--durations-min=0")


@pytest.fixture
def make(tmp_path):
    return lambda files: Bench(tmp_path, "pytest", files)


def test_conftest_files_ini_options_doctests_and_plugins_apply(ran):
    assert (ran.outcomes, ran.failures) == (OUTCOMES, [])


def test_failures_keep_their_report_sections(ran):
    result = ran.results["check_all.py::test_detail"]
    assert result.message == "AssertionError: assert 'a' in 'b'"
    assert (result.expected, result.failed_at.line_start) == (None, 29)
    assert result.stdout.startswith("said\n--- Captured log call ---\nWARNING")
    assert result.stdout.endswith("logged\n--- Invocations ---\nbill failed\n")


def test_each_kind_of_result_says_why(ran):
    assert "(number=2)" in ran.results["check_all.py::Case::test_subtests"].detail
    assert ran.results["check_all.py::test_xfail"].message == "expected failure: known"
    assert ran.results["check_all.py::test_no_fixture"].message == "fixture 'nope' not found"
    example = ran.results["prices.py::prices.total"]
    assert (example.expected, example.actual) == ("4\n", "3\n")


def test_marks_are_traits(ran):
    traits = ran.leaf("check_all.py::Case::test_subtests").traits
    assert traits == (("kind", "slow"), ("kind", "2"), ("kind", "module"))


def test_d4_a_leaf_that_has_no_source_stays(ran):
    assert ran.leaf("rules.spec::twin").location.line_start == 1


def test_only_what_plugins_add_is_shown_of_pytests_terminal(ran):
    assert "slowest 1 durations" in ran.written
    for ours in ("session starts", "FAILURES", "passed", "collected", "%]"):
        assert ours not in ran.written + ran.terminal


def test_pytests_own_report_is_written_and_listing_leaves_it_alone(suite, ran):
    assert suite.list("--junitxml=native.xml").uids == ran.uids
    cases = ElementTree.parse(suite.root / "native.xml").iter("testcase")
    assert "test_asyncio" in [case.get("name") for case in cases]


def test_a_uid_does_not_reach_what_the_configuration_ignores(suite):
    seen = suite.run(uids=("check_ignored.py::test_ignored",))
    assert (seen.results, seen.unmatched) == ({}, ("check_ignored.py::test_ignored",))


def test_preloaded_plugins_are_rewritten_and_raise_no_warning(make, tmp_path):
    plugin = "import pytest\n@pytest.fixture\ndef {}():\n    value = 1\n    assert value == 2"
    bench = make(
        {
            "../site/plug-1.dist-info/METADATA": "Name: plug\nVersion: 1",
            "../site/plug-1.dist-info/RECORD": "plug/__init__.py,,",
            "../site/plug-1.dist-info/entry_points.txt": "[pytest11]\nplug = plug",
            "../site/plug/__init__.py": plugin.format("installed"),
            "../site/lone.py": plugin.format("named"),
            "conftest.py": "pytest_plugins = 'lone'",
            "test_a.py": "def test_a(installed): pass\ndef test_b(named): pass",
        }
    ).with_plugins()
    bench.env["PYTHONPATH"] = os.fspath(tmp_path / "site")
    seen = bench.run("-Werror", "-pno:asyncio", "-pno:cacheprovider", preload=["plug", "lone"])
    assert [r.message for r in seen.results.values()] == ["AssertionError: assert 1 == 2"] * 2
    assert not (bench.root / ".pytest_cache").exists()


def test_a_missed_coverage_threshold_fails_the_run_and_listing_keeps_the_data(make):
    bench = make({"test_a.py": "def test_a(): pass\ndef unused():\n    pass"}).with_plugins()
    args = ("--cov=.", "--cov-fail-under=100")
    seen = bench.run(*args)
    assert seen.outcomes == {"test_a.py::test_a": "passed"}
    assert "though no test failed" in seen.failures[0]
    assert "Coverage failure" in seen.written
    assert "TOTAL" in seen.written
    data = (bench.root / ".coverage").read_bytes()
    assert bench.list(*args).uids == ["test_a.py::test_a"]
    assert (bench.root / ".coverage").read_bytes() == data


def test_xdist_runs_just_the_selection_in_its_workers(make):
    tests = """
        import os, pytest

        @pytest.mark.xdist_group("db")
        def test_grouped(worker_id): assert worker_id != "master"
        def test_fails(): assert [1] == [2]
        def test_dies(): os._exit(1)
        def test_other(): open("notes", "w").write("ran")
    """
    bench = make({"test_a.py": tests, "test_broken.py": "import missing_module"}).with_plugins()
    seen = bench.run(
        "-n1",
        "--dist=loadgroup",
        "--max-worker-restart=0",
        name="grouped|fails|dies",
        preload=["xdist.plugin"],
    )
    assert seen.outcomes == {
        "test_broken.py": "error",
        "test_a.py::test_grouped": "passed",
        "test_a.py::test_fails": "failed",
        "test_a.py::test_dies": "error",
    }
    assert seen.results["test_a.py::test_fails"].expected == "[2]"
    assert bench.notes() == []


def test_a_plugin_that_retries_gives_one_result(make):
    retry = """
        from _pytest.runner import runtestprotocol

        def pytest_runtest_protocol(item, nextitem):
            for last in (False, True):
                item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
                for report in runtestprotocol(item, log=False, nextitem=nextitem):
                    if report.failed and not last:
                        report.outcome = "rerun"
                    item.ihook.pytest_runtest_logreport(report=report)
                item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
            return True
    """
    tests = "runs = []\ndef test_flaky(): runs.append(1); assert runs[1:]\ndef test_bad(): assert 0"
    seen = make({"conftest.py": retry, "test_a.py": tests}).run()
    assert list(seen.outcomes.values()) == ["passed", "failed"]


@pytest.mark.parametrize(
    ("conftest", "cause"),
    [
        ("def pytest_sessionfinish(session): session.exitstatus = 1", "exit status 1"),
        ("def pytest_sessionfinish(): raise OSError('at the end')", "at the end"),
        ("def pytest_runtest_logfinish(): raise OSError('in a hook')", "in a hook"),
        ("import pytest\ndef pytest_runtest_call(): pytest.exit('enough')", "enough"),
        ("def pytest_runtest_protocol(): return True", "did not say"),
    ],
)
def test_whatever_fails_pytests_run_fails_ours(make, conftest, cause):
    seen = make({"conftest.py": conftest, **PASSING}).run()
    assert not seen.is_green
    assert cause in str([*seen.failures, *seen.results.values()])


def test_exitfirst_stops_the_run_and_hides_no_file_from_the_list(make):
    bench = make(
        {"test_0.py": "import missing_module", "test_1.py": "def test_1(): 1 / 0", **PASSING}
    )
    seen = bench.run("-x")
    assert (len(seen.uids), list(seen.results)) == (4, ["test_0.py", "test_1.py::test_1"])
    assert "stopping after" in seen.stopped


def test_a_broken_file_outside_the_selection_does_not_fail_it(make):
    assert make({"test_0.py": "import missing_module", **PASSING}).run(uids=("test_b",)).is_green


def test_setup_only_passes_nothing(make):
    assert set(make(PASSING).run("--setup-only").outcomes.values()) == {"skipped"}


def test_d3_a_folder_or_a_class_that_cannot_be_collected_is_a_stub(make):
    tests = """
        import pytest
        def test_fine(): pass
        class TestBad:
            @pytest.mark.parametrize("nope", [1])
            def test_a(self): pass
    """
    seen = make({"deep/conftest.py": "1 / 0", "deep/test_b.py": "", "test_a.py": tests}).run()
    assert seen.outcomes == {
        "deep": "error",
        "test_a.py::TestBad": "error",
        "test_a.py::test_fine": "passed",
    }
    assert seen.results["deep"].message == "ZeroDivisionError: division by zero"


@pytest.mark.parametrize(
    "conftest", ["import missing_module", "raise SystemExit('missing_module')"]
)
def test_d5_with_no_tree_pytests_reason_is_the_error(make, conftest):
    error = make({"conftest.py": conftest, **PASSING}).list().error
    assert isinstance(error, EngineError)
    assert "conftest.py" in str(error)
    assert "missing_module" in str(error)
    assert "site-packages" not in str(error)


def test_i1_uids_start_at_the_root_wherever_pytest_puts_its_rootdir(make):
    bench = make({"tests/pytest.ini": "", "tests/test_a.py": "def test_a(): pass"})
    seen = bench.run(paths=("tests",), uids=("test_a.py::test_a",))
    assert seen.outcomes == {"tests/test_a.py::test_a": "passed"}


def test_ids_that_change_on_every_collection_run_and_go_stale(make):
    tests = f"""
        import pytest, uuid
        @pytest.mark.parametrize("key", [uuid.uuid4().hex])
        def test_a(key): {note("ran")}
    """
    bench = make({"test_a.py": tests})
    plain = bench.run()
    assert (plain.is_green, bench.notes()) == (True, ["ran"])
    assert (bench.run(uids=tuple(plain.uids)).unmatched, bench.notes()) == (tuple(plain.uids), [])


def test_plugins_see_the_locations_that_pytest_would_give_them(make):
    conftest = """
        def pytest_runtest_logstart(location):
            with open("notes", "a") as file:
                print(*location, file=file)
    """
    tests = """
        import pytest
        from unittest import mock
        def test_first(): pass
        class TestBase:
            @pytest.mark.parametrize("n", ["a.b"])
            @mock.patch("os.sep", "/")
            def test_wrapped(self, n): pass
        class TestDerived(TestBase): pass
    """
    bench = make({"conftest.py": conftest, "deep/test_a.py": tests})
    bench.pytest()
    native = bench.notes()
    assert bench.run().is_green
    assert bench.notes() == native


@pytest.mark.parametrize(
    ("selection", "heard"),
    [
        ({"uids": ("test_a.py::test_a",)}, ["-test_b", "+test_a", "test_a.py"]),
        ({"listing": True}, ["-test_a", "-test_b"]),
    ],
)
def test_plugins_that_clean_up_after_unused_tests_learn_what_is_left_out(make, selection, heard):
    snapshots = """
        def note(*words):
            with open("notes", "a") as file:
                print(*words, file=file)

        def pytest_deselected(items):
            note(*(f"-{item.name}" for item in items))

        def pytest_collection_finish(session):
            note(*(f"+{item.name}" for item in session.items), *session.config.option.file_or_dir)
    """
    bench = make({"conftest.py": snapshots, "test_a.py": "def test_a(): ...\ndef test_b(): ..."})
    bench.run(**selection)
    assert bench.notes() == heard


def test_a_test_that_a_plugin_drops_at_the_last_moment_is_skipped(make):
    conftest = "def pytest_collection_finish(session): session.items.pop()"
    seen = make({"conftest.py": conftest, **PASSING}).run()
    assert [seen.outcomes[uid] for uid in seen.uids] == ["passed", "skipped"]


def test_a_file_that_skips_itself_does_not_pass_a_run_with_no_test(make):
    bench = make({"test_0.py": "import pytest; pytest.importorskip('missing_module')", **PASSING})
    assert bench.run("-k", "misspelt").uids == []
    assert "no test to run" in bench.run("test_0.py").failures[0]


def test_assertions_compile_to_the_very_bytecode_that_pytest_gives_them(make):
    tests = """
        def test_a(order={"lines": [1, 2]}):
            assert (
                (total := sum(n for n in order["lines"]))
                == 3 > len(order)
            ) and not order.get(*["x"]), f"{total}"
            code = test_a.__code__
            open("notes", "w").write(repr([code.co_code, *code.co_positions()]))
    """
    bench = make({"test_a.py": tests})
    bench.env["PYTHONDONTWRITEBYTECODE"] = "1"
    assert bench.pytest().returncode == 0
    native = bench.notes()
    assert bench.run().is_green
    assert bench.notes() == native


def test_a_uid_can_be_asked_for_beside_a_path_that_lacks_it(make):
    seen = make({"deep/test_b.py": "", **PASSING}).run(
        paths=("deep/test_b.py", "test_a.py"), uids=("test_a.py::test_a",)
    )
    assert seen.outcomes == {"test_a.py::test_a": "passed"}


def test_last_failed_keeps_another_workers_failures_and_an_interrupted_test(make):
    tests = """
        def test_mended(cache):
            cache.set("cache/lastfailed", cache.get("cache/lastfailed", {}) | {"theirs": True})
        def test_fails(): assert False
        def test_hangs(): raise KeyboardInterrupt
    """
    cache = ".pytest_cache/v/cache/lastfailed"
    bench = make({"test_a.py": tests, cache: '{"test_a.py::test_mended": true}'})
    bench.run()
    failed = json.loads((bench.root / cache).read_text())
    assert list(failed) == ["test_a.py::test_fails", "test_a.py::test_hangs", "theirs"]
