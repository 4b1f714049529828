"""What a host or its app sets is that host's alone. What a test sets, every open host sees."""

import os
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fxhost import FunctionHost
from tests.functions.conftest import write_app

NAMES = ("BOTH", "ONLY_A", "ONLY_B", "NEITHER")
OWN = {"a": {"BOTH": "a", "ONLY_A": "1"}, "b": {"BOTH": "b", "ONLY_B": "1"}}
APP = f"""
    @app.route()
    def env(req):
        os.environ.update(req.params)
        seen = {{name: os.environ[name] for name in {NAMES} if name in os.environ}}
        return func.HttpResponse(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = write_app(tmp_path_factory.mktemp("app"), APP)
    return lambda name: FunctionHost(folder, settings=OWN[name], fresh=False)


@pytest.fixture(autouse=True)
def nothing_is_left(host):
    before = {**os.environ, "PYTEST_CURRENT_TEST": mock.ANY}
    yield
    host("a").start().close()
    assert dict(os.environ) == before


def seen(host, **sets):
    return host.http.get("/api/env", params=sets).json()


@pytest.mark.parametrize("name", NAMES)
def test_a_change_is_undone_for_one_host_while_the_other_is_in_use(host, name):
    with host("a") as a, host("b") as b:
        seen(a)
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setenv(name, "test")
            assert [seen(a), seen(b)] == [OWN[which] | {name: "test"} for which in "ab"]
        assert [seen(b), seen(a)] == [OWN["b"], OWN["a"]]


@pytest.mark.parametrize("name", ["BOTH", "NEITHER"])
def test_a_change_outlasts_the_host_that_was_open_when_it_was_made(host, name):
    with pytest.MonkeyPatch.context() as wider:
        with host("a") as a:
            wider.setenv(name, "wider")
            seen(a)
        assert {n: os.environ[n] for n in NAMES if n in os.environ} == {name: "wider"}


def test_a_copy_of_the_environment_that_is_restored_late_brings_no_setting_back(host):
    with host("a"):
        patch = mock.patch.dict(os.environ, NEITHER="test")
        patch.start()
    patch.stop()
    with host("b") as b:
        assert seen(b) == OWN["b"]


def test_what_an_app_sets_is_for_its_own_host(host):
    with host("a") as a, host("b") as b:
        seen(a, NEITHER="app")
        assert [seen(b), seen(a)] == [OWN["b"], OWN["a"] | {"NEITHER": "app"}]


def test_a_host_starts_under_a_mocked_environment(tmp_path):
    folder = write_app(tmp_path, APP)
    with mock.patch("os.environ", {"BOTH": "mocked"}), FunctionHost(folder) as host:
        assert seen(host) == {"BOTH": "mocked"}


CHANGE = st.tuples(st.sampled_from(NAMES), st.sampled_from(["x", "y", None]))


@pytest.mark.parametrize("style", ["setenv", "patch.dict"])
@settings(max_examples=40)
@example(steps=[("BOTH", "y"), "a", ("ONLY_A", "y"), "a", "undo", "undo", "a"])
@given(steps=st.lists(st.sampled_from(["a", "b", "undo"]) | CHANGE, max_size=12))
def test_each_host_sees_its_settings_under_the_changes_in_force(host, style, steps):
    changes, undos = [], []
    with host("a") as a, host("b") as b:
        hosts = {"a": a, "b": b}
        for step in [*steps, *["undo", "a", "b"] * (len(steps) // 2), *["undo"] * 12, "a", "b"]:
            if step in hosts:
                expected = OWN[step] | dict(changes)
                assert seen(hosts[step]) == {n: v for n, v in expected.items() if v}
            elif step == "undo" and undos:
                changes.pop()
                undos.pop()()
            elif step != "undo" and is_a_change(*step, dict(changes)):
                changes.append(step)
                undos.append(change(style, *step))


def is_a_change(name, value, changes):
    """To remove a variable that the test has set cannot be told from undoing that."""
    return value != os.getenv(name) and (value or name not in changes)


def change(style, name, value):
    if style == "setenv":
        patch = pytest.MonkeyPatch()
        patch.setenv(name, value) if value else patch.delenv(name)
        return patch.undo
    patch = mock.patch.dict(os.environ)
    patch.start()
    os.environ.update({name: value}) if value else os.environ.pop(name)
    return patch.stop
