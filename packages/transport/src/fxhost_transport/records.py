"""What is said over the link, besides the requests and events of `fxhost_core.runs`."""

from collections.abc import Mapping
from typing import NamedTuple

from fxhost_core.runs import Event, RunRequest
from fxhost_core.tree import Pairs


class Greeting(NamedTuple):
    """How the runner would start a host, so that a running one can tell whether it would do."""

    protocol: int
    origin: Mapping[str, str] = {}
    """What a host keeps for life, by the name that the user knows it by."""
    environment: Pairs = ()


class Welcome(NamedTuple):
    """A host's answer to a greeting."""

    protocol: int
    stale: str | None = None
    """Why the host must be replaced before it runs anything for this runner."""
    description: Pairs = ()


class Order(NamedTuple):
    """A run, with the runner's environment at that moment."""

    run_id: str
    request: RunRequest
    environment: Pairs = ()
    interactive: bool = False


class Cancel(NamedTuple):
    """End a run: after its teardowns, or with `force` at once."""

    run_id: str
    force: bool = False


class AwaitingInput(NamedTuple):
    """A debugger's prompt wants a line from the runner's terminal."""


class Reply(NamedTuple):
    """The line that was typed. An empty one is the end of input."""

    run_id: str
    line: str


class Done(NamedTuple):
    """There is nothing to say."""


News = Event | AwaitingInput


class Progress(NamedTuple):
    """What has happened in a run since the last batch."""

    events: tuple[News, ...] = ()
