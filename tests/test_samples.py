"""Each sample app passes its own tests, run as its README says."""

import shutil

import pytest

from tests.project import REPOSITORY

SAMPLES = REPOSITORY / "samples"
RUNS = [
    *([app.parent.name, "fxhost"] for app in sorted(SAMPLES.glob("*/host.json"))),
    ["todo", "pytest"],
    ["todo", "fxhost", "--testing-framework", "unittest", "tests_unittest"],
    ["todo", "fxhost", "--testing-framework", "ward", "tests_ward"],
]


@pytest.mark.parametrize("run", RUNS, ids=" ".join)
def test_a_sample_passes(project, run):
    sample, *command = run
    shutil.copytree(SAMPLES / sample, project.root, dirs_exist_ok=True)
    outcome = project.python("-m", *command)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert "AppWarning" not in outcome.stdout + outcome.stderr
