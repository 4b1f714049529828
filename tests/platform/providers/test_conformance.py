"""What every provider must do, whoever wrote it."""

import json
import os

import pytest

from fxhost_core.errors import UsageError
from tests.platform.providers.bench import Bench, note
from tests.platform.providers.dialects import EQUAL, SKIP, Doctest, Pytest, Unittest, Ward

WITH_FIXTURES = [Pytest(), Unittest(), Ward()]
CANCEL = "import signal; signal.raise_signal(signal.SIGINT)"

with_fixtures = pytest.mark.parametrize(
    "dialect", WITH_FIXTURES, ids=lambda d: d.name, scope="module"
)


def pytest_generate_tests(metafunc):
    if not metafunc.definition.get_closest_marker("parametrize"):
        dialects = [*WITH_FIXTURES, Doctest()]
        metafunc.parametrize("dialect", dialects, ids=lambda d: d.name, scope="module")


@pytest.fixture(scope="module")
def make(dialect, doctest_site, tmp_path_factory):
    def make(**modules):
        files = {f"tests/{name}.py": text for name, text in modules.items()}
        bench = Bench(tmp_path_factory.mktemp(dialect.name), dialect.name, files)
        bench.env["PYTHONPATH"] = str(doctest_site)
        return bench

    return make


@pytest.fixture(scope="module")
def shop(dialect, make):
    cart = {
        "test_adds": note("ran"),
        "test_errs": "raise OSError('disk full')",
        "test_fails": f"import os; _ = os.write(1, b'said'), os.write(2, b'moaned'); {EQUAL}",
        "test_skips": SKIP,
    }
    return make(
        test_broken="import missing_module",
        test_cart=dialect.module(cart) + "print('at import')",
        test_exits="raise SystemExit(3)",
        test_till=dialect.module({"test_adds": "pass"}) + note("till"),
    )


@pytest.fixture(scope="module")
def listed(shop):
    shop.notes()
    return shop.list(), shop.notes()


@pytest.fixture(scope="module")
def ran(shop):
    return shop.run()


def test_each_leaf_ends_as_its_engine_says(dialect, ran):
    assert ran.outcomes == {
        dialect.uid("test_broken"): "error",
        dialect.uid("test_exits"): "error",
        dialect.uid("test_cart", "test_adds"): "passed",
        dialect.uid("test_cart", "test_errs"): "error",
        dialect.uid("test_cart", "test_fails"): "failed",
        dialect.uid("test_cart", "test_skips"): "skipped",
        dialect.uid("test_till", "test_adds"): "passed",
    }
    assert (ran.failures, ran.stopped) == ([], None)


def test_a_failure_keeps_the_engines_detail_and_its_output(dialect, ran):
    failure = ran.results[dialect.uid("test_cart", "test_fails")]
    assert (failure.expected, failure.actual) == ("3", "2")
    assert "1 + 1" in failure.detail
    assert (failure.stdout.strip(), failure.stderr.strip()) == ("said", "moaned")
    error = ran.results[dialect.uid("test_cart", "test_errs")]
    assert error.message == "OSError: disk full"
    assert (error.stdout, error.expected) == ("", None)
    assert "fxhost_" not in error.detail + failure.detail


def test_d2_listing_gives_the_tree_that_runs_and_runs_nothing(listed, ran):
    listing, notes = listed
    assert listing.tree == ran.tree
    assert notes == ["till"]


def test_groups_come_before_their_children(dialect, listed):
    tree = listed[0].tree
    known = [None]
    for group in tree.groups:
        assert group.parent_uid in known
        known.append(group.uid)
    assert {leaf.parent_uid for leaf in tree.leaves} <= set(known)
    kinds = {group.uid: group.kind for group in tree.groups}
    assert (kinds["tests"], kinds[dialect.uid("test_cart")]) == ("folder", "file")


def test_d3_a_file_that_does_not_load_is_one_stub_with_its_reason(dialect, listed, ran):
    stubs = {leaf.uid: leaf.not_runnable for leaf in listed[0].tree.leaves if leaf.not_runnable}
    assert stubs.keys() == {dialect.uid("test_broken"), dialect.uid("test_exits")}
    assert "missing_module" in stubs[dialect.uid("test_broken")]
    result = ran.results[dialect.uid("test_broken")]
    assert result.message == "ModuleNotFoundError: No module named 'missing_module'"
    assert "test_broken.py" in result.detail


def test_i2_type_and_location_are_the_sources(dialect, shop, listed):
    leaf = listed[0].leaf(dialect.uid("test_till", "test_adds"))
    assert (leaf.type.namespace, leaf.type.method_name) == ("test_till", "test_adds")
    assert leaf.location.file == str(shop.root / "tests" / "test_till.py")
    lines = (shop.root / "tests/test_till.py").read_text().splitlines()
    assert "test_adds" in lines[leaf.location.line_start - 1]


def test_c4_no_other_provider_or_engine_is_loaded(dialect, ran):
    others = {"pytest", "unittest", "ward"} - {dialect.name}
    assert not ran.modules & {f"fxhost_provider_{name}" for name in others}
    assert not ran.modules & (others - {"unittest"})


def test_one_uid_loads_only_its_own_file(dialect, shop):
    shop.notes()
    uid = dialect.uid("test_cart", "test_adds")
    seen = shop.run(uids=(uid,))
    assert (seen.outcomes, seen.is_green, shop.notes()) == ({uid: "passed"}, True, ["ran"])


def test_f2_f3_groups_expand_and_an_unknown_uid_cancels_nothing(dialect, shop):
    seen = shop.run(uids=("no such test", dialect.uid("test_till")))
    assert seen.outcomes == {dialect.uid("test_till", "test_adds"): "passed"}
    assert (seen.unmatched, seen.failures) == (("no such test",), [])


def test_f7_a_uid_in_a_broken_file_brings_its_stub(dialect, shop):
    uid = dialect.uid("test_broken", "test_gone")
    seen = shop.run(uids=(uid,))
    assert (seen.outcomes, seen.unmatched) == ({dialect.uid("test_broken"): "error"}, (uid,))


def test_f7_a_stub_that_now_loads_runs_its_cases(dialect, make):
    bench = make(test_a="import missing_module")
    (stub,) = bench.list().uids
    bench.write({"tests/test_a.py": dialect.module({"test_one": "pass", "test_two": EQUAL})})
    assert list(bench.run(uids=(stub,)).outcomes.values()) == ["passed", "failed"]


def test_overlapping_paths_run_each_test_once_under_the_same_uid(shop, ran):
    seen = shop.run(paths=("tests/test_till.py", "tests"))
    assert seen.outcomes == ran.outcomes


def test_a_missing_path_is_a_usage_error(shop):
    error = shop.run(paths=("tests/nope.py",)).error
    assert isinstance(error, UsageError)
    assert "nope.py" in str(error)


def test_a_warm_run_in_another_order_equals_a_cold_one(shop, ran):
    seen = shop.run(preload=[], reverse=True)
    assert (seen.tree, seen.outcomes, seen.written) == (ran.tree, ran.outcomes, ran.written)
    runnable = [leaf.uid for leaf in ran.tree.leaves if not leaf.not_runnable]
    assert [uid for uid in seen.results if uid in runnable] == runnable[::-1]


def test_r8_capture_leaves_the_hosts_logging_alone(dialect, make):
    log = "import logging; logging.getLogger('app').warning('heard')"
    bench = make(test_a=dialect.module({"test_logs": log}))
    bench.env["PYTHONPATH"] += f"{os.pathsep}{bench.root.parent}"
    (bench.root.parent / "resident.py").write_text(
        "import atexit, logging\n"
        f"logging.basicConfig(filename={str(bench.root / 'notes')!r}, format='%(message)s')\n"
        "atexit.register(lambda: logging.warning(len(logging.root.handlers)))\n"
    )
    assert bench.run(preload=["resident"]).is_green
    assert bench.notes() == ["heard", "1"]


def test_from_the_command_line_a_broken_import_fails_a_filtered_run(shop):
    done = shop.fxhost("--filter", "adds")
    assert done.returncode == 2
    assert "missing_module" in done.stdout
    assert "succeeded: 2" in done.stdout


def test_from_the_command_line_a_print_at_import_stays_out_of_the_json(shop, listed):
    document = json.loads(shop.fxhost("--list-tests", "json").stdout)
    assert sorted(test["uid"] for test in document["tests"]) == sorted(listed[0].uids)


def test_from_the_command_line_a_crash_has_its_culprit_and_the_rest_run(dialect, make):
    tests = {"test_a": "pass", "test_b": "import os; os._exit(0)", "test_c": note("after")}
    bench = make(test_crash=dialect.module(tests))
    done = bench.fxhost()
    assert done.returncode != 0
    assert dialect.uid("test_crash", "test_b") in done.stdout
    assert "succeeded: 2" in done.stdout
    assert bench.notes() == ["after"]


@with_fixtures
def test_f3_a_failed_teardown_lands_on_the_leaf_it_follows(dialect, make):
    tests = {"test_first": "pass", "test_last": "pass"}
    seen = make(
        test_a=dialect.module(tests, teardown="raise OSError('per test')"),
        test_b=dialect.module(tests, module_teardown="raise OSError('per module')"),
        test_c=dialect.module(tests),
    ).run()
    assert {uid: result.message for uid, result in seen.results.items() if result.message} == {
        dialect.uid("test_a", "test_first"): "OSError: per test",
        dialect.uid("test_a", "test_last"): "OSError: per test",
        dialect.uid("test_b", "test_last"): "OSError: per module",
    }
    assert sorted(seen.outcomes.values()) == ["error"] * 3 + ["passed"] * 3


@with_fixtures
def test_a_cancel_runs_the_teardowns_and_starts_nothing_more(dialect, make):
    tests = {"test_a": CANCEL, "test_b": note("started")}
    bench = make(test_x=dialect.module(tests, note("test"), note("module")))
    seen = bench.run()
    assert (seen.outcomes, seen.failures) == ({dialect.uid("test_x", "test_a"): "canceled"}, [])
    assert bench.notes() == ["test", "module"]


@with_fixtures
def test_a_cancel_during_collection_ends_quietly(dialect, make):
    seen = make(test_a=CANCEL, test_b=dialect.module({"test_b": "pass"})).run()
    assert (seen.results, seen.failures, seen.error) == ({}, [], None)


@with_fixtures
def test_a_teardown_that_fails_after_a_stop_fails_the_run(dialect, make):
    tests = {"test_a": "pass", "test_b": "pass"}
    seen = make(test_x=dialect.module(tests, module_teardown="1 / 0")).run(stop_after=1)
    assert seen.outcomes == {dialect.uid("test_x", "test_a"): "passed"}
    assert "ZeroDivisionError" in "".join(seen.failures)


@with_fixtures
def test_a_tests_own_keyboard_interrupt_is_no_cancel(dialect, make):
    seen = make(test_x=dialect.module({"test_a": "raise KeyboardInterrupt"})).run()
    assert seen.outcomes == {dialect.uid("test_x", "test_a"): "error"}


@with_fixtures
def test_breakpoint_and_pdb_prompt_on_the_terminal_and_capture_resumes(dialect, make):
    tests = {
        "test_a": "answer = 6 * 7; breakpoint()\n"
        + " " * (8 if dialect.name == "unittest" else 4)
        + "pass",
        "test_b": "print('captured'); other = 7 * 8; raise OSError",
    }
    bench = make(test_x=dialect.module(tests))
    seen = bench.run("--pdb", interactive=True, typed="p answer\nc\np other\nc\n")
    assert list(seen.outcomes.values()) == ["passed", "error"]
    assert "(Pdb) 42" in seen.terminal
    assert "(Pdb) 56" in seen.terminal
    assert "captured" in seen.results[dialect.uid("test_x", "test_b")].stdout


@with_fixtures
def test_breakpoint_with_no_terminal_is_never_green(dialect, make):
    assert not make(test_x=dialect.module({"test_a": "breakpoint(); 1 / 0"})).run("--pdb").is_green


@with_fixtures
def test_an_unknown_engine_argument_is_a_usage_error(shop):
    error = shop.run("--no-such-option").error
    assert isinstance(error, UsageError)
    assert "--no-such-option" in str(error)


def test_i1_a_root_behind_a_link_gives_the_same_uids(dialect, make):
    bench = make(test_a=dialect.module({"test_a": "pass"}))
    link = bench.root.with_name("link")
    link.symlink_to(bench.root, target_is_directory=True)
    bench.root = link
    assert bench.list().uids == [dialect.uid("test_a", "test_a")]
