"""The worker process. Its first line of input says where the host is; it ends with its input."""

import json
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import NoReturn

import grpc

from fxhost import _rpc as rpc
from fxhost._errors import sendable, summarise
from fxhost._guard import guarding
from fxhost._startup import shims
from fxhost._worker import uplink
from fxhost._worker.channel import Reply
from fxhost._worker.link import Address, Dialer
from fxhost._worker.logs import LogRouter, to_rpc_log
from fxhost._worker.process import SHUTDOWN_FAILED
from fxhost._worker.shell import Shell


def main() -> NoReturn:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for the host, which then ends this.
    # The app's code, and what it starts, must not read from the lifeline.
    lifeline = os.fdopen(os.dup(0), encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    orders = json.loads(lifeline.readline())
    script = Path(orders["script"])
    sys.path.append(str(script.parent))
    shell = Shell(script)

    def end_with_host() -> NoReturn:
        lifeline.read()
        code = 0
        try:
            shell.end_lifespans()
        except Exception:
            code = SHUTDOWN_FAILED
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(code)  # As Azure does, wait for none of the app's threads.

    outgoing: SimpleQueue[rpc.StreamingMessage] = SimpleQueue()
    outgoing.put(rpc.StreamingMessage(start_stream=rpc.StartStream(worker_id=orders["id"])))
    uplink.services = host = Dialer(Address(*orders["address"]))
    shims.install()

    def log(invocation_id: str, record: logging.LogRecord) -> None:
        outgoing.put(rpc.StreamingMessage(rpc_log=to_rpc_log(record, invocation_id)))

    logs = LogRouter(script.parent, partial(log, ""))
    logs.current_sink = shell.current_sink
    watch = threading.Thread(target=end_with_host, daemon=True)
    watch.start()
    with guarding(*orders["guard"]), logs.installed():
        with suppress(grpc.RpcError):
            for message in host.event_stream(iter(outgoing.get, None)):
                logs.reinstate()
                _dispatch(shell, message, log, outgoing.put)
        watch.join()
    os._exit(0)


def _dispatch(
    shell: Shell,
    message: rpc.StreamingMessage,
    log: Callable[[str, logging.LogRecord], None],
    send: Callable[[rpc.StreamingMessage], None],
) -> None:
    if message.HasField("invocation_request"):
        sink = partial(log, message.invocation_request.invocation_id)
        shell.invoke(message, sink, lambda reply: send(_for_the_wire(reply)))
    else:
        send(_for_the_wire(*shell.ask(message)))


def _for_the_wire(reply: Reply) -> rpc.StreamingMessage:
    """Return a reply's message, with its exception written out."""
    message, error = reply
    if error is not None:
        exception = getattr(message, str(message.WhichOneof("content"))).result.exception
        exception.message = summarise(error, None)
        exception.stack_trace = sendable("".join(traceback.format_exception(error)))
    return message


if __name__ == "__main__":
    main()
