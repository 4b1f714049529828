"""Imports that the test run's `sys.path` allows, and Azure's would not."""

import sys
from unittest import mock

import pytest

from fxhost import AppLoadError, AppWarning, FunctionHost
from tests.functions.conftest import write_app
from tests.functions.isolation.test_beside_user_tests import APP, SHOP


def test_importing_the_app_from_above_its_folder_is_reported(project):
    write_app(project.root / "src", APP, SHOP)
    project.write({"test_it.py": "import src.shop.errors\ndef test_it(function_host): ..."})
    assert "was imported as 'src.shop" in project.pytest().stdout


@pytest.mark.parametrize("module", ["common", "src.shop"])
def test_an_import_that_only_the_test_run_can_satisfy_fails(project, module):
    write_app(project.root / "src", f"import {module}\n@app.route()\ndef f(req): ...", SHOP)
    project.write({"common.py": "", "test_it.py": "import common\ndef test_it(function_host): ..."})
    outcome = project.pytest()
    assert "function_app.py:4: ModuleNotFoundError" in outcome.stdout
    assert "1 error" in outcome.stdout


def test_so_does_such_an_import_inside_a_function(tmp_path, monkeypatch):
    script = """
        @app.route()
        def f(req):
            import json, shop
            try:
                import optional
            except ImportError:
                pass
            from common import helper
    """
    above = {f"../{name}.py": "" for name in ("common", "json", "optional", "shop")}
    folder = write_app(tmp_path / "src", script, SHOP | above)
    monkeypatch.setattr("sys.path", [*sys.path, str(tmp_path)])
    with pytest.raises(AppLoadError, match=r"function_app.py:12: Azure could not import 'common'"):
        FunctionHost(folder).start()


def test_a_mock_under_such_a_name_is_reported_even_after_the_start(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    with (
        FunctionHost(write_app(tmp_path / "backend", APP, SHOP)) as host,
        mock.patch.dict(sys.modules),
    ):
        host.patch("backend.shop.errors.OutOfStock")
        with pytest.warns(AppWarning, match=r"imported as 'backend\.shop'"):
            host.http.get("/api/look")


def test_a_library_under_development_that_keeps_another_setting_is_reported(project, tmp_path):
    write_app(project.root, "import common\n@app.route()\ndef f(req): return common.REGION")
    tests = """
        import pytest

        def test_same(function_host): ...

        @pytest.mark.fxhost(settings={"REGION": "us", "OTHER": "1"})
        def test_other(function_host): ...
    """
    library = "import os\nREGION = os.getenv('REGION')\ndef later(): x = os.getenv('OTHER')"
    project.write({"test_it.py": tests, "../libs/common.py": library})
    project.env["PYTHONPATH"] = str(tmp_path / "libs")
    shown = project.pytest().stdout
    assert "2 passed, 1 warning" in shown
    assert "common.py:2: AppWarning: This library read 'REGION'" in shown


def test_a_fresh_copy_of_a_django_site_is_reported(start, monkeypatch):
    monkeypatch.setitem(sys.modules, "django.conf", mock.sentinel.conf)
    script = "os.environ['DJANGO_SETTINGS_MODULE'] = 'shop.settings'\n@app.route()\ndef f(req): ..."
    with pytest.warns(AppWarning, match='Django keeps.*worker="process"') as caught:  # noqa: PT031
        start(script, SHOP)
        start(script, SHOP, fresh=True)
    assert len(caught) == 1


def test_a_stand_in_for_the_sdk_is_named(start, monkeypatch):
    monkeypatch.setitem(sys.modules, "azure.functions", mock.MagicMock())
    with pytest.raises(AppLoadError, match=r"stand-in in sys.modules\['azure.functions'\]"):
        start(APP, SHOP)
