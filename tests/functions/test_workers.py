import asyncio
import logging
import os
import signal
import sys
import threading
import traceback

import freezegun
import psutil
import pytest

from fxhost import (
    AppWarning,
    FunctionHost,
    FunctionTimeoutError,
    FxhostError,
    RemoteError,
    WorkerError,
)
from tests.functions.conftest import write_app

APP = """
    import asyncio, sys, threading, time
    logging.info("at import")
    import_loop = asyncio.get_running_loop()
    log = logging.getLogger("shop")
    pair = asyncio.Barrier(2)

    @app.route()
    def pid(req):
        return str(os.getpid())

    @app.route()
    def fail(req):
        raise KeyError("sku")

    @app.route()
    def leave(req):
        sys.exit(1)

    @app.route()
    def crash(req):
        os._exit(9)

    @app.route()
    async def hang(req):
        await asyncio.Event().wait()

    @app.route()
    async def where(req):
        return str(asyncio.get_running_loop() is import_loop)

    @app.route("talk/{name}")
    async def talk(req):
        async def child(word):
            log.warning("%s %s", word, req.route_params["name"])
        await child("hello")
        await pair.wait()
        await asyncio.create_task(child("bye"))
        log.debug("below Azure's level")
        return "done"

    @app.route()
    def threads(req, context):
        def tagged():
            context.thread_local_storage.invocation_id = context.invocation_id
            log.info("tagged")
        for work in (lambda: log.info("untagged"), tagged):
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
        return "done"
"""


@pytest.fixture(scope="module", params=["memory", "process"])
def host(request, tmp_path_factory):
    with FunctionHost(write_app(tmp_path_factory.mktemp("app"), APP), worker=request.param) as host:
        host.is_remote = request.param == "process"
        yield host


def test_an_exception_reaches_the_test_with_the_functions_traceback(host):
    with pytest.raises(RemoteError if host.is_remote else KeyError, match="sku") as caught:
        host.http.get("/api/fail")
    shown = "".join(traceback.format_exception(caught.value))
    assert 'raise KeyError("sku")' in shown
    assert "azure_functions_runtime" not in shown
    assert host.invocations[-1].error is caught.value


def test_a_frozen_exception_arrives_too(start):
    script = """
        import dataclasses

        @dataclasses.dataclass(frozen=True)
        class Refused(Exception):
            code: int

        @app.route()
        def f(req):
            raise Refused(7)
    """
    host = start(script)
    assert host.client(raise_errors=False).get("/api/f").status_code == 500
    assert host.invocations[0].error.code == 7


def test_an_exception_that_is_falsy_is_raised_all_the_same(start):
    script = """
        class Problems(Exception):
            def __len__(self): return 0

        @app.route()
        def f(req): raise Problems

        @app.timer_trigger("timer", "0 0 * * * *")
        def tick(timer): raise Problems
    """
    host = start(script)
    with pytest.raises(host.module("function_app").Problems):
        host.http.get("/api/f")
    with pytest.raises(host.module("function_app").Problems):
        host.invoke("tick")


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal to one thread")
def test_ctrl_c_cancels_the_async_function_that_was_running(start):
    script = """
        import asyncio, signal, threading
        cancelled = threading.Event()

        def interrupt(*_):
            if not hasattr(interrupt, "done"):
                interrupt.done = True
                raise KeyboardInterrupt

        @app.route()
        async def f(req):
            try:
                while True:
                    await asyncio.sleep(0.01)
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            finally:
                cancelled.set()
    """
    host = start(script)
    app = host.module("function_app")
    earlier = signal.signal(signal.SIGUSR1, app.interrupt)
    with pytest.raises(KeyboardInterrupt):
        host.http.get("/api/f")
    assert app.cancelled.wait(20)
    signal.signal(signal.SIGUSR1, earlier)


def test_sys_exit_fails_the_invocation_and_not_the_test_run(host):
    with pytest.raises(FxhostError, match=r"called sys\.exit"):
        host.http.get("/api/leave")


async def test_async_functions_run_on_the_imports_loop_even_from_an_async_test(host):
    assert host.http.get("/api/where").text == "True"
    assert (await host.async_http.get("/api/where")).text == "True"


async def test_logs_go_to_their_own_invocation_and_to_caplog(host, caplog):
    await asyncio.gather(*(host.async_http.get(f"/api/talk/{name}") for name in "ab"))
    logs = sorted([record.message for record in run.logs] for run in host.invocations[-2:])
    assert logs == [["hello a", "bye a"], ["hello b", "bye b"]]
    assert sorted(caplog.messages) == ["bye a", "bye b", "hello a", "hello b"]
    record = host.invocations[-1].logs[0]
    assert (record.name, record.levelno, record.filename) == (
        "shop",
        logging.WARNING,
        "function_app.py",
    )


def test_logs_that_azure_would_lose_are_kept_apart(host):
    host.http.get("/api/threads")
    assert [record.message for record in host.invocations[-1].logs] == ["tagged"]
    assert [record.message for record in host.lost_logs] == ["at import", "untagged"]


def test_debug_logs_need_their_setting(start):
    script = "@app.route()\ndef f(req):\n    logging.debug('fine')\n    return 'ok'"
    host = start(script, settings={"PYTHON_ENABLE_DEBUG_LOGGING": "1"})
    host.http.get("/api/f")
    assert [record.message for record in host.invocations[0].logs] == ["fine"]


def test_an_app_that_removes_the_workers_log_handler_is_reported(start, worker, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    script = (
        "logging.basicConfig(force=True)\n@app.route()\ndef f(req): return str(logging.info('hi'))"
    )
    with pytest.warns(AppWarning, match="Azure gets none of the app's logs"):
        host = start(script, worker=worker)
    host.http.get("/api/f")
    assert [record.message for record in host.invocations[0].logs] == ["hi"]


def test_the_apps_loop_keeps_time_while_a_test_freezes_it(start):
    script = (
        "import asyncio\n@app.route()\nasync def f(req): return await asyncio.sleep(0.01, 'ok')"
    )
    with freezegun.freeze_time("2024-01-01"):
        host = start(script, host_json={"functionTimeout": "00:00:30"})
        assert host.http.get("/api/f").text == "ok"


def test_a_function_that_overruns_is_failed_and_the_host_goes_on(start, worker):
    host = start(APP, host_json={"functionTimeout": "00:00:01"}, worker=worker)
    with pytest.raises(FunctionTimeoutError, match="Timeout value of 0:00:01"):
        host.http.get("/api/hang")
    assert host.http.get("/api/where").status_code == 200


def test_a_timeout_beyond_what_a_thread_can_wait_is_no_limit(start):
    assert start(APP, host_json={"functionTimeout": "9999999"}).http.get("/api/pid").is_success


def test_a_crashed_worker_is_restarted_and_a_closed_one_is_gone(start):
    host = start(APP, worker="process")
    first = int(host.http.get("/api/pid").text)
    with pytest.raises(WorkerError, match="exit code 9"):
        host.http.get("/api/crash")
    second = int(host.http.get("/api/pid").text)
    assert len({os.getpid(), first, second}) == 3
    host.close()
    assert not psutil.pid_exists(second)
    with pytest.raises(WorkerError, match="closed"):
        host.http.get("/api/pid")


@pytest.mark.parametrize("ending", ["os._exit(0)", ""], ids=["killed", "left open"])
def test_a_worker_ends_with_the_test_process_and_leaves_no_folder(project, tmp_path, ending):
    write_app(project.root, APP)
    project.env["TMPDIR"] = str(tmp_path)
    script = (
        "import os, fxhost\n"
        "host = fxhost.FunctionHost(worker='process').start()\n"
        "print(host.http.get('/api/pid').text, flush=True)\n"
    )
    # The worker inherits the pipe, so this returns only when it has ended too.
    assert project.python("-c", script + ending).stdout.strip().isdecimal()
    assert not list(tmp_path.glob("fxhost-*"))


def test_a_worker_process_refuses_patches_by_name(host):
    if host.is_remote:
        for feature in ("patch", "module"):
            with pytest.raises(FxhostError, match=f"`{feature}` cannot reach"):
                getattr(host, feature)("function_app")
    with pytest.raises(FxhostError, match="`patches` cannot reach"):
        FunctionHost(worker="process", patches={"os.sep": "/"})


async def test_closing_a_host_fails_the_functions_that_still_run(start, worker):
    host = start(APP, worker=worker)
    request = asyncio.ensure_future(host.async_http.get("/api/hang"))
    while not host.invocations:
        await asyncio.sleep(0.001)
    await host.async_http.get("/api/pid")
    host.close()
    with pytest.raises(WorkerError):
        await request


def test_the_thread_count_setting_limits_plain_functions(start):
    script = """
        import threading, time
        alone = threading.Lock()

        @app.route()
        def f(req):
            assert alone.acquire(blocking=False)
            time.sleep(0.01)
            alone.release()
            return "ok"
    """
    host = start(script, settings={"PYTHON_THREADPOOL_THREAD_COUNT": 1})
    callers = [threading.Thread(target=host.http.get, args=["/api/f"]) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, callers))
    assert [run.succeeded for run in host.invocations] == [True] * 4


@pytest.mark.skipif(sys.platform == "win32", reason="an event loop there connects to itself")
def test_the_memory_worker_opens_no_listening_socket(project):
    streaming = "from azurefunctions.extensions.http.fastapi import Request\n"
    write_app(project.root, streaming + "@app.route()\ndef f(req: Request): return 'ok'")
    script = """if True:
        import psutil, sys, fxhost
        binds = []
        sys.addaudithook(lambda event, args: event == "socket.bind" and binds.append(args))
        with fxhost.FunctionHost() as host:
            sockets = psutil.Process().net_connections("all")
            print(host.http.get("/api/f").json(), binds, [s for s in sockets if s.laddr])
    """
    assert project.python("-c", script).stdout == "ok [] []\n"
