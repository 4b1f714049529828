"""Create, read, update and delete todos over HTTP."""

import json
from dataclasses import asdict
from typing import Any

import azure.functions as func

from todo import store
from todo.middleware import correlated

blueprint = func.Blueprint()


@blueprint.route("todos", methods=["GET"])
@correlated
def list_todos(req: func.HttpRequest) -> func.HttpResponse:
    todos = list(store.todos.values())
    if "done" in req.params:
        todos = [todo for todo in todos if todo.done == (req.params["done"] == "true")]
    return reply([asdict(todo) for todo in todos])


@blueprint.route("todos", methods=["POST"])
@correlated
def create_todo(req: func.HttpRequest) -> func.HttpResponse:
    title = fields_of(req).get("title")
    if not isinstance(title, str) or not title:
        return reply({"error": "A todo needs a title."}, 400)
    try:
        return reply(asdict(store.add(title)), 201)
    except store.ListIsFull as error:
        return reply({"error": str(error)}, 409)


@blueprint.route("todos/{id:guid}", methods=["GET"])
@correlated
def get_todo(req: func.HttpRequest) -> func.HttpResponse:
    todo = store.todos.get(req.route_params["id"])
    return reply(asdict(todo)) if todo else func.HttpResponse(status_code=404)


@blueprint.route("todos/{id:guid}", methods=["PATCH"])
@correlated
def update_todo(req: func.HttpRequest) -> func.HttpResponse:
    todo = store.todos.get(req.route_params["id"])
    if todo is None:
        return func.HttpResponse(status_code=404)
    fields = fields_of(req)
    todo.title = str(fields.get("title", todo.title))
    todo.done = bool(fields.get("done", todo.done))
    return reply(asdict(todo))


@blueprint.route("todos/{id:guid}", methods=["DELETE"])
@correlated
def delete_todo(req: func.HttpRequest) -> func.HttpResponse:
    deleted = store.todos.pop(req.route_params["id"], None)
    return func.HttpResponse(status_code=204 if deleted else 404)


def fields_of(req: func.HttpRequest) -> dict[str, Any]:
    try:
        body = req.get_json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def reply(value: object, status: int = 200) -> func.HttpResponse:
    return func.HttpResponse(json.dumps(value), status_code=status, mimetype="application/json")
