"""The client binding and the management links, with no port."""

import asyncio
import json
from datetime import timedelta

import pytest

from fxhost import OrchestrationFailedError
from tests.functions.durable.conftest import NOW, V2, calls, job

ROOT = "/runtime/webhooks/durabletask"


@pytest.fixture
def client(host):
    """`client(method, *arguments)` calls the SDK's client inside the app."""
    return lambda method, *arguments: host.http.post(f"/api/client/{method}", json=arguments).json()


@pytest.fixture
def links(host):
    """`links(name, input)` calls the starter, and returns what it answers."""

    def links(name, input=None, **params):
        response = host.http.post(f"/api/start/{name}", json=input, params=params)
        assert response.status_code == 202
        assert response.headers["Location"] == response.json()["statusQueryGetUri"]
        return response.json()

    return links


def test_polling_the_status_link_runs_the_orchestration(host, links):
    started = links("chain", 3, id="c1")
    response = host.client(key=None).get(started["statusQueryGetUri"])
    assert response.status_code == 200
    assert response.json() == {
        "name": "chain",
        "instanceId": "c1",
        "runtimeStatus": "Completed",
        "input": 3 if V2 else "3",
        "customStatus": None,
        "output": 12,
        "createdTime": "2020-01-01T12:00:00Z",
        "lastUpdatedTime": "2020-01-01T12:00:00Z",
    }
    assert host.client(key=None).get(f"{ROOT}/instances/c1").status_code == 401


def test_time_passes_for_a_poller_as_retry_after_says(host, links):
    link = links("sleeper", {"seconds": 12})["statusQueryGetUri"]
    responses = [host.http.get(link) for _ in range(4)]
    assert [each.status_code for each in responses] == [202, 202, 202, 200]
    assert responses[0].headers["Retry-After"] == "5"
    assert host.clock.now == NOW + timedelta(seconds=12)


def test_polling_never_lets_a_timeout_beat_an_event(host, links):
    started = links("approval")
    for _ in range(3):
        status = host.http.get(started["statusQueryGetUri"]).json()
    assert (status["runtimeStatus"], status["customStatus"]) == ("Running", {"stage": "waiting"})
    assert host.clock.now == NOW
    link = started["sendEventPostUri"].format(eventName="decision")
    assert host.http.post(link, content="yes").status_code == 400
    assert host.http.post(link, json={"by": "Ada"}).status_code == 202
    assert host.http.get(started["statusQueryGetUri"]).json()["output"] == {"by": "Ada"}
    assert host.http.post(link, json=1).status_code == 410


def test_polling_again_runs_the_queue_function_that_is_awaited(host, links):
    link = links("reviewed")["statusQueryGetUri"]
    assert [host.http.get(link).status_code for _ in range(2)] == [202, 200]


def test_the_other_links_work(host, links):
    started = links("approval", id="a 1")

    def follow(name):
        code = host.http.post(started[f"{name}PostUri"].format(text="why")).status_code
        return code, host.http.get(started["statusQueryGetUri"]).json()["runtimeStatus"]

    assert follow("resume") == (500, "Running")
    assert follow("rewind") == (500, "Running")
    assert follow("suspend") == (202, "Suspended")
    assert follow("suspend") == (500, "Suspended")
    assert follow("resume") == (202, "Running")
    assert follow("terminate") == (202, "Terminated")
    assert follow("terminate") == follow("rewind") == (410, "Terminated")
    assert host.http.get(started["statusQueryGetUri"]).json()["output"] == "why"
    restarted = host.http.post(started["restartPostUri"]).json()
    assert host.durable.get(restarted["id"]).status == "Running"
    assert host.http.delete(started["purgeHistoryDeleteUri"]).json() == {"instancesDeleted": 1}
    assert host.http.get(started["statusQueryGetUri"]).status_code == 404


def test_a_failed_instance_is_a_200_unless_asked_otherwise(host, links):
    link = links("raises")["statusQueryGetUri"]
    response = host.http.get(link)
    assert (response.status_code, response.json()["runtimeStatus"]) == (200, "Failed")
    assert response.json()["output"] == "Orchestrator function 'raises' failed: at once"
    assert host.http.get(f"{link}&returnInternalServerErrorOnFailure=true").status_code == 500


def test_the_status_link_shows_history(host):
    started = host.http.post(f"{ROOT}/orchestrators/approval/h1").json()
    host.http.post(f"{ROOT}/INSTANCES/h1/RaiseEvent/decision", json=5)
    host.durable.start("chain", 1, instance_id="h2")
    flags = {"showHistory": True, "showHistoryOutput": True, "showInput": False}
    status = host.http.get(f"{ROOT}/instances/h2", params=flags).json()
    assert status["input"] is None
    events = [
        (e["EventType"], e.get("FunctionName"), e.get("Result")) for e in status["historyEvents"]
    ]
    assert events == [
        ("ExecutionStarted", "chain", None),
        ("TaskCompleted", "double", 2),
        ("TaskCompleted", "double", 4),
        ("ExecutionCompleted", None, 4),
    ]
    assert host.http.get(started["statusQueryGetUri"]).json()["output"] == 5


def test_a_page_of_instances_hides_no_failure_on_another(host):
    host.durable.start("identity", instance_id="a")
    host.durable.start("raises", instance_id="b")
    host.http.get(f"{ROOT}/instances?top=1")
    with pytest.raises(OrchestrationFailedError, match="at once"):
        host.drain()


def test_a_list_of_instances_comes_in_pages(host):
    for instance_id in ["0", "1", "2", "other"]:
        host.durable.start("identity", instance_id=instance_id)
    pages, headers = [], {}
    while headers is not None:
        response = host.http.get(f"{ROOT}/instances?top=1&runtimeStatus=completed", headers=headers)
        pages += [[each["instanceId"] for each in response.json()]]
        token = response.headers.get("x-ms-continuation-token")
        headers = token and {"x-ms-continuation-token": token}
    assert pages == [["0"], ["1"], ["2"], ["other"]]
    assert len(host.http.get(f"{ROOT}/instances?instanceIdPrefix=ot").json()) == 1


@pytest.mark.parametrize(
    ("method", "path", "content", "code"),
    [
        ("POST", "orchestrators/nothing", "", 400),
        ("POST", "orchestrators/chain/a%2Fb", "", 400),
        ("POST", "orchestrators/chain", "{", 400),
        ("POST", "instances/nobody/terminate", "", 404),
        ("POST", "instances/nobody/restart", "", 400),
        ("POST", "instances/nobody/dance", "", 400),
        ("GET", "instances?createdTimeFrom=yesterday", "", 400),
        ("DELETE", "instances", "", 400),
        ("DELETE", "instances?createdTimeFrom=2000-01-01", "", 404),
        ("POST", "entities/nothing/k?op=add", "1", 400),
        ("GET", "entities/counter/k", "", 404),
        ("PUT", "", "", 400),
    ],
)
def test_a_bad_request_is_answered_as_azure_does(host, method, path, content, code):
    response = host.http.request(method, f"{ROOT}/{path}", content=content)
    assert response.status_code == code
    assert response.json()["ExceptionMessage"]


@pytest.mark.parametrize(
    ("name", "input", "code", "seconds"),
    [
        ("chain", 1, 200, 0),
        ("sleeper", {"seconds": 4}, 200, 4),
        ("sleeper", {"seconds": 11}, 202, 10),
        ("collector", ["go"], 202, 0),
    ],
)
def test_a_starter_waits_for_completion_on_the_virtual_clock(host, name, input, code, seconds):
    response = host.http.post(f"/api/start/{name}?wait=1", json=input)
    assert response.status_code == code
    assert code == 202 or response.json() == 4
    assert host.clock.now == NOW + timedelta(seconds=seconds)


async def test_many_starters_wait_at_once(host):
    requests = [host.async_http.post("/api/start/chain?wait=1", json=n) for n in range(1, 9)]
    assert [response.json() for response in await asyncio.gather(*requests)] == [*range(4, 36, 4)]


def test_the_client_reads_a_status(client):
    assert client("start_new", "chain", "c1", 2) == "c1"
    assert client("get_status", "c1") == ["c1", "Completed", 8]
    assert client("get_status", "nobody") is None


def test_the_clients_event_arrives_quoted_on_1x(host, client):
    approval = host.durable.start("approval")
    client("raise_event", approval.id, "decision", {"ok": True})
    assert approval.result() == ({"ok": True} if V2 else json.dumps({"ok": True}))


def test_the_client_suspends_resumes_terminates_and_restarts(host, client):
    approval = host.durable.start("approval")
    statuses = []
    for method in ("suspend", "resume", "terminate"):
        client(method, approval.id, "because")
        statuses.append(approval.status)
    assert statuses == ["Suspended", "Running", "Terminated"]
    assert client("get_status", approval.id)[2] == "because"
    client("restart", approval.id, False)
    assert approval.result() == "timed out"


def test_the_client_is_refused_as_in_azure(host, client):
    client("start_new", "approval", "one")
    with pytest.raises(Exception, match="'one' exists"):
        client("start_new", "approval", "one")
    with pytest.raises(Exception, match="NOT_FOUND" if V2 else "No instance with ID nobody"):
        client("raise_event", "nobody", "go")
    if V2:
        assert host.durable.get(client("start_new", "nothing")).status == "Failed"
    else:
        with pytest.raises(Exception, match="no orchestrator 'nothing'"):
            client("start_new", "nothing")


@pytest.mark.parametrize(
    ("name", "make_input", "output", "attempts"),
    [
        ("call", lambda: ["flaky", job(2)], 2, 2),
        ("fan_out", lambda: ["flaky", [job(2), job(1), job(2)]], [2, 1, 2], 5),
        ("parent", lambda: ["call", ["flaky", job(2)]], 2, 2),
        ("children", lambda: ["call", [["flaky", job(n)] for n in (2, 1)]], [2, 1], 3),
    ],
)
def test_rewinding_runs_only_what_failed(host, client, name, make_input, output, attempts):
    orchestration = host.durable.start(name, make_input())
    assert orchestration.status == "Failed"
    client("rewind", orchestration.id, "fixed")
    assert orchestration.result() == output
    assert len(calls(host, "flaky")) == attempts


def test_a_retried_activity_cannot_be_rewound_as_in_azure(host, client):
    retrying = host.durable.start("retrying", job(4))
    host.clock.advance(timedelta(hours=1), raise_errors=False)
    client("rewind", retrying.id, "fixed")
    with pytest.raises(OrchestrationFailedError, match="Azure cannot rewind this orchestration"):
        retrying.result()
    assert "orchestration rewound" in str(retrying.history)


def test_an_orchestrator_that_fails_by_itself_fails_again_when_rewound(host, client):
    raises = host.durable.start("raises")
    client("rewind", raises.id, "hope")
    assert raises.status == "Failed"
    assert len(calls(host, "raises")) == 2


def test_the_client_queries_and_purges(host, client):
    host.durable.start("identity", 1, instance_id="old")
    host.clock.advance(timedelta(hours=1))
    host.durable.start("identity", 2, instance_id="new")
    host.durable.start("approval", instance_id="open")
    later = (NOW + timedelta(minutes=1)).isoformat()
    assert [each[0] for each in client("get_status_all")] == ["new", "old", "open"]
    assert client("get_status_by", later, ["Completed"]) == [["new", "Completed", 2]]
    assert client("purge_instance_history_by", later, ["Completed"]) == 1
    assert [client("purge_instance_history", "old") for _ in range(2)] == [1, 0]
    assert [each.id for each in host.durable.orchestrations] == ["open"]


def test_a_failure_that_was_purged_is_not_raised_later(host, client):
    host.durable.start("raises")
    assert client("purge_instance_history_by", NOW.isoformat(), ["Failed"]) == 1
    assert host.drain() == []


def test_the_client_signals_and_reads_an_entity(client):
    assert client("read_entity_state", ["Counter", "k"]) == [False, None]
    client("signal_entity", ["Counter", "k"], "add", 5)
    assert client("read_entity_state", ["Counter", "k"]) == [True, 5]
