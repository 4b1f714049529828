"""Durable Functions, on whichever line of the SDK is installed."""

import logging
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.harness import Row, race
from fxhost import FunctionHost

APP = """
import azure.durable_functions as df

app = df.DFApp()

@app.activity_trigger(input_name="value")
def double(value):
    return value * 2

@app.orchestration_trigger(context_name="context")
def chain(context):
    first = yield context.call_activity("double", context.get_input())
    return (yield context.call_activity("double", first))

@app.orchestration_trigger(context_name="context")
def fan_out(context):
    tasks = [context.call_activity("double", 1) for _ in range(context.get_input())]
    return sum((yield context.task_all(tasks)))
"""


def rows(folder: Path) -> Iterator[Row]:
    (folder / "function_app.py").write_text(APP, encoding="utf-8")
    line = f"{version('azure-functions-durable').partition('.')[0]}.x"
    with FunctionHost(folder) as host:

        def orchestrate(name: str, value: int, expected: int) -> Callable[[], None]:
            def run() -> None:
                assert host.durable.start(name, value).result() == expected
                host.reset()

            return run

        if line != "1.x":
            with in_memory_backend() as peer:
                ours, theirs = race(orchestrate("chain", 3, 12), peer, calls=50)
            peer_name = "durabletask's InMemoryOrchestrationBackend"
            yield Row("A two-activity orchestration (2.x)", ours, peer_name, theirs, 2)

        wide, narrow = (orchestrate("fan_out", n, 2 * n) for n in (10_000, 1_000))
        ours, theirs = race(wide, narrow, rounds=5)
        yield Row(f"A fan-out of 10,000 ({line})", ours, "a fan-out of 1,000", theirs, 1 / 12)


def double(_: object, value: int) -> int:
    return value * 2


def chain(context: Any, value: int) -> Generator[object, int, int]:
    first = yield context.call_activity(double, input=value)
    return (yield context.call_activity(double, input=first))


@contextmanager
def in_memory_backend() -> Iterator[Callable[[], None]]:
    """Yield a function that runs `chain` on the peer, whose worker and client are warm."""
    import grpc
    from durabletask.client import TaskHubGrpcClient
    from durabletask.internal.orchestrator_service_pb2_grpc import (
        add_TaskHubSidecarServiceServicer_to_server,
    )
    from durabletask.testing import InMemoryOrchestrationBackend
    from durabletask.worker import TaskHubGrpcWorker

    quiet = logging.Logger("peer", logging.CRITICAL)
    backend = InMemoryOrchestrationBackend()
    with ExitStack() as stack:
        # The backend's own start() would listen on every interface.
        server = grpc.server(stack.enter_context(ThreadPoolExecutor(10)))
        add_TaskHubSidecarServiceServicer_to_server(backend, server)
        address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        stack.callback(lambda: server.stop(None).wait())
        stack.callback(backend.stop)
        worker = stack.enter_context(TaskHubGrpcWorker(host_address=address, logger=quiet))
        worker.add_orchestrator(chain)
        worker.add_activity(double)
        worker.start()
        client = stack.enter_context(TaskHubGrpcClient(host_address=address, logger=quiet))

        def run() -> None:
            instance_id = client.schedule_new_orchestration(chain, input=3)
            assert client.wait_for_orchestration_completion(instance_id).get_output() == 12

        yield run
