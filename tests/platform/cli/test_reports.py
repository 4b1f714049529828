import errno
import json
import os
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from junitparser import JUnitXml

from fxhost_core.errors import ExitCode
from fxhost_core.results import Outcome, Result
from fxhost_core.runs import Fault, Selected
from fxhost_core.tree import Leaf, Location, Tree, TypeInfo
from tests.platform.cli.scripts import HOSTILE, cancel, selected, whole_run

ALL = ["--report-junit", "--report-trx", "--report-ctrf"]


class Reports:
    def __init__(self, project):
        folder = project.root / "TestResults"
        self.junit = JUnitXml.fromfile(str(folder / "junit.xml"))
        self.cases = [case for suite in self.junit for case in suite]
        self.trx = ElementTree.parse(folder / "results.trx")
        self.ctrf = json.loads((folder / "ctrf.json").read_bytes())["results"]

    def in_trx(self, tag, attribute):
        return [node.get(attribute) for node in self.trx.findall(f".//{{*}}{tag}")]


def test_every_outcome_has_its_form_in_every_format(project, fxhost, host):
    host.script = whole_run(**{outcome.value: outcome for outcome in Outcome})
    assert "  - TestResults" in fxhost(*ALL).out
    reports = Reports(project)
    children = [[type(it).__name__ for it in case.result] for case in reports.cases]
    assert children == [[], ["Skipped"], ["Failure"], ["Error"], ["Error"], ["Error"]]
    assert (reports.junit.tests, reports.junit.failures, reports.junit.errors) == (6, 1, 3)
    assert reports.in_trx("UnitTestResult", "outcome") == ["Passed", "NotExecuted", *["Failed"] * 4]
    assert reports.in_trx("UnitTestResult", "testId") == reports.in_trx("UnitTest", "id")
    assert reports.in_trx("TestEntry", "executionId") == reports.in_trx("Execution", "id")
    assert reports.in_trx("Counters", "failed") == ["4"]
    assert len(reports.trx.findall(".//{*}UnitTestResult/{*}Output")) == len(Outcome)
    assert [(test["status"], test.get("rawStatus")) for test in reports.ctrf["tests"]] == [
        ("passed", None),
        ("skipped", None),
        ("failed", None),
        ("failed", "errored"),
        ("failed", "timedOut"),
        ("other", "cancelled"),
    ]


@pytest.mark.skipif("CTRF_SCHEMA" not in os.environ, reason="needs the schema in npm's ctrf")
def test_a_ctrf_report_fits_the_formats_own_schema(project, fxhost, host):
    place = Location(str(project.root / "cart.py"), 7, 9)
    leaves = [Leaf(f"{it}{HOSTILE}", it, location=place, traits=(("a", "b"),)) for it in Outcome]
    host.script = [
        Selected(Tree(tuple(leaves))),
        *(Result(f"{it}{HOSTILE}", it, 0.5, "m", "d", stdout="o", stderr="e") for it in Outcome),
        Fault("It crashed."),
    ]
    fxhost("--report-ctrf")
    report = json.loads((project.root / "TestResults/ctrf.json").read_bytes())
    schema = json.loads(Path(os.environ["CTRF_SCHEMA"]).read_bytes())
    jsonschema.validate(report, schema, format_checker=jsonschema.FormatChecker())
    assert len(report["results"]["tests"]) == len(Outcome) + 1


def test_names_places_and_times(project, fxhost, host):
    where = Location(str(project.root / "tests" / "cart.py"), 7, 9)
    twin = Leaf("1", "adds", None, TypeInfo("tests.cart", "Cart", "_"), where, (("slow", ""),))
    host.script = [
        Selected(Tree((twin, twin._replace(uid="2")))),
        Result(
            "1", Outcome.FAILED, 3661.5, "differ", "stack", "AssertionError", stdout="x" * 10**6
        ),
        Result("2", Outcome.PASSED),
    ]
    fxhost(*ALL)
    reports = Reports(project)
    first, second = reports.cases
    assert (first.classname, first.name, second.name) == ("tests.cart.Cart", "adds", "adds (2)")
    assert (first.result[0].type, first.result[0].text) == ("AssertionError", "differ\n\nstack")
    assert len(first.system_out) <= 32 * 1024
    assert reports.in_trx("UnitTestResult", "duration")[0] == "01:01:01.5000000"
    test = reports.ctrf["tests"][0]
    assert (test["filePath"], test["line"], test["tags"]) == ("tests/cart.py", 7, ["slow"])
    assert (test["testId"], test["duration"]) == ("1", 3661500)


def test_markup_and_control_characters_stay_text(project, fxhost, host):
    host.script = [selected(HOSTILE), Result(HOSTILE, Outcome.FAILED, 0, HOSTILE, stdout=HOSTILE)]
    fxhost(*ALL)
    reports = Reports(project)
    in_xml = HOSTILE.translate(dict.fromkeys(map(ord, "\x1b\x07\0\udc80\uffff"), "\ufffd"))
    assert reports.cases[0].result[0].message == reports.cases[0].system_out == in_xml
    assert reports.trx.findtext(".//{*}Message") == in_xml
    assert reports.ctrf["tests"][0]["message"] == HOSTILE.replace("\udc80", "\ufffd")


@pytest.mark.parametrize("ending", [cancel, Fault("It crashed.", ExitCode.HOST_CRASHED)])
def test_a_canceled_or_crashed_run_never_reads_as_green(project, fxhost, host, ending):
    host.script = [*whole_run(a="passed"), ending]
    fxhost(*ALL)
    reports = Reports(project)
    assert [case.is_passed for case in reports.cases] == [True, False]
    assert reports.in_trx("ResultSummary", "outcome") == ["Failed"]
    assert (reports.ctrf["summary"]["tests"], reports.ctrf["summary"]["passed"]) == (2, 1)


def test_name_the_files(project, fxhost):
    line = (
        "--results-directory a/b --shard 1/2 --report-junit --report-trx-filename {asm}-{pid}.trx"
    )
    fxhost(*line.split(), "--diagnostic")
    junit, log, trx = sorted((project.root / "a/b").iterdir())
    assert (junit.name, trx.name) == ("junit-1of2.xml", f"project-{os.getpid()}.trx")
    assert " started 'a'\n" in log.read_text(encoding="utf-8")


def test_an_unusable_folder_is_refused_before_the_run(project, fxhost, host):
    project.write({"TestResults": "a file"})
    code, _, err = fxhost(*ALL)
    assert (code, host.requests) == (1, [])
    assert "junit.xml cannot be written" in err


def test_a_full_disk_fails_the_run_and_leaves_no_report(project, fxhost, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    project.write({"TestResults/junit.xml": "from an earlier run"})
    monkeypatch.setattr(os, "fsync", full)
    code, out, err = fxhost(*ALL)
    assert (code, list((project.root / "TestResults").iterdir())) == (1, [])
    assert "No space left on device" in err
    assert "Failed!" in out
