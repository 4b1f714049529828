import json
import os

import pytest

from fxhost import AppLoadError, FunctionHost
from tests.functions.conftest import PREAMBLE, write_app

ENV = "@app.route()\ndef env(req): return func.HttpResponse(json.dumps(dict(os.environ)))\n"


def environment(host, prefix="/api"):
    return host.http.get(f"{prefix}/env").json()


def test_files_are_read_as_people_save_them(start):
    host = start(
        ENV,
        {
            "host.json": "\ufeff{ // C:\\notes\r\n'version': '2.0', /* x */ Extensions: "
            '{"HTTP": {"routeprefix": "café",},},}\r\n',
            "local.settings.json": '\ufeff{"values": {"PORT": 5, "ON": true, "GONE": null, '
            '"EMPTY": "", "URL": "http://a//b", "NAME": "Zoë\\\\x",},\r\n'
            '"ConnectionStrings": {"A": "a", "B": {"ConnectionString": "b"}}}',
        },
    )
    seen = environment(host, "/café")
    assert seen.items() >= {"PORT": "5", "ON": "True", "EMPTY": "", "URL": "http://a//b"}.items()
    assert (seen["NAME"], seen["ConnectionStrings:A"], seen["ConnectionStrings:B"]) == (
        "Zoë\\x",
        "a",
        "b",
    )
    assert "GONE" not in seen


def test_sources_of_settings_are_ranked(project, monkeypatch):
    local = json.dumps({"Values": dict.fromkeys("ABCDEF", "file")})
    write_app(project.root, ENV, {"local.settings.json": local})
    project.write({"testconfig.toml": '[app.settings]\nA = "config"\nB = "config"'})
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("fxhost._startup.project._root", None)
    for name, value in {"A": "shell", "B": "shell", "C": "shell", "D": ""}.items():
        monkeypatch.setenv(name, value)
    with FunctionHost(settings={"A": "option", "F": None}) as host:
        seen = environment(host)
    assert [seen.get(name) for name in "ABCDEF"] == [
        "option",
        "config",
        "shell",
        "file",
        "file",
        None,
    ]
    assert seen["AzureWebJobsScriptRoot"] == str(project.root)


def test_where_names_ignore_case_as_on_windows_the_ranking_is_the_same(tmp_path, monkeypatch):
    local = json.dumps({"Values": dict.fromkeys(["Shell", "Option", "Unset", "File"], "file")})
    folder = write_app(tmp_path, ENV, {"local.settings.json": local})
    shell = {"SHELL": "shell", "UNSET": "shell"}
    monkeypatch.setattr(os, "environ", os._Environ(shell, str.upper, str, str, str))
    monkeypatch.setattr(os, "putenv", lambda *_: None)
    monkeypatch.setattr(os, "unsetenv", lambda *_: None)
    with FunctionHost(folder, settings={"option": "option", "unset": None}):
        seen = [os.environ.get(name) for name in ("Shell", "Option", "Unset", "File")]
    assert seen == ["shell", "option", None, "file"]
    assert dict(os.environ) == {"SHELL": "shell", "UNSET": "shell"}


@pytest.mark.parametrize("settings", [{"A=B": "c"}, {"": "c"}, {"A": "\0"}])
def test_a_setting_that_no_environment_can_hold_is_refused(start, settings):
    with pytest.raises(AppLoadError, match="cannot be an environment variable"):
        start(ENV, settings=settings)


def test_a_setting_overrides_host_json_which_the_option_is_merged_over(start):
    files = {"host.json": '{"version": "2.0", "extensions": {"http": {"routePrefix": "file"}}}'}
    merged = {"extensions": {"http": {"routePrefix": "option"}}}
    override = {"azurefunctionsjobhost__extensions__http__routeprefix": "setting"}
    hosts = [
        start(ENV, files, host_json={"functionTimeout": "00:01:00"}),
        start(ENV, files, host_json=merged),
        start(ENV, files, host_json=merged, settings=override),
    ]
    assert [host.functions["env"].route for host in hosts] == [
        "/file/env",
        "/option/env",
        "/setting/env",
    ]


def test_the_script_may_have_another_name(start, worker):
    local = '{"Values": {"PYTHON_SCRIPT_FILE_NAME": "main.py"}}'
    host = start(None, {"main.py": PREAMBLE + ENV, "local.settings.json": local}, worker=worker)
    assert environment(host)["PYTHON_SCRIPT_FILE_NAME"] == "main.py"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("host.json", '{\n"version": "2.0"\n"a": 1}', "not valid JSON: line 3: expected comma"),
        ("host.json", "", "not valid JSON"),
        ("host.json", "[]", "must hold a JSON object"),
        ("host.json", "[" * 100, "nested more than 64"),
        ("host.json", '{"Version": "2.0"}', 'must have "version": "2.0"'),
        (
            "host.json",
            '{"version": "2.0", "functionTimeout": "5m"}',
            "functionTimeout .* hh?|mm:ss",
        ),
        ("host.json", '{"version": "2.0", "retry": {"strategy": "x"}}', "maxRetryCount"),
        ("host.json", "{}".encode("utf-16"), "not UTF-8"),
        ("host.json", "{}".encode("utf-16-le"), "as UTF-16 text does"),
        ("host.json", "{“version”: “2.0”}", "a name in straight quotes"),
        ("local.settings.json", '{"Host": {"CORS": ["*"]}}', "Host.CORS must be text"),
        ("local.settings.json", '{"Values": {"A": "top-secret', "line 1: unclosed string"),
        ("local.settings.json", '{"Values": {"A": "C:\\data"}}', "backslash"),
        ("local.settings.json", '{"Values": {"A": {"B": "top-secret"}}}', "A__Key"),
        ("local.settings.json", '{"Values": [1]}', "must be a JSON object"),
        pytest.param(
            "local.settings.json", json.dumps({"Values": {"A": "a" * 2**17}}), "128 KB", id="long"
        ),
        ("local.settings.json", '{"IsEncrypted": true}', "func settings decrypt"),
    ],
)
def test_a_bad_file_is_named_with_its_cause_and_without_its_values(start, name, text, cause):
    with pytest.raises(AppLoadError, match=f"{name}.*({cause})") as caught:
        start(ENV, {name: text})
    assert "top-secret" not in str(caught.value)


def test_a_setting_in_the_apps_own_message_is_hidden_in_ours(start):
    with pytest.raises(AppLoadError, match=r"int\(\) .*\[hidden setting\]") as caught:
        start(
            "int(os.environ['KEY'])", {"local.settings.json": '{"Values": {"KEY": "top-secret"}}'}
        )
    assert "top-secret" not in str(caught.value)


def test_settings_that_pydantic_quotes_in_part_are_hidden_too(start):
    script = """
        import pydantic

        class Settings(pydantic.BaseModel):
            absent: str

        Settings(url="https://example.invalid/a/long/way/to/go", key=os.environ["KEY"])
    """
    with pytest.raises(AppLoadError, match="Field required") as caught:
        start(script, settings={"KEY": "a-long-value-that-ends-in-top-secret"})
    assert "secret" not in str(caught.value)


@pytest.fixture
def in_project(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("fxhost._startup.project._root", None)
    return project


def test_the_only_app_is_found_below_the_root_but_not_in_an_environment(in_project):
    write_app(in_project.root / "back énd/src", ENV)
    write_app(in_project.root / "env/lib/other", ENV, {"../../pyvenv.cfg": ""})
    with FunctionHost() as host:
        assert list(host.functions) == ["env"]


def test_the_app_is_found_from_its_tests_folder(in_project, monkeypatch):
    write_app(in_project.root, ENV, {"tests/test_a.py": ""})
    monkeypatch.chdir("tests")
    with FunctionHost() as host:
        assert list(host.functions) == ["env"]


def test_no_app_several_apps_and_a_wrong_folder_are_each_explained(in_project):
    with pytest.raises(AppLoadError, match=r"No function_app\.py or host\.json was found"):
        FunctionHost().start()
    for name in ("one", "two"):
        write_app(in_project.root / name, ENV)
    with pytest.raises(AppLoadError, match="several function apps: 'one', 'two'"):
        FunctionHost().start()
    with pytest.raises(AppLoadError, match=r"onee \(from app\) does not exist.*'one', 'two'"):
        FunctionHost("onee").start()


def test_nothing_is_written_into_an_app_that_has_no_host_json(project, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    project.write({"function_app.py": PREAMBLE + ENV})
    with FunctionHost(project.root) as host:
        assert environment(host)["FUNCTIONS_WORKER_RUNTIME"] == "python"
    assert [file.name for file in project.root.iterdir()] == ["function_app.py"]
