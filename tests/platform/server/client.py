"""An editor's end of `--server`, written from the protocol and sharing no code with the server."""

import itertools
import json
import socket
import subprocess
import sys
import tempfile
import uuid
from typing import NamedTuple

PATIENCE = 180
UPDATES = "testing/testUpdates/tests"
HELLO = {
    "processId": 1,
    "clientInfo": {"name": "tests", "version": "1.0.0"},
    "capabilities": {"testing": {"debuggerProvider": False}},
}


def framed(body):
    if not isinstance(body, bytes):
        body = json.dumps(body, ensure_ascii=False).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def read_frame(stream):
    headers = {}
    while line := stream.readline().strip():
        name, _, value = line.decode().partition(": ")
        headers[name] = value
    return json.loads(stream.read(int(headers["Content-Length"]))) if headers else None


class Exchange(NamedTuple):
    """A request's response, and the notifications of its run that came before it."""

    response: dict
    notifications: list

    def params(self, method):
        return [message["params"] for message in self.notifications if message["method"] == method]

    @property
    def batches(self):
        return [params["changes"] for params in self.params(UPDATES)]

    @property
    def changes(self):
        return [change for batch in self.batches for change in batch or ()]

    @property
    def leaves(self):
        """The last word on each leaf."""
        nodes = (change["node"] for change in self.changes)
        return {node["uid"]: node for node in nodes if node["node-type"] == "action"}

    @property
    def states(self):
        return {uid: node["execution-state"] for uid, node in self.leaves.items()}

    @property
    def error(self):
        return self.response["error"]


class Client:
    """Starts a server in `folder`. Leaving the `with` block hangs up and waits for it to end."""

    def __init__(self, folder, env, *args):
        self._ids = itertools.count(1)
        self._run_ids = {}
        self._received = []
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        with socket.create_server(("127.0.0.1", 0)) as door:
            door.settimeout(PATIENCE)
            address = ["--client-host", "127.0.0.1", "--client-port", str(door.getsockname()[1])]
            self.process = subprocess.Popen(
                [sys.executable, "-m", "fxhost", "--server", *address, *args],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stderr=self._errors,
            )
            self.socket = door.accept()[0]
        self.socket.settimeout(PATIENCE)
        self._stream = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self._errors.close()

    def hang_up(self):
        self._stream.close()
        self.socket.close()

    def ended(self):
        """Wait for the server to end, and return its exit code and its error output."""
        code = self.process.wait(PATIENCE)
        self._errors.seek(0)
        return code, self._errors.read().decode()

    def initialize(self):
        return self.answer(self.request("initialize", HELLO))

    def discover(self, *uids, **params):
        return self.answer(self.start("testing/discoverTests", *uids, **params))

    def run(self, *uids, **params):
        return self.answer(self.start("testing/runTests", *uids, **params))

    def start(self, method, *uids, **params):
        if uids:
            params["tests"] = [{"uid": uid, "display-name": uid} for uid in uids]
        run_id = str(uuid.uuid4())
        id = self.request(method, {"runId": run_id, **params})
        self._run_ids[id] = run_id
        return id

    def request(self, method, params, id=None):
        id = id or next(self._ids)
        self.send({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        return id

    def notify(self, method, **params):
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def send(self, body):
        self.socket.sendall(framed(body))

    def wait_for(self, wanted):
        """Return the first message that is `wanted`, and leave it for `answer` to collect."""
        message = next(filter(wanted, self._received), None)
        while message is None or not wanted(message):
            message = read_frame(self._stream)
            assert message is not None, "The server hung up."
            self._received.append(message)
        return message

    def has_answer(self, id):
        return any(message.get("id") == id for message in self._received)

    def answer(self, id):
        response = self.wait_for(lambda message: "method" not in message and message["id"] == id)
        run_id, ours, others = self._run_ids.pop(id, ""), [], []
        for message in self._received:
            if message is not response:
                is_ours = message.get("params", {}).get("runId") == run_id
                (ours if is_ours else others).append(message)
        self._received = others
        return Exchange(response, ours)
