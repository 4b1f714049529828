"""A worker process is killed at seeded moments of its life: no call may hang or pass falsely."""

import random
import tempfile
import threading
from contextlib import suppress

import psutil
import pytest

from fxhost import AppLoadError, FunctionHost, WorkerError
from tests.functions.conftest import write_app

APP = """
    import asyncio, signal
    from azurefunctions.extensions.http.fastapi import Request, StreamingResponse

    def step(name):
        if os.environ["FATAL_STEP"] == name:
            os.kill(os.getpid(), signal.SIGTERM)

    step("import")

    @app.route()
    async def count(req: Request) -> StreamingResponse:
        async def numbers():
            for number in range(20):
                step(str(number))
                yield f"{number},"
            step("end")
        step("call")
        return StreamingResponse(numbers())
"""
SEEDED = str(random.Random(7).randrange(1, 20))


@pytest.fixture
def leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before
    assert not list(tmp_path.glob("fxhost-*"))


@pytest.mark.usefixtures("leaves_nothing")
@pytest.mark.parametrize("step", ["import", "call", SEEDED])
def test_a_worker_that_dies_fails_what_it_was_doing(tmp_path, step):
    folder = write_app(tmp_path / "app", APP)
    with (
        pytest.raises(AppLoadError if step == "import" else WorkerError, match="exit code"),
        FunctionHost(folder, worker="process", settings={"FATAL_STEP": step}) as host,
    ):
        host.http.get("/api/count")


@pytest.mark.usefixtures("leaves_nothing")
def test_a_worker_that_is_killed_before_it_connects_fails_the_start(tmp_path):
    before, done = set(psutil.Process().children()), threading.Event()

    def kill_the_newcomer():
        while not done.wait(0.005):
            for child in set(psutil.Process().children()) - before:
                with suppress(psutil.NoSuchProcess):
                    child.kill()

    killer = threading.Thread(target=kill_the_newcomer)
    host = FunctionHost(
        write_app(tmp_path / "app", "import time; time.sleep(60)"), worker="process"
    )
    killer.start()
    try:
        with pytest.raises(AppLoadError, match="exit code"):
            host.start()
    finally:
        done.set()
        killer.join()


@pytest.mark.usefixtures("leaves_nothing")
def test_a_worker_that_dies_on_one_function_folder_is_not_taken_for_a_dropped_function(tmp_path):
    files = {
        "f/function.json": '{"bindings": [{"type": "httpTrigger", "name": "req"}]}',
        "f/__init__.py": "import os; os._exit(3)",
    }
    with pytest.raises(AppLoadError, match="exit code 3"):
        FunctionHost(
            write_app(tmp_path / "app", None, files), worker="process", strict=False
        ).start()
