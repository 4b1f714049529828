from datetime import timedelta

import azure.durable_functions as df
import azure.functions as func

app = df.DFApp()

PRICES = {"pen": 2, "desk": 400}
NEEDS_APPROVAL = 1000
SHIPPED = df.EntityId("counter", "shipped")


class UnknownProduct(Exception):
    pass


@app.route("orders", methods=["POST"])
@app.durable_client_input(client_name="client")
async def place_order(req: func.HttpRequest, client) -> func.HttpResponse:
    order = req.get_json()
    instance_id = await client.start_new("fulfil", f"order-{order['id']}", order)
    return client.create_check_status_response(req, instance_id)


@app.orchestration_trigger(context_name="context")
def fulfil(context: df.DurableOrchestrationContext):
    order = context.get_input()
    prices = [context.call_activity("price", line) for line in order["lines"]]
    total = sum((yield context.task_all(prices)))

    if total >= NEEDS_APPROVAL:
        context.set_custom_status(f"{total} awaits approval")
        decision = yield context.call_sub_orchestrator("approve", None, f"approval-{order['id']}")
        context.set_custom_status(decision)
        if decision != "approved":
            return {"outcome": decision}

    retry = df.RetryOptions(first_retry_interval_in_milliseconds=60_000, max_number_of_attempts=3)
    payment = yield context.call_activity_with_retry("charge", retry, total)
    parcel = yield context.call_activity("ship", payment)
    context.signal_entity(SHIPPED, "add", 1)
    return {"outcome": "shipped", "total": total, "parcel": parcel}


@app.orchestration_trigger(context_name="context")
def approve(context: df.DurableOrchestrationContext):
    deadline = context.create_timer(context.current_utc_datetime + timedelta(days=3))
    decision = context.wait_for_external_event("decision")
    if (yield context.task_any([decision, deadline])) is deadline:
        return "expired"
    deadline.cancel()
    return "approved" if decision.result["approved"] else "rejected"


@app.activity_trigger(input_name="line")
def price(line: dict) -> int:
    if line["product"] not in PRICES:
        raise UnknownProduct(line["product"])
    return PRICES[line["product"]] * line["quantity"]


@app.activity_trigger(input_name="amount")
def charge(amount: int) -> str:
    return f"payment-of-{amount}"


@app.activity_trigger(input_name="payment")
@app.queue_output("label", "labels", "AzureWebJobsStorage")
def ship(payment: str, label: func.Out[str]) -> str:
    label.set(payment)
    return f"parcel-for-{payment}"


@app.entity_trigger(context_name="context")
def counter(context: df.DurableEntityContext):
    count = context.get_state(lambda: 0)
    if context.operation_name == "add":
        count += context.get_input()
    context.set_state(count)
    context.set_result(count)
