"""What a host owns is new for each, and put back; hosts of different apps never mix."""

import gc
import logging
import os
import socket
import sys
import threading
from unittest import mock

import psutil
import pytest

from fxhost import AppLoadError, FunctionHost, WorkerError
from tests.functions.conftest import write_app

APP = """
    import asyncio
    from shared_code import NAME
    lock = asyncio.Lock()
    calls = []

    @app.route()
    def name(req):
        os.environ["SET_BY_APP"] = "1"
        calls.append(1)
        import lazy
        return f"{NAME} {lazy.NAME} {os.environ['WHO']} {len(calls)}"

    @app.route()
    async def contend(req):
        async def hold():
            async with lock:
                await asyncio.sleep(0)
        await asyncio.gather(hold(), hold())
        return "ok"
"""


def named_app(folder, name, script=APP):
    files = {
        f"{module}.py": f"NAME = {name!r}" for module in ("shared_code", "lazy", f"only_{name}")
    }
    files["local.settings.json"] = f'{{"Values": {{"WHO": "{name}"}}}}'
    return write_app(folder / name, script, files)


def process_state():
    modules = {name for name in sys.modules if name in ("function_app", "shared_code", "lazy")}
    return dict(os.environ), list(sys.path), os.getcwd(), logging.root.level, modules


@pytest.mark.parametrize("fresh", [False, True])
def test_the_process_is_as_it_was_after_a_host(tmp_path, fresh):
    before = process_state()
    with FunctionHost(named_app(tmp_path, "a"), fresh=fresh) as host:
        host.http.get("/api/name")
        assert (os.environ["WHO"], os.getcwd()) == ("a", before[2])
    assert process_state() == before


def test_the_process_is_as_it_was_after_a_failed_start(tmp_path):
    before, separator = process_state(), os.linesep
    folder = named_app(tmp_path, "a", "import shared_code\nos.environ['X'] = '1'\n1 / 0")
    with pytest.raises(AppLoadError):
        FunctionHost(folder, patches={"os.linesep": "?"}).start()
    assert (process_state(), os.linesep) == (before, separator)


def test_module_state_lives_on_unless_the_host_is_fresh(tmp_path):
    folder, counts = named_app(tmp_path, "a"), []
    for options in (
        {},
        {},
        {"fresh": True},
        {"settings": {"X": "1"}},
        {"settings": {"X": "1"}, "fresh": False},
    ):
        with FunctionHost(folder, **options) as host:
            counts.append(host.http.get("/api/name").text[-1])
            assert host.http.get("/api/contend").text == "ok"
            assert len(host.invocations) == 2
    assert counts == ["1", "2", "1", "1", "3"]


def test_a_setting_read_at_import_takes_effect_when_the_environment_changes(tmp_path, monkeypatch):
    folder = write_app(
        tmp_path, "MODE = os.getenv('MODE', 'none')\n@app.route()\ndef f(req): return MODE"
    )
    seen = []
    for mode in ("one", "two", "one"):
        monkeypatch.setenv("MODE", mode)
        with FunctionHost(folder) as host:
            seen.append(host.http.get("/api/f").text)
    assert seen == ["one", "two", "one"]


def test_an_import_that_reads_all_settings_sees_one_that_is_new(tmp_path, monkeypatch):
    script = """
        ALL, PATH = dict(os.environ), os.get_exec_path(os.environ)

        @app.route()
        def f(req): return ALL.get("MODE", "none")
    """
    folder, seen = write_app(tmp_path, script), []
    for _ in range(2):
        with FunctionHost(folder) as host:
            seen.append(host.http.get("/api/f").text)
        monkeypatch.setenv("MODE", "new")
    assert seen == ["none", "new"]


def test_what_the_import_puts_in_the_environment_is_there_for_every_host(tmp_path):
    folder = write_app(
        tmp_path, "os.environ['DOT'] = 'env'\n@app.route()\ndef f(req): return os.environ['DOT']"
    )
    for _ in range(2):
        with FunctionHost(folder) as host:
            assert host.http.get("/api/f").text == "env"
        assert "DOT" not in os.environ


def test_code_in_a_folder_that_the_app_puts_on_the_path_is_the_apps(tmp_path, monkeypatch):
    script = """
        import sys
        sys.path.insert(0, os.path.join(os.path.dirname(__file__), "src"))
        import shared_code

        @app.route()
        def f(req):
            import lazy
            return f"{shared_code.WHO} {lazy.WHO}"
    """
    reads = "import os\nWHO = os.environ['WHO']"
    folder = write_app(tmp_path, script, {"src/shared_code.py": reads, "src/lazy.py": reads})
    before = process_state()
    for who in "aab":
        monkeypatch.setenv("WHO", who)
        with FunctionHost(folder) as host:
            assert host.http.get("/api/f").text == f"{who} {who}"
    assert process_state()[1:] == before[1:]


def test_a_fresh_copy_takes_its_logging_set_up_with_it(tmp_path):
    script = """
        for logger in logging.getLogger(), logging.getLogger(__name__):
            logger.addHandler(logging.NullHandler())
        logging.getLogger().setLevel(logging.DEBUG)

        @app.route()
        def f(req): ...
    """
    before = logging.root.level, list(logging.root.handlers)
    with FunctionHost(write_app(tmp_path, script), fresh=True):
        assert logging.getLogger("function_app").handlers
    assert (logging.root.level, logging.root.handlers) == before
    assert not logging.getLogger("function_app").handlers


def test_two_apps_with_the_same_module_names_take_turns(tmp_path):
    with FunctionHost(named_app(tmp_path, "a")) as a, FunctionHost(named_app(tmp_path, "b")) as b:
        answers = [host.http.get("/api/name").text for host in (a, b, a, b)]
        assert a.module("only_a").NAME == "a"
        with pytest.raises(ModuleNotFoundError):
            b.module("only_a")
    assert answers == ["a a a 1", "b b b 1", "a a a 2", "b b b 2"]


def test_two_apps_used_from_many_threads_never_mix(tmp_path):
    answers = []
    with FunctionHost(named_app(tmp_path, "a")) as a, FunctionHost(named_app(tmp_path, "b")) as b:

        def ask(name, host):
            answers.extend((name, host.http.get("/api/name").text[:5]) for _ in range(20))

        threads = [threading.Thread(target=ask, args=pair) for pair in [("a", a), ("b", b)] * 2]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
    assert (len(answers), set(answers)) == (80, {("a", "a a a"), ("b", "b b b")})


def test_one_app_calls_another_only_if_that_has_its_own_process(tmp_path, worker):
    caller = write_app(tmp_path / "caller", "ask = None\n@app.route()\ndef f(req): return ask()")
    with FunctionHost(named_app(tmp_path, "b"), worker=worker) as b, FunctionHost(caller) as a:
        a.patch("function_app.ask", lambda: b.http.get("/api/name").text)
        if worker == "process":
            assert a.http.get("/api/f").text == "b b b 1"
        else:
            with pytest.raises(WorkerError, match='worker="process"'):
                a.http.get("/api/f")


SHOP = {
    "shop/__init__.py": "from shop.api import opened",
    "shop/api.py": """
        from shop.db import connect
        from socket import gethostname
        opened = connect(), gethostname()
    """,
    "shop/db.py": "def connect(): return 'real'",
    "shop/late.py": "VALUE = 'real'",
}
USES_SHOP = """
    import shop

    @app.route()
    def f(req):
        from shop import late
        return " ".join([*shop.opened, late.VALUE])
"""


def test_patches_are_in_place_before_the_app_takes_a_reference(tmp_path):
    folder = write_app(tmp_path, USES_SHOP, SHOP)
    patches = {
        "shop.db.connect": lambda: "a",
        "socket.gethostname": lambda: "b",
        "shop.late.VALUE": "c",
    }
    for fresh in (None, False):
        with FunctionHost(folder, patches=patches, fresh=fresh) as host:
            assert host.http.get("/api/f").text == "a b c"
    with FunctionHost(folder) as host:
        assert host.http.get("/api/f").text.split()[::2] == ["real", "real"]


@pytest.mark.parametrize("name", ["shop.db.conect", "nowhere.thing", "shop"])
def test_a_patch_that_names_nothing_is_refused(start, name):
    with pytest.raises(AppLoadError, match=f"`patches` names '{name}'"):
        start(USES_SHOP, SHOP, patches={name: mock.sentinel})


def test_patches_belong_to_one_host_whatever_the_order_of_closing(tmp_path):
    script = "import socket\n@app.route()\ndef f(req): return socket.getfqdn()"
    folder, real = write_app(tmp_path, script), socket.getfqdn
    first = FunctionHost(folder, patches={"socket.getfqdn": lambda: "first"}).start()
    with FunctionHost(folder) as second:
        assert socket.getfqdn is real
        fake = second.patch("socket.getfqdn", return_value="second")
        answers = [host.http.get("/api/f").text for host in (second, first, second)]
        first.close()
    assert (answers, fake.call_count) == (["second", "first", "second"], 2)
    assert socket.getfqdn is real


def test_closing_a_host_under_many_callers_ends_each_with_one_error(tmp_path):
    folder, endings = named_app(tmp_path, "a"), []

    def ask(client):
        try:
            while True:
                client.get("/api/contend")
        except Exception as error:
            endings.append(type(error))

    for _ in range(10):
        with FunctionHost(folder, fresh=True) as host:
            threads = [threading.Thread(target=ask, args=[host.client()]) for _ in range(3)]
            list(map(threading.Thread.start, threads))
            host.http.get("/api/name")
        list(map(threading.Thread.join, threads))
    assert endings == [WorkerError] * 30


def test_reset_readies_a_shared_host_for_the_next_test(start):
    host = start(USES_SHOP, SHOP)
    host.patch("shop.late.VALUE", "patched")
    host.queue("jobs").send("x")
    assert host.http.get("/api/f").text.endswith("patched")
    host.reset()
    assert (host.invocations, list(host.queue("jobs").messages)) == ([], [])
    assert host.http.get("/api/f").text.endswith("real")


LIFESPAN = """
    from contextlib import asynccontextmanager
    from fastapi import Depends, FastAPI, Request
    events = []

    @asynccontextmanager
    async def lifespan(_):
        events.append("up")
        yield {"pool": len(events)}
        events.append("down")

    api = FastAPI(lifespan=lifespan)

    def user():
        return "real"

    @api.middleware("http")
    async def stamp(request, call_next):
        response = await call_next(request)
        response.headers["x-stamp"] = "yes"
        return response

    @api.get("/me")
    def me(request: Request, name=Depends(user)):
        return [name, request.state.pool]

    app = func.AsgiFunctionApp(api)
"""


def test_an_asgi_app_has_a_lifespan_for_each_host_and_takes_overrides(tmp_path):
    folder, options = write_app(tmp_path, LIFESPAN), {"extensions": {"http": {"routePrefix": ""}}}
    with FunctionHost(folder, host_json=options) as host:
        response, module = host.http.get("/me"), host.module("function_app")
        assert (response.json(), response.headers["x-stamp"]) == (["real", 1], "yes")
    with FunctionHost(folder, host_json=options) as host:
        module.api.dependency_overrides[module.user] = lambda: "fake"
        assert host.http.get("/me").json() == ["fake", 3]
    assert module.events == ["up", "down", "up", "down"]


def test_a_lifespan_that_fails_at_its_end_fails_the_close(tmp_path, worker, capfd):
    folder = write_app(tmp_path, LIFESPAN.replace('events.append("down")', "1 / 0"))
    options = {"extensions": {"http": {"routePrefix": ""}}}
    host = FunctionHost(folder, host_json=options, worker=worker).start()
    host.http.get("/me")
    with pytest.raises(ZeroDivisionError if worker == "memory" else WorkerError):
        host.close()
    assert worker == "memory" or "ZeroDivisionError" in capfd.readouterr().err
    assert "AzureWebJobsScriptRoot" not in os.environ


@pytest.mark.parametrize(("hosts", "fresh"), [(2000, False), (100, True)])
def test_hosts_in_a_row_leave_nothing_behind(tmp_path, hosts, fresh):
    folder, process = named_app(tmp_path, "a"), psutil.Process()

    def use(count):
        for _ in range(count):
            with FunctionHost(folder, fresh=fresh) as host:
                host.http.get("/api/contend")
        gc.collect()
        return sys.getallocatedblocks(), threading.active_count(), process.num_fds()

    before, after = use(150), use(hosts)  # First fill caches, such as the 128 of `typing`.
    assert after[0] - before[0] < 20_000  # One host is some 500 blocks, and a fresh one 5,000.
    assert after[1] <= before[1]
    assert after[2] <= before[2]
