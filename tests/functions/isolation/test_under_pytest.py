"""What the pytest plugin does for a project."""

from tests.functions.conftest import write_app


def test_the_fixture_takes_the_app_that_holds_the_test(project):
    for name in ("orders", "stock"):
        test = f"def test_it(function_host): assert list(function_host.functions) == [{name!r}]"
        write_app(
            project.root / name,
            f"@app.route()\ndef {name}(req): ...",
            {f"tests/test_{name}.py": test},
        )
    tests = """
        import pytest

        def test_outside(function_host): ...

        @pytest.mark.fxhost(app="stock")
        def test_named(function_host): ...

        @pytest.mark.fxhost(app="stock")
        def test_no_fixture(): ...
    """
    project.write({"test_root.py": tests})
    shown = project.pytest().stdout
    assert "4 passed, 1 warning, 1 error" in shown
    assert '@pytest.mark.fxhost(app="folder")' in shown
    assert "this test does not use function_host" in shown


def test_a_default_from_a_conftest_beats_the_local_file_and_one_from_the_app_does_not(project):
    script = """
        os.environ.setdefault("B", "app")

        @app.route()
        def f(req): return " ".join(map(os.getenv, "ABC"))
    """
    tests = """
        import os, function_app

        def test_it(function_host):
            assert function_host.http.get("/api/f").text == "conftest file config"

        def test_unit():
            assert list(map(os.getenv, "ABC")) == ["conftest", "file", "config"]
    """
    files = {
        "local.settings.json": '{"Values": {"A": "file", "B": "file"}}',
        "testconfig.toml": '[app.settings]\nC = "config"',
        "conftest.py": "import os\nfor name in 'AC': os.environ.setdefault(name, 'conftest')",
        "test_it.py": tests,
    }
    write_app(project.root, script, files)
    assert "2 passed" in project.pytest().stdout


def test_a_failing_test_shows_its_invocations_and_no_setting(project):
    script = """
        os.getenv("AT_IMPORT") and os.environ["ABSENT"]

        @app.route()
        def f(req):
            logging.info("charging the card")
            raise OSError

        @app.route()
        def missing(req):
            os.environ["ABSENT"]
    """
    write_app(project.root, script)
    project.write(
        {
            "local.settings.json": '{"Values": {"KEY": "top-secret"}}',
            "test_it.py": """
                import pytest

                def test_it(function_host):
                    function_host.http.get("/api/g")
                    function_host.http.get("/api/f")

                def test_a_missing_setting(function_host):
                    function_host.http.get("/api/missing")

                @pytest.mark.fxhost(settings={"AT_IMPORT": "1"})
                def test_a_missing_setting_at_import(function_host): ...

                @pytest.mark.fxhost(storage="nonsense")
                def test_a_bad_option(function_host): ...

                @pytest.mark.fxhost("bad")
                def test_a_bad_file(function_host): ...
            """,
            "bad/host.json": "{",
            "bad/local.settings.json": '{"Values": {"KEY": "top-secret"}}',
        }
    )
    shown = project.pytest("--showlocals", "--tb=long", "-vv").stdout
    assert "2 failed, 3 errors" in shown
    section = shown.partition("Function invocations")[2]
    assert "f failed with OSError" in section
    assert "INFO     charging the card" in section
    assert "GET /api/g 404: No route fits" in section
    assert "top-secret" not in shown


def test_an_unrelated_run_loads_nothing_of_the_host(project):
    tests = """
        import sys

        def test_it():
            assert not {"fxhost._host", "azure.functions", "httpx2", "grpc"} & set(sys.modules)
            assert "@pytest_ar" not in vars(sys.modules["fxhost._startup.project"])
    """
    # pytest marks the packages of an installed wheel like this, but not those of an editable one.
    plugin = "import pytest; pytest.register_assert_rewrite('fxhost')"
    project.write({"test_it.py": tests, "as_wheel.py": plugin})
    assert "1 passed" in project.pytest("-p", "as_wheel").stdout


def test_a_test_is_never_given_the_app_of_another_project(project):
    for name in "ab":
        write_app(project.root / name, f"@app.route()\ndef {name}(req): ...")
        test = f"def test_it(function_host): assert list(function_host.functions) == [{name!r}]"
        project.write({f"{name}/testconfig.toml": "[app]", f"{name}/test_{name}.py": test})
    assert project.fxhost("../b", cwd="a").returncode == 0
    mixed = project.pytest("a", "b").stdout
    assert "1 passed, 1 error" in mixed
    assert f"belongs to the project in {project.root / 'b'}" in mixed
