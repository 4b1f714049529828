import pytest
from todo import store


def test_a_todo_is_created_updated_and_deleted(function_host):
    http = function_host.http

    created = http.post("/api/todos", json={"title": "Buy milk"})
    assert created.status_code == 201
    url = f"/api/todos/{created.json()['id']}"

    assert http.patch(url, json={"done": True}).json()["done"] is True
    assert http.get(url).json()["title"] == "Buy milk"
    assert http.delete(url).status_code == 204
    assert http.get(url).status_code == 404


def test_the_list_can_be_filtered(function_host):
    store.add("Buy milk")
    store.add("Walk the dog").done = True

    response = function_host.http.get("/api/todos", params={"done": "true"})

    assert [todo["title"] for todo in response.json()] == ["Walk the dog"]


@pytest.mark.parametrize("body", ["", "[]", '{"title": ""}'], ids=["empty", "list", "blank"])
def test_a_todo_needs_a_title(function_host, body):
    assert function_host.http.post("/api/todos", content=body).status_code == 400


@pytest.mark.fxhost(settings={"TODO_LIMIT": "1"})
def test_a_full_list_takes_no_more(function_host):
    store.add("Buy milk")

    assert function_host.http.post("/api/todos", json={"title": "More"}).status_code == 409


def test_a_caller_needs_a_key(function_host):
    assert function_host.client(key=None).get("/api/todos").status_code == 401


def test_the_correlation_id_is_logged_and_sent_back(function_host):
    response = function_host.http.get("/api/todos", headers={"x-correlation-id": "abc"})

    assert response.headers["x-correlation-id"] == "abc"
    assert function_host.invocations[0].logs[0].message == "Request abc"
