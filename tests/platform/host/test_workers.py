"""`--workers` gives the verdict of one process."""

import pytest

from tests.platform.host.resident import outcomes

TWO_MODULES = {f"test_{name}.py": f"def test_{name}(): pass" for name in "ab"}


def test_workers_keep_modules_together_and_carry_on_after_a_crash(resident):
    test = "import os, probe\n"
    test += "".join(f"def test_N{n}(): probe.note('N{n}', os.getpid())\n" for n in range(3))
    resident.write({f"test_{name}.py": test.replace("N", name) for name in "ab"})
    assert "succeeded: 6" in resident.passes("--workers", "2")
    a, b = ({resident.noted(f"{name}{n}") for n in range(3)} for name in "ab")
    assert len(a) == len(b) == 1
    assert a != b

    resident.write({"test_0.py": "import os\ndef test_exits(): os._exit(1)\ndef test_next(): pass"})
    tests = outcomes(resident, "--workers", "3")
    assert [name for name, test in tests.items() if test["status"] != "passed"] == ["test_exits"]
    assert "failed: 1" in resident.fails("--workers", "2", "--maximum-failed-tests", "1", code=13)


@pytest.mark.parametrize("conftest", ["conftest.py", "deep/conftest.py"])
def test_a_check_of_the_whole_suite_sees_all_of_it(resident, conftest):
    check = """
        ran = []
        def pytest_runtest_logfinish(nodeid): ran.append(nodeid)
        def pytest_sessionfinish(session):
            if len(ran) == 2:
                session.exitstatus = 1
        """
    resident.write({conftest: check, **{f"deep/{k}": v for k, v in TWO_MODULES.items()}})
    assert resident.pytest().returncode == 1
    output = resident.fails("--workers", "2", code=10)
    assert "succeeded: 2" in output
    assert output.count("may check the whole suite, in pytest_sessionfinish") == 1


def test_the_engines_own_reports_cover_the_whole_suite(either_way):
    for name in [name for name in either_way.env if name.startswith("COVERAGE_")]:
        del either_way.env[name]
    either_way.write(TWO_MODULES)
    coverage = "-p", "pytest_cov.plugin", "--cov=.", "--cov-report=term:skip-covered"
    assert "2 files skipped" in either_way.passes("--workers", "2", "--", *coverage)
    either_way.passes("--workers", "2", "--", "--junitxml=all.xml")
    assert 'tests="2"' in (either_way.root / "all.xml").read_text()


def test_tests_that_a_mark_ties_together_share_a_process(resident):
    later = "import pytest, test_a\n@pytest.mark.order(2)\ndef test_b(): assert not test_a.ran"
    resident.write({"test_a.py": "ran = []\ndef test_a(): ran.append(1)", "test_b.py": later})
    assert "The mark order ties" in resident.fails("--workers", "2")


@pytest.mark.parametrize("workers", ["1", "2"])
def test_cases_whose_ids_change_on_every_collection_each_run_once(resident, workers):
    test = """
        import os, uuid, pytest

        @pytest.mark.parametrize("n", range(4), ids=lambda n: f"{n}-{uuid.uuid4()}")
        def test_it(n):
            if n == 1:
                os._exit(1)
            assert n != 3
        """
    resident.write({"test_a.py": test, "test_b.py": test})
    tests = outcomes(resident, "--workers", workers)
    found = sorted((name[8], test["status"]) for name, test in tests.items())
    assert found == sorted(2 * [("0", "passed"), ("1", "failed"), ("2", "passed"), ("3", "failed")])


def test_a_test_that_a_later_collection_lacks_is_an_error(resident):
    test = """
        import os
        def test_exits(): open("crashed", "w"); os._exit(1)
        if not os.path.exists("crashed"):
            def test_vanishes(): pass
        """
    resident.write({"test_it.py": test})
    assert "did not collect it" in outcomes(resident)["test_vanishes"]["message"]
