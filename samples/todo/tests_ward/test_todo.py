from fxhost import FunctionHost

from todo import store
from ward import fixture, test


@fixture
def host():
    store.todos.clear()
    with FunctionHost() as host:
        yield host


@test("a created todo is listed")
def _(host=host):
    created = host.http.post("/api/todos", json={"title": "Buy milk"}).json()

    assert host.http.get("/api/todos").json() == [created]


@test("an import adds a todo and sends a receipt")
def _(host=host):
    run = host.invoke("import_todo", {"title": "Buy milk"})

    assert run.outputs["receipt"].json()["imported"] in store.todos
