"""Options after `--` that run no test, or fewer tests than were asked for."""

import pytest

from tests.platform.providers.bench import Bench, note
from tests.platform.providers.dialects import Pytest, Unittest, Ward

DIALECTS = {dialect.name: dialect for dialect in (Pytest(), Unittest(), Ward())}
TESTS = {"test_kept": note("kept"), "test_other": note("other")}


def make(folder, engine):
    return Bench(folder, engine, {"tests/test_a.py": DIALECTS[engine].module(TESTS)})


@pytest.mark.parametrize(
    ("engine", "option", "said"),
    [
        ("pytest", "--help", "positional arguments:"),
        ("pytest", "--version", f"pytest {pytest.__version__}"),
        ("pytest", "--markers", "@pytest.mark.parametrize"),
        ("pytest", "--fixtures", "per_module"),
        ("pytest", "--collect-only", "<Function test_kept>"),
        ("unittest", "-h", "--failfast"),
        ("ward", "--help", "--fail-limit"),
        ("ward", "--version", "version 0.68"),
        ("ward", "fixtures", "per_module"),
    ],
)
def test_ask_the_engine_a_question(tmp_path, engine, option, said):
    bench = make(tmp_path, engine)
    done = bench.fxhost("--report-junit", "--workers", "2", "--", option)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count(said) == 1
    assert "Test run summary" not in done.stdout
    assert (bench.notes(), list(bench.root.glob("TestResults/*"))) == ([], [])


@pytest.mark.parametrize(
    ("engine", "file", "text"),
    [
        ("pytest", "testconfig.toml", 'engine_args = ["--help"]'),
        ("pytest", "pytest.ini", "[pytest]\naddopts = --collect-only"),
        ("pytest", "pytest.ini", "[pytest]\naddopts = --fixtures"),
        ("pytest", "conftest.py", "def pytest_cmdline_main(): return 0"),
        ("unittest", "testconfig.toml", 'engine_args = ["--help"]'),
        ("ward", "testconfig.toml", 'engine_args = ["--version"]'),
    ],
)
def test_a_question_that_was_left_in_a_file_never_passes_a_run(tmp_path, engine, file, text):
    bench = make(tmp_path, engine)
    bench.write({file: text})
    typed = "--dry-run" if engine == "ward" else "-q"
    assert bench.fxhost("--testing-framework", engine, "--", typed).returncode in (5, 10)


@pytest.mark.parametrize(
    ("option", "files"),
    [
        ("--collect-only", {"tests/test_broken.py": "import missing_module"}),
        ("--markers", {"conftest.py": "def pytest_configure(): import missing_module"}),
    ],
)
def test_a_question_that_the_engine_cannot_answer_fails(tmp_path, option, files):
    done = Bench(tmp_path, "pytest", files).fxhost("--", option)
    assert done.returncode == 10
    assert "missing_module" in done.stderr
    assert "fxhost_" not in done.stderr


@pytest.mark.parametrize(
    ("engine", "args"),
    [
        ("pytest", ["-k", "kept"]),
        ("pytest", ["--deselect", "tests/test_a.py::test_other"]),
        ("pytest", ["--lf"]),
        ("unittest", ["-k", "kept"]),
        ("ward", ["--search", "kept"]),
    ],
)
def test_a_uid_that_the_engine_deselects_is_told_from_one_that_is_gone(tmp_path, engine, args):
    bench = make(tmp_path, engine)
    bench.write({".pytest_cache/v/cache/lastfailed": '{"tests/test_a.py::test_kept": true}'})
    file, kept, other, gone = (
        DIALECTS[engine].uid("test_a", name) for name in (None, *TESTS, "test_gone")
    )
    seen = bench.run(*args, uids=(file, other, gone))
    assert (seen.uids, seen.deselected, seen.unmatched) == ([kept], (other,), (gone,))
    assert bench.notes() == ["kept"]


def test_a_run_of_nothing_but_deselected_uids_says_so_and_does_not_pass(tmp_path):
    uid = "tests/test_a.py::test_other"
    done = make(tmp_path, "pytest").fxhost("--filter-uid", uid, "--", "-m", "slow")
    assert done.returncode == 8
    assert "deselect it" in done.stdout
    assert "not run: 1" in done.stdout
