import json
import os
from contextlib import suppress

import azure.functions as func
from azure.core.exceptions import ResourceExistsError
from azure.storage.queue import QueueClient, TextBase64EncodePolicy
from azurefunctions.extensions.bindings.blob import BlobClient, ContainerClient

STORAGE = "AzureWebJobsStorage"

app = func.FunctionApp()

# A queue trigger expects base64, which the SDK does not use unless it is told to.
archived = QueueClient.from_connection_string(
    os.environ[STORAGE], "archived", message_encode_policy=TextBase64EncodePolicy()
)
with suppress(ResourceExistsError):
    archived.create_queue()


@app.blob_trigger("upload", path="uploads/{name}", connection=STORAGE)
@app.blob_input("container", path="archive", connection=STORAGE)
def archive(upload: BlobClient, container: ContainerClient) -> None:
    with suppress(ResourceExistsError):
        container.create_container()
    copy = container.get_blob_client(upload.blob_name)
    if not copy.exists():
        copy.start_copy_from_url(upload.url)
        archived.send_message(json.dumps({"name": upload.blob_name}))


@app.queue_trigger("message", queue_name="archived", connection=STORAGE)
@app.blob_input("document", path="archive/{name}", connection=STORAGE)
@app.blob_output("summary", path="summaries/{name}.json", connection=STORAGE)
def summarize(message: func.QueueMessage, document: str, summary: func.Out[str]) -> None:
    summary.set(json.dumps({"words": len(document.split())}))
