"""Hosts beside test modules that import the app themselves, each project in a real pytest."""

import json

import pytest

from tests.functions.conftest import write_app

SHOP = {
    "shop/__init__.py": "",
    "shop/errors.py": "class OutOfStock(Exception): ...",
    "shop/stock.py": """
        import os
        REGION = os.environ.get("REGION", "unset")
        LIMIT = 5
        PRICES = {"a": 1}

        class Store:
            def count(self):
                return "real"

        store = Store()

        def lookup():
            return "real"
    """,
    "local.settings.json": '{"Values": {"REGION": "local", "SECRET": "s"}}',
}
APP = """
    from shop import errors, stock

    @app.route()
    def buy(req):
        raise errors.OutOfStock

    @app.route()
    def look(req):
        seen = [stock.REGION, stock.lookup(), stock.store.count(), stock.LIMIT, stock.PRICES["a"]]
        return func.HttpResponse(json.dumps(seen))
"""
TESTS = """
    import os
    from unittest import mock
    import pytest
    import function_app
    import shop.stock
    from fxhost import AppWarning, FunctionHost
    from shop import stock as aliased
    from shop.errors import OutOfStock
    from shop.stock import REGION as IMPORTED_REGION
    from tests.helpers import Reexported

    OWN_CONSTANT = "local"
    fresh = pytest.mark.fxhost(settings={"REGION": "eu"})
    either = pytest.mark.parametrize("_", [0, pytest.param(1, marks=fresh)])

    def look(host):
        return host.http.get("/api/look").json()

    def test_settings_were_there_at_import():
        assert (IMPORTED_REGION, os.environ["FROM_CONFIG"]) == ("local", "yes")

    def test_the_host_runs_our_modules(function_host):
        assert function_host.module("shop.stock") is shop.stock
        assert not hasattr(function_host.module("shop.stock"), "unrelated")

    @either
    def test_our_exception_class(function_host, _):
        for kind in (OutOfStock, Reexported):
            with pytest.raises(kind):
                function_host.http.get("/api/buy")

    @either
    def test_patches_made_while_it_runs(function_host, monkeypatch, _):
        monkeypatch.setattr(aliased, "LIMIT", 1)
        with mock.patch("shop.stock.lookup", return_value="a"):
            with mock.patch.object(shop.stock.Store, "count", return_value="b"):
                assert look(function_host)[1:4] == ["a", "b", 1]

    @fresh
    def test_names_follow_a_fresh_copy(function_host):
        assert (look(function_host)[0], IMPORTED_REGION, OWN_CONSTANT) == ("eu", "eu", "local")

    @mock.patch("shop.stock.lookup", lambda: "a")
    @mock.patch("shop.stock.store.count", lambda: "b")
    def test_earlier_mocks_are_carried_over(monkeypatch):
        monkeypatch.setattr(aliased, "LIMIT", 1)
        with mock.patch.dict(aliased.PRICES, a=2), FunctionHost(fresh=True) as host:
            assert look(host)[1:] == ["a", "b", 1, 2]

    @fresh
    @mock.patch.object(aliased, "lookup", lambda: "a")
    @mock.patch.object(aliased.Store, "count", lambda _: "b")
    @mock.patch.dict(aliased.PRICES, a=2)
    def test_decorators_hold_the_earlier_copy_and_still_reach_the_fresh_one(function_host):
        assert aliased.lookup() == "a"
        assert look(function_host) == ["eu", "a", "b", 5, 2]

    def test_a_carried_mock_ends_with_its_original(monkeypatch, held=aliased):
        monkeypatch.setattr(held, "LIMIT", 1)
        with FunctionHost(fresh=True) as host:
            with mock.patch.object(held, "LIMIT", 2):
                assert look(host)[3] == 2
            assert look(host)[3] == 1
            monkeypatch.undo()
            assert look(host)[3] == 5

    def test_another_app_has_its_own_settings():
        with FunctionHost("other") as host:
            assert (os.environ["REGION"], os.getenv("SECRET")) == ("other", None)

    def test_a_mock_that_cannot_be_carried_is_reported(monkeypatch):
        monkeypatch.setattr(aliased, "made_later", aliased.Store(), raising=False)
        with mock.patch.object(aliased.made_later, "count"):
            monkeypatch._setattr.clear()
            with pytest.warns(AppWarning, match="shop.stock.made_later"), FunctionHost(fresh=True):
                pass
        del aliased.made_later

    def test_nothing_of_those_is_left(function_host):
        assert look(function_host) == ["local", "real", "real", 5, 1]

    def test_get_functions_before_and_after_a_host():
        function_app.app.functions_bindings = None
        with FunctionHost() as host:
            assert len(function_app.app.get_functions()) == len(host.functions) == 2
        with FunctionHost(), FunctionHost(fresh=True) as host:
            assert len(function_app.app.get_functions()) == len(host.functions) == 2
"""


@pytest.mark.parametrize(
    "order", [[], ["-p", "backwards"], ["-n", "2"]], ids=["forwards", "backwards", "xdist"]
)
def test_tests_and_host_share_the_app_in_any_order(project, order):
    write_app(project.root / "src", APP, SHOP)
    other = {"local.settings.json": '{"Values": {"REGION": "other"}}'}
    write_app(project.root / "other", "@app.route()\ndef f(req): ...", other)
    project.write(
        {
            "testconfig.toml": '[app]\npath = "src"\n[app.settings]\nFROM_CONFIG = "yes"',
            "backwards.py": "def pytest_collection_modifyitems(items): items.reverse()",
            "tests/__init__.py": "",
            "tests/helpers.py": "from shop.errors import OutOfStock as Reexported",
            "tests/test_shop.py": TESTS,
        }
    )
    assert "14 passed" in project.pytest("-W", "error::fxhost.AppWarning", *order).stdout


def run(project, tests, script=APP, files=SHOP):
    write_app(project.root, script, files)
    project.write({"test_it.py": tests})
    outcome = project.pytest()
    assert outcome.returncode == 0, outcome.stdout
    return outcome.stdout


def test_without_an_app_table_other_tests_see_nothing(project):
    tests = """
        import logging, os
        from shop.errors import OutOfStock
        from shop.stock import REGION
        import pytest

        def test_the_import_lacked_the_setting():
            assert (REGION, os.getenv("SECRET")) == ("unset", None)

        def test_so_the_host_goes_fresh(monkeypatch, caplog, function_host):
            assert function_host.http.get("/api/look").json()[0] == "local"
            with pytest.raises(OutOfStock):
                function_host.http.get("/api/buy")
            monkeypatch.setenv("SECRET", "other")
            caplog.set_level(logging.DEBUG)

        def test_and_leaves_nothing():
            assert (REGION, os.getenv("SECRET")) == ("unset", None)
            assert logging.root.level == logging.WARNING
    """
    assert "3 passed" in run(project, tests)


def test_a_host_for_the_module_keeps_its_settings_beside_one_for_each_test(project):
    tests = """
        import os, pytest
        from fxhost import FunctionHost

        @pytest.fixture(scope="module")
        def lasting():
            with FunctionHost() as host:
                yield host

        @pytest.mark.fxhost(settings={"SECRET": "brief"})
        def test_one(lasting, monkeypatch, function_host):
            monkeypatch.setenv("SECRET", "patched")

        def test_two(lasting):
            assert os.environ["SECRET"] == "s"
    """
    assert "2 passed" in run(project, tests)


def test_a_setting_from_a_fixture_reaches_an_app_that_was_imported_by_way_of_a_link(project):
    tests = """
        import sys, pytest
        sys.path.insert(0, str(__import__("pathlib").Path("../link").absolute()))
        import function_app

        @pytest.fixture(autouse=True)
        def region(monkeypatch):
            monkeypatch.setenv("REGION", "fixture")

        def test_it(function_host):
            assert function_host.http.get("/api/look").json()[0] == "fixture"
    """
    (project.root.parent / "link").symlink_to(project.root, target_is_directory=True)
    assert "1 passed" in run(project, tests)


def test_an_app_that_a_fixture_imports_under_its_own_settings_is_the_one_that_runs(project):
    tests = """
        import pytest

        @pytest.fixture
        def stock(monkeypatch):
            monkeypatch.setenv("REGION", "fixture")
            import function_app
            return function_app.stock

        def test_it(stock, function_host):
            assert function_host.module("shop.stock") is stock
    """
    assert "1 passed" in run(project, tests)


def test_a_test_module_that_cannot_import_the_app_is_told_how(project):
    write_app(project.root / "src", APP, SHOP)
    project.write({"test_it.py": "from shop import stock", "test_other.py": "import absent"})
    shown = project.pytest().stdout
    assert (shown.count("is part of the app"), shown.count("'shop' is part of the app")) == (1, 1)


def test_an_app_that_can_be_imported_only_once_is_proved_in_a_process(project):
    script = """
        import sys
        assert not hasattr(sys, "once")
        sys.once = True

        @app.route()
        def f(req): return "ok"
    """
    tests = """
        import function_app

        def test_it(function_host):
            assert function_host.http.get("/api/f").text == "ok"
            assert function_host.module("function_app") is function_app
    """
    assert "1 passed" in run(project, tests, script)


def test_a_streaming_app_that_tests_imported_first_still_streams(project):
    script = """
        from azurefunctions.extensions.http.fastapi import Request

        @app.route()
        def f(req: Request): return {"a": 1}
    """
    tests = """
        import function_app

        def test_it(function_host):
            assert function_host.http.get("/api/f").json() == {"a": 1}
    """
    assert "1 passed" in run(project, tests, script)


@pytest.mark.parametrize("first", ["import greet", ""])
def test_function_folders_are_the_modules_that_tests_patch(project, first):
    bindings = [
        {"type": "httpTrigger", "name": "req"},
        {"type": "http", "direction": "out", "name": "$return"},
    ]
    files = {
        "greet/function.json": json.dumps({"bindings": bindings}),
        "greet/__init__.py": "WORD = 'hi'\ndef main(req): return WORD",
    }
    tests = f"""
        {first}
        from unittest import mock
        import pytest

        @pytest.mark.parametrize("_", [0, pytest.param(1, marks=pytest.mark.fxhost(fresh=True)), 2])
        def test_it(function_host, _):
            with mock.patch("greet.WORD", "mocked"):
                assert function_host.http.get("/api/greet").text == "mocked"

        @pytest.mark.fxhost(patches={{"greet.WORD": "patched"}})
        def test_patches(function_host):
            assert function_host.http.get("/api/greet").text == "patched"
    """
    assert "4 passed" in run(project, tests, None, files)


def test_a_setting_under_which_an_earlier_test_imported_the_app_is_not_kept(project):
    tests = """
        def test_legacy(monkeypatch):
            monkeypatch.setenv("REGION", "legacy")
            import function_app

        def test_it(function_host):
            assert function_host.http.get("/api/look").json()[0] == "legacy-free"
    """
    files = SHOP | {"testconfig.toml": '[app.settings]\nREGION = "legacy-free"'}
    assert "2 passed" in run(project, tests, files=files)
