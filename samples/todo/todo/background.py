"""The functions that nobody calls: a timer, and a queue consumer."""

import json
import logging

import azure.functions as func

from todo import store

blueprint = func.Blueprint()


@blueprint.timer_trigger("timer", schedule="0 */5 * * * *")
def heartbeat(timer: func.TimerRequest) -> None:
    logging.info("Alive, with %d todos", len(store.todos))


@blueprint.queue_trigger("message", queue_name="todo-imports", connection="AzureWebJobsStorage")
@blueprint.queue_output("receipt", queue_name="todo-receipts", connection="AzureWebJobsStorage")
def import_todo(message: func.QueueMessage, receipt: func.Out[str]) -> None:
    todo = store.add(message.get_json()["title"])
    receipt.set(json.dumps({"imported": todo.id}))
