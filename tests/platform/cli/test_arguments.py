import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxhost_core import __version__
from fxhost_core.errors import ExitCode
from fxhost_core.hookspec import Command
from fxhost_core.plugins import Plugins
from fxhost_core.runs import Selection, Shard
from fxhost_runner.cli.arguments import parse
from fxhost_runner.cli.options import OPTIONS
from tests.platform.cli.scripts import cancel
from tests.project import REPOSITORY


@pytest.mark.parametrize("args", ["--shard 2/3", "--shard=2/3", "--shard:2/3", "--Shard 2/3"])
def test_a_value_follows_a_space_an_equals_sign_or_a_colon(fxhost, host, args):
    fxhost(*args.split())
    assert host.request.selection == Selection(shard=Shard(2, 3))


def test_options_reach_the_run(fxhost, host):
    line = "--filter-uid a::b c --workers 3 --filter-uid=-d --filter x --maximum-failed-tests 2 "
    fxhost(*(line + "--force-launch --testing-framework ward --debug -- -k @x --help").split())
    config, selection = host.request.config, host.request.selection
    assert selection == Selection(uids=("a::b", "c", "-d"), name="x")
    assert (host.request.workers, host.request.max_failures) == (3, 2)
    assert (config.testing_framework, config.test_host.force_launch) == ("ward", True)
    assert (config.engine_args, host.request.debug_port) == (("-k", "@x", "--help"), 5678)


def test_paths_start_from_the_working_directory(project, fxhost, host, monkeypatch):
    project.write({"testconfig.toml": "", "tests/unit/test_a.py": ""})
    monkeypatch.chdir("tests")
    assert fxhost("--list-tests", "unit", ".").code == 0
    assert host.request.selection.paths == ("tests/unit", "tests")


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("--list-test", "Unknown option '--list-test'. Did you mean '--list-tests'"),
        ("-k slow", "go after '--'"),
        ("--list-tests xml", "'xml' is not one of: text, json"),
        ("--filter-uid --watch", "a value must follow"),
        ("--filter (", "not a regular expression"),
        ("--treenode-filter /**/x", "nothing can follow"),
        ("--filter-uid a --treenode-filter /a", "cannot be used together"),
        ("--list-tests --minimum-expected-tests 1", "cannot be used together"),
        ("--watch --stop-host", "cannot be used together"),
        ("--server", "--client-port"),
        ("--timeout 5", "a unit"),
        ("--timeout 0s", "above 0"),
        ("--timeout 999d", "limit of 20 days"),
        ("--workers -1", "from 1 to 256"),
        ("--shard 0/2", "from 1 to N"),
        ("--ansi=maybe", "neither on nor off"),
        ("--config-file nope.toml", "no file nope.toml"),
        ("--exit-on-process-exit 2000000000", "no process"),
        ("--report-trx-filename {date}.trx", "Unknown placeholder {date}"),
        ("--report-trx-filename r --report-ctrf-filename r", "both named"),
        ("--report-trx-filename ..", "not a regular file"),
        ("test_x", "--filter-uid"),
        ("@nope.rsp", "nope.rsp: it cannot be read"),
    ],
)
def test_a_wrong_command_line_runs_nothing_and_names_the_cause(fxhost, host, args, said):
    code, out, err = fxhost(*args.split())
    assert (code, out, host.requests) == (5, "", [])
    assert said in err


@given(st.lists(st.text(), min_size=1))
def test_any_uid_can_be_given(uids):
    assert parse([f"--filter-uid={uid}" for uid in uids]).options.filter_uid == tuple(uids)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_take_arguments_from_nested_files(project, fxhost, host, encoding, newline):
    lines = ['  # a "comment', "", '--filter-uid  t["a b"]  "é #"', '"@more é.rsp"']
    project.write({"args.rsp": newline.join(lines).encode(encoding), "more é.rsp": r"c:\d"})
    fxhost("@args.rsp", "last")
    assert host.request.selection.uids == ("t[a b]", "é #", r"c:\d", "last")


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters='"\0\r\n')), min_size=1))
def test_any_uid_without_a_quote_survives_a_response_file(tmp_path_factory, uids):
    file = tmp_path_factory.getbasetemp() / "uids.rsp"
    file.write_text("\n".join(f'--filter-uid="{uid}"' for uid in uids), encoding="utf-8")
    assert parse([f"@{file}"]).options.filter_uid == tuple(uids)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('--watch\n--filter "a', "line 2 has a quote that is not closed"),
        ("@args.rsp @args.rsp", "name itself"),
        ("--watch".encode("utf-16"), "Save it as UTF-8"),
        ("--watch".encode("utf-16-le"), "Save it as UTF-8"),
    ],
)
def test_a_wrong_response_file_names_the_cause(project, fxhost, content, said):
    project.write({"args.rsp": content})
    code, _, err = fxhost("@args.rsp")
    assert code == 5
    assert said in err


def test_a_plugin_adds_a_command(fxhost, monkeypatch):
    seen = []

    def greet(config, value):
        seen.append(value)
        return ExitCode.ZERO_TESTS

    command = Command("--greet", "Say hello.", greet, ("json",))
    monkeypatch.setattr(Plugins, "commands", lambda self: [command])
    assert [fxhost("--greet").code, fxhost("--greet", "JSON").code] == [8, 8]
    assert seen == [None, "json"]
    assert fxhost("--greet", "--watch").code == 5
    assert "--greet [json]" in fxhost("--help").out


def test_help_and_version_work_in_a_broken_project(project, fxhost):
    project.write({"testconfig.toml": "["})
    assert fxhost("--version") == (0, f"fxhost {__version__}\n", "")
    assert fxhost("-?").out.startswith("Usage:")


def test_info_and_the_manual_cover_every_option(project, fxhost):
    info = fxhost("--info").out
    manual = (REPOSITORY / "docs/command-line.md").read_text(encoding="utf-8")
    assert str(project.root) in info
    assert [name for name in OPTIONS if f"--{name}" not in info or f"`--{name}" not in manual] == []


def test_watch_reads_the_configuration_for_each_run(project, fxhost, host, monkeypatch):
    def three_saves(request, run_once):
        codes = []
        for content in ["[options]\nworkers = 2", "[", "[options]\nworkers = 3"]:
            project.write({"testconfig.toml": content})
            codes.append(run_once(request._replace(first=("a",))).exit_code)
        assert codes == [0, 4, 0]
        host.script = [cancel]
        run_once(request)
        pytest.fail("Ctrl+C did not end the watch")

    monkeypatch.setattr("fxhost_runner.watch.watch", three_saves)
    assert fxhost("--watch").code == 3
    assert [(it.workers, it.first) for it in host.requests[:2]] == [(2, ("a",)), (3, ("a",))]


def test_stop_a_host_that_is_not_there(fxhost):
    assert fxhost("--stop-host") == (0, "No test host is running.\n", "")
