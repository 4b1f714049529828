"""What passes a unit test and breaks in Azure fails here, with the place and the fix."""

import json
import sys

import pytest

from fxhost import AppLoadError, AppWarning, FunctionHost, FxhostError, RemoteError
from tests.functions.conftest import write_app

HELLO = "@app.route()\ndef hello(req): return 'hi'\n"
# The app, the line at fault, and words of the fix.
FAULTS = {
    "blueprint import": ("from broken import blueprint", "broken.py:1", "requirements.txt"),
    "syntax": ("\ndef (", "function_app.py:5", "SyntaxError"),
    "setting": ("os.environ['ABSENT']", "function_app.py:4", "'ABSENT' .*local.settings.json"),
    "exit": ("raise SystemExit(3)", "function_app.py:4", "SystemExit: 3"),
    "arg_name": (
        "@app.timer_trigger('timer', '0 0 * * * *')\ndef tick(my_timer): ...",
        "function_app.py:4",
        "arg_name",
    ),
    "built-in generic": (
        "@app.route()\n@app.queue_output('out', 'jobs', 'C')\n"
        "def f(req, out: func.Out[list[str]]): ...",
        "function_app.py:4",
        r"typing.List\[str\]",
    ),
    "TYPE_CHECKING": (
        "@app.route()\ndef f(req: 'HttpRequest'): ...",
        "function_app.py:4",
        "TYPE_CHECKING",
    ),
    "asyncio.run": (
        "import asyncio\nstep = asyncio.sleep(0)\ntry: asyncio.run(step)\nfinally: step.close()\n"
        + HELLO,
        "function_app.py:6",
        "running event loop. Await",
    ),
    "ASGI under a prefix": (
        "app = func.AsgiFunctionApp(lambda *_: None)",
        "function_app.py:1",
        '"routePrefix": ""',
    ),
    "no functions": ("", "function_app.py:1", "has no functions"),
    "double underscore": (
        "@app.timer_trigger('my__timer', '0 0 * * * *')\ndef tick(my__timer): ...",
        "function_app.py:4",
        "binding name 'my__timer' is invalid",
    ),
    "streaming for some": (
        "import azurefunctions.extensions.http.fastapi\n"
        "@app.route()\ndef f(req: func.HttpRequest): ...",
        "function_app.py:5",
        "streaming on for the whole app",
    ),
    "two apps": (f"other = func.FunctionApp()\n{HELLO}", "", "blueprints"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_names_its_place_and_its_fix(start, fault):
    script, place, fix = FAULTS[fault]
    with pytest.raises(AppLoadError, match=rf"(?s){place}.*{fix}"):
        start(script, {"broken.py": "import not_installed"})


def test_the_apps_own_exception_is_the_cause(start, worker):
    with pytest.raises(AppLoadError, match=r"broken\.py:1: ModuleNotFoundError") as caught:
        start("import broken", {"broken.py": "import not_installed"}, worker=worker)
    cause = caught.value.__cause__
    assert isinstance(cause, ModuleNotFoundError if worker == "memory" else RemoteError)
    assert str(cause).endswith("No module named 'not_installed'")


def test_a_single_underscore_is_a_valid_binding_name(start):
    host = start("@app.timer_trigger('my_timer', '0 0 * * * *')\ndef tick(my_timer): ...")
    assert host.invoke("tick").succeeded


def test_a_plain_function_has_no_event_loop(start):
    host = start("import asyncio\n@app.route()\ndef f(req):\n    asyncio.get_event_loop()")
    with pytest.raises(RuntimeError, match=r"function_app.py:7: .*`async def`"):
        host.http.get("/api/f")


@pytest.mark.parametrize(
    ("script", "problem"), [("import extra\n", "registered"), ("", "imported")]
)
def test_a_forgotten_blueprint_is_reported(start, worker, script, problem):
    blueprint = "import azure.functions as func\nbp = func.Blueprint()\n" + HELLO.replace(
        "app", "bp"
    )
    with pytest.warns(AppWarning, match=f"never {problem}.*register_functions") as caught:
        start(script + HELLO, {"extra.py": blueprint}, worker=worker)
    assert [warning.filename.endswith("extra.py") for warning in caught] == [True]


def test_without_strict_a_faulty_function_is_dropped_and_the_rest_run(start):
    host = start(HELLO + "@app.route()\ndef _private(req): ...", strict=False)
    assert host.http.get("/api/hello").text == "hi"
    assert host.http.get("/api/_private").status_code == 404
    with pytest.raises(AppLoadError, match="is not a valid function name"):
        host.invoke("_private")


def test_an_unknown_name_comes_back_with_the_nearest(start):
    with pytest.raises(FxhostError, match=r"no function 'helo'\. Did you mean 'hello'"):
        start(HELLO).invoke("helo")
    with pytest.raises(AppLoadError, match="Did you mean 'hello'"):
        start(HELLO, functions=["helo"])
    with pytest.raises(FxhostError, match="Did you mean 'process'"):
        FunctionHost(worker="proces")
    with pytest.raises(FxhostError, match=r"Request /api/hello with host\.http"):
        start(HELLO).invoke("hello")


def test_an_object_in_place_of_a_folder_or_a_name_is_explained(start):
    host = start(HELLO)
    with pytest.raises(TypeError, match="app's folder, not a FunctionApp"):
        FunctionHost(host.module("function_app").app)
    with pytest.raises(TypeError, match="name as text"):
        host.invoke(host.module("function_app").hello)


HTTP = [
    {"type": "httpTrigger", "name": "req"},
    {"type": "http", "direction": "out", "name": "$return"},
]
MAIN = "def main(req): return 'hi'"


def folder(name, files=None, **document):
    files = {
        "function.json": json.dumps({"bindings": HTTP, **document}),
        **(files or {"__init__.py": MAIN}),
    }
    return {f"{name}/{file}": text for file, text in files.items()}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (folder("f", bindings=[]), "No trigger binding"),
        (folder("f", bindings=None), '"bindings", in lower case'),
        (folder("f", bindings=[*HTTP, {"type": "timerTrigger", "name": "t"}]), "Multiple trigger"),
        (folder("f", bindings=[*HTTP, {"type": "blob", "name": "REQ"}]), "Multiple bindings"),
        (folder("f", bindings=[{**HTTP[0], "direction": "up"}]), "not a valid binding direction"),
        (folder("f", bindings=[HTTP[0], {**HTTP[1], "direction": "in"}]), "direction of 'out'"),
        (folder("f", bindings=[{**HTTP[0], "authLevel": "user"}]), "authLevel 'user'"),
        (folder("f", scriptFile="gone.py"), "gone.py, does not exist"),
        (folder("f", {"a.py": MAIN, "b.py": MAIN}), "primary function script"),
        (folder("f", {"function.json": "{", "a.py": MAIN}), "not valid JSON"),
        (folder("f", retry={"strategy": "fixedDelay", "maxRetryCount": 1}), "delayInterval"),
        (folder("f", retry={"strategy": "never", "maxRetryCount": 1}), "needs a strategy"),
        (folder("f", entryPoint="other"), "is not"),
        (folder("host"), "not a valid function name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_function_json_is_named(start, files, reason):
    with pytest.raises(AppLoadError, match=reason):
        start(None, files)


def test_a_folder_whose_script_fails_keeps_its_route_and_fails_every_call(start, worker):
    files = folder("good", {"x.py": "def go(req): return 'hi'"}, entryPoint="go")
    host = start(None, files | folder("bad", {"__init__.py": "1 / 0"}), strict=False, worker=worker)
    assert host.http.get("/api/good").text == "hi"
    assert host.client(raise_errors=False).get("/api/bad").status_code == 500
    assert "__init__.py:1: ZeroDivisionError" in str(host.load_errors["bad"])


def test_only_the_functions_asked_for_are_loaded(start):
    files = folder("good") | folder("bad", {"__init__.py": "1 / 0"})
    assert list(start(None, files, functions=["GOOD"]).functions) == ["good"]
    assert list(start(None, files, host_json={"functions": ["good", "other"]}).functions) == [
        "good"
    ]


@pytest.mark.parametrize("fault", ["asyncio.run", "TYPE_CHECKING", "arg_name"])
def test_a_fault_shows_although_a_test_imported_the_app_first(project, fault):
    script, place, _ = FAULTS[fault]
    write_app(project.root, script)
    project.write(
        {"test_it.py": "import function_app\ndef test_a(function_host): ...\ntest_b = test_a"}
    )
    outcome = project.pytest()
    assert "2 errors" in outcome.stdout
    assert place in outcome.stdout


EXTENSION = """
    calls = []

    class Tracer(func.AppExtensionBase):
        @classmethod
        def pre_invocation_app_level(cls, logger, context, func_args, *args, **kwargs):
            calls.append(f"before {context.function_name} {list(func_args)}")

        @classmethod
        def post_invocation_app_level(cls, logger, context, func_args, func_ret, *args, **kwargs):
            calls.append(f"after {func_ret}")
            raise ValueError("only logged")

    @app.route()
    def plain(req): return "one"

    @app.route()
    async def other(req, context): return "two"
"""


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="Azure runs extensions up to Python 3.12")
def test_worker_extensions_run_around_each_function_of_their_own_app(start):
    first, second = start(EXTENSION), start(EXTENSION)
    assert [second.http.get(f"/api/{name}").text for name in ("plain", "other")] == ["one", "two"]
    assert second.module("function_app").calls == [
        "before plain ['req']",
        "after one",
        "before other ['req', 'context']",
        "after two",
    ]
    assert first.module("function_app").calls == []


@pytest.mark.skipif(sys.version_info < (3, 13), reason="Azure ignores extensions from Python 3.13")
def test_worker_extensions_are_reported_where_azure_ignores_them(start):
    with pytest.warns(AppWarning, match="Tracer never runs"):
        host = start(EXTENSION)
    assert host.http.get("/api/plain").text == "one"
    assert host.module("function_app").calls == []
