"""Existing pytest suites run unchanged."""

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
