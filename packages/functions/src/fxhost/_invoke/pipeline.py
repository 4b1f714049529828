"""One attempt of one function."""

import time
import uuid

from fxhost import _rpc as rpc
from fxhost._app.functions import RETURN, Function
from fxhost._invoke.invocation import Delivery, Invocation
from fxhost._worker.channel import Channel


class Pipeline:
    """Runs functions for every kind of trigger. It blocks, and any thread may call it."""

    def __init__(self, worker: Channel) -> None:
        self._worker = worker
        self.invocations: list[Invocation] = []

    def run(self, function: Function, delivery: Delivery) -> Invocation:
        """Run one attempt. Its failure is recorded, not raised."""
        invocation = Invocation(function.name, delivery.invocation_id or str(uuid.uuid4()))
        self.invocations.append(invocation)
        message = rpc.StreamingMessage()
        request = message.invocation_request
        request.invocation_id = invocation.id
        request.function_id = function.id
        request.input_data.add(name=function.trigger.name, data=delivery.data)
        for key, value in delivery.metadata.items():
            request.trigger_metadata[key].CopyFrom(value)
        started = time.perf_counter()
        reply, invocation.error = self._worker.invoke(message, invocation.logs.append)
        invocation.duration = time.perf_counter() - started
        response = reply.invocation_response
        invocation.wire = {output.name: output.data for output in response.output_data}
        if response.HasField("return_value"):
            invocation.wire[RETURN] = response.return_value
        return invocation
