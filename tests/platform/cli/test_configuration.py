import pytest

from fxhost_core.config import read_config
from tests.platform.cli.scripts import whole_run

FULL = """\
# Réglages
test_paths = ["tests é"]  # here
[test_host]
python = "env/bin/python"
per_test_timeout = "1.5 Minutes"
[app]
allow_hosts = "*"
[app.settings]
VERSION = 1.10
AzureWebJobs.tick.Disabled = true
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_file_reads_the_same_however_it_was_saved(project, encoding, newline):
    project.write({"mon é/testconfig.toml": FULL.replace("\n", newline).encode(encoding)})
    config = read_config(project.root / "mon é/testconfig.toml")
    assert config.test_paths == ("tests é",)
    assert config.test_host.python == str(project.root / "mon é/env/bin/python")
    assert config.test_host.per_test_timeout == 90
    assert config.app.allow_hosts == ("*",)
    assert config.app.settings == {"VERSION": "1.10", "AzureWebJobs.tick.Disabled": "true"}


def test_c2_the_nearest_file_wins_whole_and_an_edit_applies_at_once(
    project, fxhost, host, monkeypatch
):
    project.write({"testconfig.toml": 'engine_args = ["-x"]', "a/testconfig.toml": "", "a/b/c": ""})
    monkeypatch.chdir("a/b")
    fxhost()
    assert (host.request.config.root, host.request.config.engine_args) == (project.root / "a", ())
    project.write({"a/testconfig.toml": 'engine_args = ["-q"]'})
    fxhost("--", "-s")
    assert host.request.config.engine_args == ("-q", "-s")
    fxhost("--config-file", "../../testconfig.toml")
    assert (host.request.config.root, host.request.config.engine_args) == (project.root, ("-x",))


def test_in_a_monorepo_paths_lead_to_the_file_that_they_share(project, fxhost, host):
    project.write({"a/testconfig.toml": "", "a/tests/test_a.py": "", "b/testconfig.toml": ""})
    fxhost("a/tests", "a/tests/test_a.py")
    assert host.request.config.root == project.root / "a"
    assert host.request.selection.paths == ("tests", "tests/test_a.py")
    fxhost("a/tests", "b")
    assert host.request.config.root == project.root


def test_the_command_line_beats_the_defaults(project, fxhost, host, monkeypatch):
    defaults = 'workers = 4\nreport-junit = true\nresults-directory = "out"\nignore-exit-code = [2]'
    project.write({"testconfig.toml": f"[options]\n{defaults}", "tests/a": ""})
    monkeypatch.chdir("tests")
    host.script = whole_run(a="failed")
    assert fxhost("--workers", "2", "--report-junit=off").code == 0
    assert (host.request.workers, (project.root / "out").exists()) == (2, False)
    fxhost()
    assert (host.request.workers, (project.root / "out/junit.xml").exists()) == (4, True)


def test_defaults_for_the_whole_suite_get_out_of_the_way(project, fxhost, host):
    defaults = 'minimum-expected-tests = 50\ntreenode-filter = "/a/**"\nshard = "1/2"'
    project.write({"testconfig.toml": f"[options]\n{defaults}"})
    assert [fxhost().code, fxhost("--list-tests").code] == [9, 0]
    assert fxhost("--filter-uid", "a").code == 0
    assert (host.request.selection.tree_filter, host.request.selection.shard) == (None, None)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("testing_framework = pytest", "not valid TOML: Invalid value (at line 1"),
        ('testing_framework =\xa0"ward"', r"column 20), at '\xa0'"),
        ("testing_framework = \u201cward\u201d", "at '\u201c'"),
        ('Testing_Framework = "ward"', "Did you mean 'testing_framework'"),
        ("[test_host]\nforce-launch = true", "in [test_host]. Did you mean 'force_launch'"),
        ("[test_host]\nidle_timeout = 60", "test_host.idle_timeout: '60' is not a duration"),
        ('test_paths = "tests"', "test_paths must be a list"),
        (r'test_paths = ["tests\new"]', "forward slashes"),
        ('[app.settings]\n"A=B" = "c"', "cannot be put in the environment"),
        ("[options]\nreport_junit = true", "in [options]. Did you mean 'report-junit'"),
        ("[options]\nworkers = true", "options.workers: it takes N|auto"),
        ("[options]\nhelp = true", "only on the command line"),
        ("[options]\nwatch = true\nlist-tests = true", "cannot be used together"),
        ("# é".encode("cp1252"), "Save it as UTF-8"),
        ("# a".encode("utf-16"), "Save it as UTF-8"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * 1_000_001, "limit of 1,000,000 characters", id="long"),
    ],
)
def test_a_wrong_file_gives_one_message_with_the_file_and_the_cause(project, fxhost, content, said):
    project.write({"testconfig.toml": content})
    code, out, err = fxhost()
    assert (code, out, err.count("\n")) == (4, "", 1)
    assert str(project.root / "testconfig.toml") in err
    assert said in err
