"""Existing unittest suites run unchanged."""

from xml.etree import ElementTree

import pytest

from fxhost_core.errors import EngineError
from tests.platform.providers.bench import Bench

SUITE = {
    "notes.py": """
        def note(word):
            with open("notes", "a") as file:
                print(word, file=file)
    """,
    "tests/__init__.py": "",
    "tests/test_fixtures.py": """
        import unittest
        from notes import note

        def setUpModule():
            note("module")
            unittest.addModuleCleanup(note, "module-cleanup")

        def tearDownModule(): note("/module")

        class Noted(unittest.IsolatedAsyncioTestCase):
            @classmethod
            def setUpClass(cls):
                note(cls.__name__)
                cls.addClassCleanup(note, "class-cleanup")

            @classmethod
            def tearDownClass(cls): note("/" + cls.__name__)

        class A(Noted):
            async def test_1(self): note("1")
            async def test_2(self): note("2")

        class Broken(Noted):
            @classmethod
            def setUpClass(cls): raise OSError("no database")
            def test_1(self): pass
            def test_2(self): pass

        class C(A):
            @classmethod
            def tearDownClass(cls): raise OSError("still open")

        class Skipped(Broken):
            @classmethod
            def setUpClass(cls): raise unittest.SkipTest("offline")
    """,
    "tests/test_module_error.py": """
        import unittest
        def setUpModule(): raise OSError("no module")
        class A(unittest.TestCase):
            def test_1(self): pass
        class B(A): pass
    """,
    "tests/test_outcomes.py": """
        import sys, unittest

        class Case(unittest.TestCase):
            def test_subtests(self):
                for number in (1, 2, 1):
                    with self.subTest(number=number):
                        self.assertEqual(number, 1)

            def test_some_subtests_skipped(self):
                with self.subTest(): pass
                with self.subTest(): self.skipTest("part")

            def test_all_subtests_skipped(self):
                with self.subTest(): self.skipTest("part")

            @unittest.expectedFailure
            def test_expected(self): self.fail()

            @unittest.expectedFailure
            def test_unexpected(self): pass

            def test_real_stdout(self):
                sys.stdout.buffer.write("é".encode())
    """,
    "tests/test_skipped.py": "import unittest; raise unittest.SkipTest('not here')",
    "tests/test_suites.py": """
        import unittest
        from notes import note

        class Server(unittest.TestSuite):
            def run(self, result):
                note("server")
                for test in self:
                    test.address = test.id()
                super().run(result)
                note("/server")

        class Flat(unittest.TestSuite):
            def run(self, result):
                for test in self:
                    for case in test if isinstance(test, unittest.TestSuite) else [test]:
                        case(result)

        class Served(unittest.TestCase):
            def id(self): return "served"
            def runTest(self): note(self.address)

        def flat(): assert False

        def load_tests(loader, tests, pattern):
            server = Server([Served()])
            return unittest.TestSuite([server, Flat([unittest.FunctionTestCase(flat)])])
    """,
    "tests/test_unloadable.py": "def load_tests(*_): raise OSError('no cases')",
}
OUTCOMES = {
    "tests.test_fixtures.A.test_1": "passed",
    "tests.test_fixtures.A.test_2": "passed",
    "tests.test_fixtures.Broken.test_1": "error",
    "tests.test_fixtures.Broken.test_2": "error",
    "tests.test_fixtures.C.test_1": "passed",
    "tests.test_fixtures.C.test_2": "error",
    "tests.test_fixtures.Skipped.test_1": "skipped",
    "tests.test_fixtures.Skipped.test_2": "skipped",
    "tests.test_module_error.A.test_1": "error",
    "tests.test_module_error.B.test_1": "error",
    "tests.test_outcomes.Case.test_all_subtests_skipped": "skipped",
    "tests.test_outcomes.Case.test_expected": "skipped",
    "tests.test_outcomes.Case.test_real_stdout": "passed",
    "tests.test_outcomes.Case.test_some_subtests_skipped": "passed",
    "tests.test_outcomes.Case.test_subtests": "failed",
    "tests.test_outcomes.Case.test_unexpected": "failed",
    "tests.test_skipped": "skipped",
    "served": "passed",
    "flat": "failed",
    "tests.test_unloadable": "error",
}
CASE = "import unittest\nclass Case(unittest.TestCase):\n    def test_a(self): pass\n"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("unittest"), "unittest", SUITE)


@pytest.fixture(scope="module")
def ran(suite):
    return suite.run()


@pytest.fixture
def make(tmp_path):
    return lambda files: Bench(tmp_path, "unittest", files)


def test_each_error_lands_on_the_right_leaves(ran):
    assert (ran.outcomes, ran.failures) == (OUTCOMES, [])
    for uid, text in {
        "tests.test_fixtures.Broken.test_2": "In setUpClass (tests.test_fixtures.Broken):",
        "tests.test_fixtures.C.test_2": "still open",
        "tests.test_module_error.B.test_1": "no module",
        "tests.test_outcomes.Case.test_subtests": "In subtest (number=2):",
        "tests.test_unloadable": "no cases",
    }.items():
        assert text in ran.results[uid].detail
    assert ran.results["tests.test_outcomes.Case.test_real_stdout"].stdout == "é"


def test_fixtures_and_suites_run_in_the_order_that_unittest_runs_them(suite):
    suite.notes()
    suite.python("-m", "unittest")
    native = suite.notes()
    suite.run()
    ours = suite.notes()
    assert ours == native
    assert ours[:6] == ["module", "A", "1", "2", "/A", "class-cleanup"]


def test_d4_a_test_that_is_no_method_keeps_its_place(ran):
    assert ran.leaf("flat").parent_uid == "tests.test_suites"
    assert ran.leaf("tests.test_outcomes.Case.test_expected").traits == (("expectedFailure", ""),)


def test_a_uid_that_names_no_module_is_still_found_inside_its_suite(suite):
    suite.notes()
    assert suite.run(uids=("served",)).outcomes == {"served": "passed"}
    assert suite.notes() == ["server", "served", "/server"]


def test_xmlrunners_report_is_written_only_on_request(suite, ran):
    assert not list(suite.root.glob("**/*.xml"))
    seen = suite.run("--output-file", "out/all.xml")
    assert (seen.outcomes, ran.indivisible) == (OUTCOMES, None)
    assert "--output-file" in seen.indivisible
    cases = {
        c.get("name"): c for c in ElementTree.parse(suite.root / "out/all.xml").iter("testcase")
    }
    assert cases["test_real_stdout"].findtext("system-out") == "é"
    assert cases["test_subtests (number=2)"].find("failure") is not None


def test_failfast_stops_on_purpose(suite):
    seen = suite.run("-f", "-v", "-k", "subtests", "-k", "unexpected", "tests.test_outcomes")
    assert (len(seen.uids), list(seen.outcomes.values())) == (4, ["skipped", "passed", "failed"])
    assert seen.stopped


def test_discovery_takes_unittests_own_arguments(make):
    bench = make({"checks/__init__.py": "", "checks/a_check.py": CASE})
    assert bench.list("discover", "checks", "*_check.py").uids == ["a_check.Case.test_a"]
    assert bench.list("-s", "checks", "-t", ".", "-p", "a_*").uids == ["checks.a_check.Case.test_a"]
    assert bench.list("checks/a_check.py").uids == ["checks.a_check.Case.test_a"]


def test_a_name_that_does_not_load_is_a_stub(make):
    seen = make({"test_a.py": CASE, "test_b.py": "1 / 0"}).run("test_a", "test_b", "test_c")
    assert list(seen.outcomes.values()) == ["passed", "error", "error"]


def test_two_modules_of_one_name_are_not_taken_for_one(make):
    seen = make({"a/test_x.py": CASE, "b/test_x.py": CASE}).run(paths=("a", "b"))
    assert list(seen.outcomes.values()) == ["passed", "error"]


def test_exiting_from_a_class_fixture_is_an_error(make):
    exits = "    @classmethod\n    def setUpClass(cls): raise SystemExit(0)\n"
    seen = make({"test_a.py": CASE + exits}).run()
    assert seen.outcomes == {"test_a.Case.test_a": "error"}


def test_d5_with_no_tree_unittests_reason_is_the_error(make):
    error = make({}).list("-s", "nowhere").error
    assert isinstance(error, EngineError)
    assert "Start directory is not importable" in str(error)


def test_a_finished_test_is_freed_with_all_that_it_holds(make):
    tests = """
        import gc, unittest, weakref
        class Case(unittest.TestCase):
            def test_a(self): Case.earlier = weakref.ref(self)
            def test_b(self): gc.collect(); self.assertIsNone(self.earlier())
    """
    assert make({"test_a.py": tests}).run().is_green
