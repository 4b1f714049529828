"""An app with a little of every feature, for the `breadth` suite."""

import os

import azure.durable_functions as df
import azure.functions as func
from azure.data.tables import TableServiceClient
from azure.storage.blob import BlobServiceClient
from pydantic import BaseModel

STORAGE = "AzureWebJobsStorage"

app = df.DFApp()


class Parcel(BaseModel):
    id: int
    grams: int


@app.route("parcels", methods=["POST"])
@app.queue_output("queue", queue_name="parcels", connection=STORAGE)
def accept(req: func.HttpRequest, queue: func.Out[str]) -> func.HttpResponse:
    queue.set(Parcel.model_validate_json(req.get_body()).model_dump_json())
    return func.HttpResponse(status_code=202)


@app.queue_trigger("message", queue_name="parcels", connection=STORAGE)
@app.blob_output("label", path="labels/{id}.json", connection=STORAGE)
def print_label(message: func.QueueMessage, label: func.Out[bytes]) -> None:
    label.set(message.get_body())


@app.blob_trigger("label", path="labels/{name}", connection=STORAGE)
@app.service_bus_queue_output("vans", queue_name="vans", connection="Bus")
def load(label: func.InputStream, vans: func.Out[str]) -> None:
    vans.set(label.read().decode())


@app.service_bus_queue_trigger("message", queue_name="vans", connection="Bus")
async def deliver(message: func.ServiceBusMessage) -> None:
    Parcel.model_validate_json(message.get_body())


@app.timer_trigger("timer", schedule="0 0 * * * *")
def sweep(timer: func.TimerRequest) -> None:
    pass


@app.route("files/{name}", methods=["PUT"])
def file_away(req: func.HttpRequest) -> func.HttpResponse:
    name = req.route_params["name"]
    blobs = BlobServiceClient.from_connection_string(os.environ[STORAGE])
    blobs.get_blob_client("files", name).upload_blob(req.get_body())
    tables = TableServiceClient.from_connection_string(os.environ[STORAGE])
    tables.create_table_if_not_exists("files").upsert_entity({"PartitionKey": "", "RowKey": name})
    return func.HttpResponse(status_code=201)


@app.orchestration_trigger(context_name="context")
def weigh_all(context: df.DurableOrchestrationContext):
    weights = [context.call_activity("weigh", number) for number in range(context.get_input())]
    return sum((yield context.task_all(weights)))


@app.activity_trigger(input_name="number")
def weigh(number: int) -> int:
    return 1
