"""Existing ward suites run unchanged."""

import os

import pytest

from fxhost_core.errors import EngineError
from tests.platform.providers.bench import Bench

SUITE = {
    "pyproject.toml": """
        [tool.ward]
        path = ["tests"]
        exclude = ["tests/old"]
        hook_module = ["hooks"]
    """,
    "hooks.py": """
        from ward.hooks import hook

        @hook
        def preprocess_tests(collected_tests):
            collected_tests[:] = [t for t in collected_tests if t.description != "dropped"]

        @hook
        def after_session(test_results, status_code):
            return f"{len(test_results)} results, {status_code.name}"
    """,
    "shared.py": """
        from ward import fixture

        def note(word):
            with open("notes", "a") as file:
                print(word, file=file)

        @fixture(scope="global")
        def database():
            note("database")
            yield 5
            note("/database")
    """,
    "test_outside.py": "1 / 0",
    "tests/old/test_old.py": "1 / 0",
    "tests/test_all.py": """
        from ward import each, fixture, raises, test, using, xfail
        from shared import database

        @fixture
        def broken(): raise OSError("no disk")

        @test("uses a fixture", tags=["db"])
        @using(value=database)
        async def _(value): assert value == 5

        @test("{a} is even", tags=["db"])
        def _(a=each(2, database)): assert a % 2 == 0, "odd"

        @test("uneven")
        def _(a=each(1), b=each(1, 2)): pass

        @test("broken fixture")
        def _(a=broken): pass

        @xfail("known")
        @test("expected")
        def _(): assert False

        @xfail
        @test("unexpected")
        def _(): pass

        @test("raises nothing")
        def _():
            with raises(OSError): pass

        @test("dropped")
        def _(): assert False

        def define(number):
            @test("closure")
            def _(): assert number == 1

        define(1)
    """,
    "tests/test_importer.py": "import test_all",
}
OUTCOMES = {
    "uses a fixture": "passed",
    "{a} is even[0]": "passed",
    "{a} is even[1]": "failed",
    "uneven": "error",
    "broken fixture": "error",
    "expected": "skipped",
    "unexpected": "failed",
    "raises nothing": "failed",
    "closure": "error",
}


def by_name(mapping):
    return {uid.removeprefix("tests/test_all.py::"): value for uid, value in mapping.items()}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("ward"), "ward", SUITE)


@pytest.fixture(scope="module")
def ran(suite):
    suite.notes()
    return suite.run(), suite.notes()


def test_configuration_hooks_fixtures_and_markers_apply(ran):
    seen, notes = ran
    assert by_name(seen.outcomes) == OUTCOMES
    assert (notes, seen.written) == (["database", "/database"], "8 results, FAILED\n")


def test_each_kind_of_failure_says_why(ran):
    results = by_name(ran[0].results)
    odd = results["{a} is even[1]"]
    assert (odd.message, odd.expected, odd.actual) == ("odd\n1 does not equal 0", "0", "1")
    assert odd.detail.startswith("5 is even\n")
    assert results["broken fixture"].message == "OSError: no disk"
    assert "could not rewrite" in results["closure"].detail


def test_d3_cases_that_cannot_be_expanded_leave_the_function_as_a_stub(ran):
    assert "equal length" in ran[0].leaf("tests/test_all.py::uneven").not_runnable


def test_cases_keep_their_tags(suite):
    seen = suite.run("--tags=db", "--order=random", "--dry-run")
    assert {leaf.traits for leaf in seen.tree.leaves} == {(("db", ""),)}
    assert list(seen.outcomes.values()) == ["skipped"] * 3


def test_the_fail_limit_stops_on_purpose_and_tears_down(suite):
    suite.notes()
    seen = suite.run("--fail-limit=1")
    assert (len(seen.results), suite.notes()) == (3, ["database", "/database"])
    assert "--fail-limit" in seen.stopped


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"pyproject.toml": "[tool.ward]\nnope = 1"}, "Invalid key 'nope'"),
        ({"pyproject.toml": "[tool.ward]\nhook_module = ['nope']"}, "No module named 'nope'"),
    ],
)
def test_d5_with_no_tree_wards_reason_is_the_error(tmp_path, files, cause):
    error = Bench(tmp_path, "ward", files).list().error
    assert isinstance(error, EngineError)
    assert cause in str(error)


def test_a_hook_that_sees_the_whole_session_keeps_it_in_one_process(ran):
    assert "hooks may check the whole suite" in ran[0].indivisible


def test_cached_assertions_keep_their_detail_and_follow_an_edit(tmp_path):
    source = "from ward import test\n@test('t')\ndef _(): assert 1 == {}"
    bench = Bench(tmp_path, "ward", {"test_a.py": source.format(2)})
    bench.env.pop("PYTHONDONTWRITEBYTECODE", None)
    for _ in range(2):
        assert bench.run().results["test_a.py::t"].expected == "2"
    assert list(bench.root.glob("__pycache__/*-ward.pyc"))
    saved = (bench.root / "test_a.py").stat()
    bench.write({"test_a.py": source.format(3)})  # Python takes it for the same file.
    os.utime(bench.root / "test_a.py", ns=(saved.st_atime_ns, saved.st_mtime_ns))
    assert "1 does not equal 3" in bench.fxhost().stdout
