"""What one test does to the app's import must not decide another's result."""

import pytest

from tests.functions.conftest import write_app

LIBRARY = """
    import functools, os, sched
    from json import dumps

    REGION = os.environ.get("REGION")
    planner = sched.scheduler()

    class Settings:
        flag = "off"

    @functools.cache
    def get_settings():
        return Settings()
"""
APP = """
    from shop import library
    from shop.limits import LIMIT as MOST
    LIMIT = 1

    @app.route()
    def look(req):
        return f"{library.REGION} {library.dumps(1)} {MOST} {library.get_settings().flag}"
"""
HEAD = """
import importlib, os, pytest
from unittest import mock
from fxhost import AppWarning, FunctionHost

def look(host):
    return host.http.get("/api/look").text.split()
"""
STORIES = {
    "a mock of a library": """
@pytest.fixture(params="ab")
def fake(request):
    with mock.patch("json.dumps", wraps=__import__("json").dumps) as fake:
        yield fake

def test_each_has_its_own(fake, function_host):
    assert function_host.module("shop.library").dumps is fake

def test_real(function_host):
    assert function_host.module("shop.library").dumps is __import__("json").dumps
""",
    "a patched constant": """
@pytest.fixture
def low(monkeypatch):
    monkeypatch.setattr("shop.limits.LIMIT", 1)

def test_patched(low, function_host):
    assert look(function_host)[2] == "1"

def test_real(function_host):
    assert look(function_host)[2] == "5"
    assert function_host.module("function_app").LIMIT == 1
""",
    "a mock that lasts": """
@pytest.fixture(scope="module", autouse=True)
def low():
    with mock.patch("shop.limits.LIMIT", 1):
        yield []

@pytest.mark.parametrize("_", "ab")
def test_one_import(low, function_host, _):
    low.append(function_host.module("function_app"))
    assert low[0] is low[-1]
""",
    "a mock that has ended, in a unit test": """
def test_host():
    with mock.patch("json.dumps", wraps=__import__("json").dumps), FunctionHost():
        pass

def test_unit():
    from shop.library import dumps
    assert dumps is __import__("json").dumps
""",
    "what a mock has made": """
@pytest.fixture
def fake():
    with mock.patch("sched.scheduler") as fake:
        yield fake

def test_first(fake, function_host):
    assert function_host.module("shop.library").planner is fake.return_value

def test_unmocked(function_host): ...

def test_mocked_anew(fake):
    with pytest.warns(AppWarning, match="mock of 'scheduler' has no effect"), FunctionHost():
        pass
""",
    "an import of what reads no setting": """
def test_unit(monkeypatch):
    monkeypatch.setenv("REGION", "us")
    import shop.limits

def test_host():
    import shop.limits as ours
    with FunctionHost() as host:
        assert host.module("shop.limits") is ours
""",
    "a first import": """
def test_unit(monkeypatch):
    monkeypatch.setenv("REGION", "us")
    import shop.library

def test_host(function_host):
    assert look(function_host)[0] == "eu"
""",
    "a reload": """
from shop import library

def test_before(function_host):
    assert function_host.module("shop.library") is library

def test_unit():
    with mock.patch.dict(os.environ, REGION="us"):
        importlib.reload(library)

def test_after(function_host):
    assert look(function_host)[0] == "eu"
""",
    "a patch on cached settings": """
from shop.library import get_settings

@pytest.fixture
def on(monkeypatch):
    monkeypatch.setattr(get_settings(), "flag", "on")

@pytest.mark.fxhost(fresh=True)
def test_fresh(on, function_host):
    assert look(function_host)[3] == "on"
""",
}


@pytest.mark.parametrize("story", STORIES)
def test_each_test_gets_what_it_would_alone(project, story):
    shop = {"shop/__init__.py": "", "shop/library.py": LIBRARY, "shop/limits.py": "LIMIT = 5"}
    write_app(project.root, APP, shop)
    config = "[app.settings]\nREGION = 'eu'"
    project.write({"testconfig.toml": config, "test_it.py": HEAD + STORIES[story]})
    outcome = project.pytest("-W", "error::fxhost.AppWarning")
    assert outcome.returncode == 0, outcome.stdout
