"""What a test assigns through a reference to the shared copy reaches a fresh one."""

import importlib
import sys
from unittest import mock

import pytest
from fastapi.testclient import TestClient

from fxhost import AppWarning, FunctionHost
from tests.functions.conftest import write_app

APP = """
    import dataclasses, enum
    from fastapi import Depends, FastAPI
    from pydantic import BaseModel

    class Mode(enum.Enum):
        REAL, FAKE = "real", "fake"

    class Settings(BaseModel, validate_assignment=True):
        flag: bool = False

    class Holder:
        client = None

    @dataclasses.dataclass(frozen=True)
    class Frozen:
        value: int = 1

    REGION = os.getenv("REGION")
    FLAG, mode, calls = False, Mode.REAL, 0
    settings, holder, frozen = Settings(), Holder(), Frozen()
    clients = {"shop": Holder()}
    api = FastAPI()
    api.state.db = "real"

    def user():
        return "real"

    @api.get("/look")
    def look(name=Depends(user)):
        global calls
        calls += 1
        return {
            "user": name,
            "region": REGION,
            "calls": calls,
            "FLAG": FLAG,
            "is_fake": mode is Mode.FAKE,
            "flag": settings.flag,
            "client": holder.client and holder.client(),
            "shop": clients["shop"].client,
            "db": api.state.db,
        }

    app = func.AsgiFunctionApp(api)
"""
HOST_JSON = '{"version": "2.0", "extensions": {"http": {"routePrefix": ""}}}'


@pytest.fixture
def folder(tmp_path):
    return write_app(tmp_path, APP, {"host.json": HOST_JSON})


@pytest.fixture
def held(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    yield importlib.import_module("function_app")
    del sys.modules["function_app"]


@pytest.fixture
def fresh(folder, held):
    with FunctionHost(folder, settings={"REGION": "eu"}) as host:
        yield host


def look(host, *names):
    return [host.http.get("/look").json()[name] for name in names]


def test_assignments_are_carried_over_until_they_are_undone(held, fresh):
    names = "FLAG", "is_fake", "flag", "client", "shop", "db", "region"
    held.FLAG = held.settings.flag = True
    held.mode, held.REGION = held.Mode.FAKE, "test"
    held.holder.client = mock.MagicMock(return_value="fake")
    held.clients["shop"].client = held.api.state.db = "fake"
    assert look(fresh, *names) == [True, True, True, "fake", "fake", "fake", "test"]
    assert {str(call) for call in held.holder.client.mock_calls} == {"call()", "call.__bool__()"}
    held.FLAG = held.settings.flag = False
    held.mode, held.REGION = held.Mode.REAL, None
    del held.holder.client, held.clients["shop"].client
    held.api.state.db = "real"
    assert look(fresh, *names) == [False, False, False, None, None, "real", "eu"]


@pytest.mark.parametrize("app", ["held", "fresh"])
@pytest.mark.parametrize("dependency", ["held", "fresh"])
def test_a_dependency_is_overridden_by_way_of_either_copy(held, fresh, app, dependency):
    copies = {"held": held, "fresh": fresh.module("function_app")}
    api, user = copies[app].api, copies[dependency].user
    for _ in range(2):
        api.dependency_overrides[user] = lambda: "fake"
        assert look(fresh, "user") == ["fake"]
        api.dependency_overrides = {}
        assert look(fresh, "user") == ["real"]


def test_a_fake_from_before_the_start_is_carried_over_and_other_state_is_not(folder, held):
    held.holder.client, held.calls = (lambda: "fake"), 7
    held.api.dependency_overrides[held.user] = lambda: "fake"
    with FunctionHost(folder, fresh=True) as host:
        assert look(host, "calls", "client", "user") == [1, "fake", "fake"]
        held.holder.client = None
        held.api.dependency_overrides.clear()
        assert look(host, "client", "user") == [None, "real"]


def test_what_another_host_does_to_the_shared_copy_stays_there(folder, held, fresh):
    with FunctionHost(folder) as shared:
        held.FLAG = True
        assert look(shared, "calls", "calls", "calls") == [1, 2, 3]
        assert look(fresh, "calls", "FLAG", "region") == [1, True, "eu"]


def test_what_a_library_builds_in_the_shared_copy_stays_there(held, fresh):
    assert TestClient(held.api).get("/look").json()["region"] is None
    assert look(fresh, "region") == ["eu"]


def test_an_assignment_that_cannot_be_carried_over_is_reported_once(held, fresh):
    object.__setattr__(held.frozen, "value", 2)
    with pytest.warns(AppWarning, match=r"function_app\.frozen cannot be carried") as caught:
        look(fresh, "calls", "calls")
    assert len(caught) == 1


def test_a_mock_is_reported_when_the_app_runs_in_another_process(folder, held):
    with FunctionHost(folder, worker="process") as host, mock.patch("os.linesep", "?"):
        with mock.patch.object(held, "FLAG", True):
            pass
        with mock.patch.object(held.holder, "client"), pytest.warns(AppWarning) as caught:
            look(host, "calls", "calls")
    assert [str(warning.message).partition(" does not reach")[0] for warning in caught] == [
        "A mock on function_app.holder"
    ]
