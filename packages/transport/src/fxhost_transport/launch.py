"""Starting a test host, and what it and its launcher tell each other before gRPC is up."""

import json
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fxhost_core.errors import ExitCode, FxhostError
from fxhost_transport.endpoint import Endpoint
from fxhost_transport.system import DETACHED

READY = "fxhost test host listens at "
"""Starts the line on which a new host gives its endpoint."""


class LaunchError(FxhostError):
    """The test host did not start."""

    exit_code = ExitCode.SESSION_FAILED


class HostOptions(NamedTuple):
    """What a host is started for. It is the host's one argument, as JSON."""

    python: Sequence[str]
    """The command that starts the interpreter."""
    root: str
    testing_framework: str
    fork: bool
    origin: Mapping[str, str]
    resident: bool
    """Whether to publish itself, and so outlive its launcher."""
    replaces: str | None
    """Why the previous host had to go."""


class Launch:
    """A host that this process has started. It stays for as long as we hold its standard input."""

    def __init__(self, module: str, options: HostOptions, environment: Mapping[str, str]) -> None:
        self._python = options.python[0]
        self._started = time.monotonic()
        self._printed: list[str] = []
        self._endpoint: Endpoint | None = None
        self._process = subprocess.Popen(
            [*options.python, "-m", module, json.dumps(options._asdict())],
            cwd=Path(options.root).anchor,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **DETACHED,
        )
        self._spoke = threading.Event()
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    def endpoint(self, timeout: float, canceled: Callable[[], bool]) -> Endpoint | None:
        """Wait until the host listens. If that is canceled or times out, the host is killed."""
        deadline = self._started + timeout
        while not self._spoke.wait(min(0.05, max(0, deadline - time.monotonic()))):
            if canceled() or time.monotonic() >= deadline:
                self.kill()
                if canceled():
                    return None
                raise LaunchError(
                    f"The test host did not answer within {timeout:g}s. If this machine is slow, "
                    "raise launch_timeout under [test_host] in testconfig.toml."
                )
        if self._endpoint is None:
            self.kill()
            printed = "".join(self._printed).strip()
            raise LaunchError(f"The test host did not start with {self._python}:\n{printed}")
        return self._endpoint

    def release(self) -> None:
        """Let the host go. Unless it is published, it leaves when its runs are done."""
        assert self._process.stdin
        self._process.stdin.close()

    def wait(self) -> None:
        self._follower.join(5)

    def kill(self) -> None:
        self.release()
        self._process.kill()
        self._process.wait()

    def _follow(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                printed, ready, endpoint = line.decode(errors="replace").partition(READY)
                self._printed.append(printed)
                if ready:
                    self._endpoint = Endpoint.parse(endpoint.rstrip("\r\n"))
                    break
        self._spoke.set()
        self._process.wait()  # Or it would linger as a zombie under a long-lived runner.
