"""`--list-functions` and `--install-runtime`."""

import json
import sys

import pytest

import fxhost
from tests.functions.conftest import write_app

APP = """
    print("loading")

    @app.route("todos/{id}", methods=["GET", "PUT"])
    def todo(req): ...

    @app.queue_trigger("message", "%JOBS%", "AzureWebJobsStorage")
    def work(message): ...
"""


@pytest.fixture
def app(project):
    local = '{"Values": {"JOBS": "top-secret", "AzureWebJobs.work.Disabled": "1"}}'
    write_app(project.root, APP, {"local.settings.json": local})
    return project


def test_functions_are_listed_with_their_triggers_and_without_settings(app):
    assert app.fxhost("--list-functions").stdout.splitlines() == [
        "FUNCTION  TRIGGER       SOURCE",
        "todo      httpTrigger   GET,PUT /api/todos/{id}",
        "work      queueTrigger  %JOBS% (disabled)",
    ]


def test_the_json_listing_survives_a_print_and_names_dropped_functions(app):
    with (app.root / "function_app.py").open("a") as script:
        script.write("@app.route()\ndef admin(req): ...")
    outcome = app.fxhost("--list-functions", "json")
    listing = json.loads(outcome.stdout)
    assert [(f["name"], f["route"]) for f in listing["functions"]] == [
        ("todo", "/api/todos/{id}"),
        ("work", None),
    ]
    assert ([error["name"] for error in listing["errors"]], outcome.returncode) == (["admin"], 4)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"function_app.py": "import absent"}, "function_app.py:1: ModuleNotFoundError"),
        ({"host.json": "{"}, "host.json is not valid JSON"),
        ({"testconfig.toml": '[app]\npath = "gone"'}, "does not exist"),
    ],
)
def test_an_app_that_does_not_load_gets_one_message(app, files, words):
    app.write(files)
    outcome = app.fxhost("--list-functions")
    assert (outcome.returncode, outcome.stdout) == (4, "")
    assert words in outcome.stderr
    assert "Traceback" not in outcome.stderr


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the runtime is an ordinary dependency")
def test_the_runtime_is_fetched_once_or_the_failure_is_explained(project, tmp_path):
    project.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    project.env["PIP_NO_INDEX"] = "1"
    offline = project.fxhost("--install-runtime")
    assert offline.returncode != 0
    assert "pip could not fetch Microsoft's runtime" in offline.stderr
    del project.env["PIP_NO_INDEX"]
    first, second = (project.fxhost("--install-runtime") for _ in range(2))
    assert (first.returncode, first.stderr.count("\n"), second.stderr) == (0, 1, "")
    assert list(tmp_path.glob("cache/fxhost/runtime-*/azure_functions_runtime_v1"))


def test_every_public_name_can_be_imported():
    assert [getattr(fxhost, name).__name__ for name in fxhost.__all__] == dir(fxhost)
    errors = [getattr(fxhost, name) for name in fxhost.__all__ if name.endswith("Error")]
    assert all(issubclass(error, fxhost.FxhostError) for error in errors)


def test_a_listing_spells_out_what_a_terminal_would_obey(project):
    write_app(project.root, "@app.route('a\\x9b\\u202eb')\ndef f(req): ...")
    assert r"/api/a\x9b\u202eb" in project.fxhost("--list-functions").stdout
