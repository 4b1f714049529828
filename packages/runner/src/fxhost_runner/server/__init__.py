"""`--server`: Microsoft.Testing.Platform's JSON-RPC protocol, for editors."""

import socket
from collections.abc import Callable
from contextlib import closing

from fxhost_core.errors import ExitCode, FxhostError
from fxhost_core.runs import RunRequest
from fxhost_runner.server.dispatch import Dispatcher
from fxhost_runner.server.rpc import Connection

__all__ = ["serve"]

_CONNECT_SECONDS = 30


def serve(read_request: Callable[[], RunRequest], client_host: str, client_port: int) -> ExitCode:
    """Dial the client, and answer it until it says `exit` or hangs up.

    `read_request` gives the run that the command line describes. It is called for each request,
    so an edit of `testconfig.toml` needs no restart.
    """
    with _dial(client_host, client_port) as stream, closing(Connection(stream)) as connection:
        dispatcher = Dispatcher(connection, read_request)
        try:
            for call in connection.calls():
                dispatcher.handle(call)
        finally:
            abandoned = dispatcher.abandon()
    return ExitCode.ABORTED if abandoned else ExitCode.SUCCESS


def _dial(host: str, port: int) -> socket.socket:
    try:
        stream = socket.create_connection((host, port), _CONNECT_SECONDS)
    except (OSError, UnicodeError) as error:
        raise FxhostError(
            f"Cannot connect to the client at {host}:{port}: {error}. "
            "The client must be listening before it starts the server."
        ) from error
    stream.settimeout(None)
    return stream
