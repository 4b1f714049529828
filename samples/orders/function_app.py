import json
import logging

import azure.functions as func

STORAGE = "AzureWebJobsStorage"

app = func.FunctionApp()


class UnknownProduct(Exception):
    pass


@app.route("orders", methods=["POST"])
@app.queue_output("orders", queue_name="orders", connection=STORAGE)
def place(req: func.HttpRequest, orders: func.Out[str]) -> func.HttpResponse:
    order = req.get_json()
    if not {"id", "sku"} <= order.keys():
        return func.HttpResponse("An order needs an id and a sku.", status_code=400)
    orders.set(json.dumps(order))
    return func.HttpResponse(status_code=202)


@app.queue_trigger("msg", queue_name="orders", connection=STORAGE)
@app.blob_input("price", path="prices/{sku}.json", connection=STORAGE)
@app.blob_output("receipt", path="receipts/{id}.json", connection=STORAGE)
def bill(msg: func.QueueMessage, price: str, receipt: func.Out[str]) -> None:
    order = msg.get_json()
    if price is None:
        raise UnknownProduct(order["sku"])
    receipt.set(json.dumps({"total": json.loads(price)["price"] * order.get("quantity", 1)}))


@app.blob_trigger("receipt", path="receipts/{order}.json", connection=STORAGE)
@app.table_output(
    "sale", table_name="Sales", partition_key="sales", row_key="{order}", connection=STORAGE
)
def archive(receipt: func.InputStream, sale: func.Out[str]) -> None:
    sale.set(receipt.read().decode())


@app.queue_trigger("msg", queue_name="orders-poison", connection=STORAGE)
@app.blob_output("failed", path="failed/{id}.json", connection=STORAGE)
def set_aside(msg: func.QueueMessage, failed: func.Out[bytes]) -> None:
    logging.warning("Could not bill order %s", msg.get_json()["id"])
    failed.set(msg.get_body())


@app.timer_trigger("timer", schedule="%REPORT_SCHEDULE%")
@app.table_input("sales", table_name="Sales", connection=STORAGE)
@app.blob_output("summary", path="reports/{DateTime:yyyy-MM-dd}.json", connection=STORAGE)
def report(timer: func.TimerRequest, sales: str, summary: func.Out[str]) -> None:
    totals = [sale["total"] for sale in json.loads(sales)]
    summary.set(json.dumps({"orders": len(totals), "revenue": sum(totals)}))
