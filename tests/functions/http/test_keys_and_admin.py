import pytest

from fxhost import FunctionHost
from tests.functions.conftest import write_app

APP = """
    for level in ("anonymous", "function", "admin"):
        app.function_name(f"is_{level}")(app.route(auth_level=level)(lambda req: "ran"))

    @app.route()
    def off(req):
        return "ran"

    @app.queue_trigger("message", "jobs", "AzureWebJobsStorage")
    def work(message: func.QueueMessage):
        logging.info(message.get_body().decode())
        assert message.get_body() != b"bad"

    @app.warm_up_trigger("warmup")
    def warm(warmup):
        pass

    @app.route()
    def _invalid(req):
        return "never"
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = write_app(tmp_path_factory.mktemp("app"), APP)
    with FunctionHost(folder, settings={"AzureWebJobs.off.Disabled": "TRUE"}, strict=False) as host:
        yield host


@pytest.fixture
def host(shared):
    shared.reset()
    return shared


@pytest.mark.parametrize(
    ("level", "admitted"),
    [
        ("anonymous", {"none", "wrong", "function", "system", "master"}),
        ("function", {"function", "master"}),
        ("admin", {"master"}),
    ],
)
def test_an_auth_level_admits_its_own_keys(host, level, admitted):
    keys = {"none": None, "wrong": "wrong", **host.keys._asdict()}
    statuses = {
        name: host.client(key=key).get(f"/api/is_{level}").status_code for name, key in keys.items()
    }
    assert statuses == {name: 200 if name in admitted else 401 for name in keys}
    assert host.http.get(f"/api/is_{level}").text == "ran"


def test_a_code_counts_only_without_the_header(host):
    url = f"/api/is_function?code={host.keys.function}"
    assert host.client(key=None).get(url).status_code == 200
    assert host.client(key="wrong").get(url).status_code == 401
    assert host.http.get("/api/is_function?code=wrong").status_code == 401


def test_a_missing_key_is_explained(host):
    response = host.client(key=None).get("/api/is_function")
    assert response.content == b""
    assert "function_app.py:6: 'is_function' has the auth level" in response.extensions["fxhost"]


def test_a_disabled_function_is_404_except_to_the_master_key(host):
    assert host.functions["off"].disabled
    assert host.client(key=None).get("/api/off").status_code == 401
    assert host.http.get("/api/off").status_code == 404
    assert host.client(key=host.keys.master).get("/api/off").text == "ran"


def test_an_admin_request_runs_any_function(host):
    assert host.http.post("/admin/functions/WORK", json={"input": "hello"}).status_code == 202
    assert [record.message for record in host.invocations[0].logs] == ["hello"]
    quiet = host.client(raise_errors=False)
    assert quiet.post("/admin/functions/work", json={"input": "bad"}).status_code == 202
    with pytest.raises(AssertionError):
        host.http.post("/admin/functions/work", json={"input": "bad"})


def test_an_admin_request_needs_the_master_key_a_function_and_json(host):
    url = "/admin/functions/work"
    assert host.client(key=host.keys.function).post(url, json={}).status_code == 401
    assert host.http.post("/admin/functions/other", json={}).status_code == 404
    assert host.http.post(url, content="{}").status_code == 415
    assert host.http.post(url, json=[1]).status_code == 400
    assert not host.invocations


def test_the_admin_endpoints_describe_the_host(host):
    assert "work" in [function["name"] for function in host.http.get("/admin/functions").json()]
    assert (
        host.http.get("/admin/functions/work").json()["config"]["bindings"][0]["queueName"]
        == "jobs"
    )
    assert host.http.get("/admin/functions/work/status").json() == {}
    [error] = host.http.get("/admin/functions/_invalid/status").json()["errors"]
    assert "is not a valid function name" in error
    assert host.http.get("/admin/host/status").json()["state"] == "Running"
    assert host.client(key=None).get("/admin/host/ping").status_code == 200


def test_warmup_needs_no_key_and_runs_once(host):
    for _ in range(2):
        assert host.client(key=None).get("/admin/warmup").status_code == 200
    assert [run.function for run in host.invocations] == ["warm"]
