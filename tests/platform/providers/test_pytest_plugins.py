"""pytest's plugins see the session that they would see under pytest's own command."""

import json
import os

import pytest

from tests.platform.providers.bench import Bench
from tests.platform.providers.test_pytest import PASSING


@pytest.fixture
def make(tmp_path):
    return lambda files: Bench(tmp_path, "pytest", files)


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
