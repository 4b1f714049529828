"""Where a project's test host listens, and the file through which runners find it.

There is no lock, so none can go stale. The last host to publish itself is the project's host, and
any other leaves when its runs are done.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fxhost_transport.system import LONGEST_SOCKET_PATH, private_folder

LOOPBACK = "127.0.0.1"


class Endpoint(NamedTuple):
    """One host."""

    pid: int
    secret: str
    """Sent with every call. On loopback it is all that keeps other users out."""
    address: str

    def __str__(self) -> str:
        return f"{self.pid} {self.secret} {self.address}"

    @classmethod
    def parse(cls, text: str) -> "Endpoint":
        pid, secret, address = text.split(" ", 2)
        return cls(int(pid), secret, address)

    def remove_socket(self) -> None:
        if self.address.startswith("unix:"):
            with suppress(OSError):
                os.unlink(self.address.removeprefix("unix:"))


def private_addresses() -> list[str]:
    """Return the addresses that a new host can try, best first."""
    with suppress(OSError):
        path = str(private_folder() / f"{os.urandom(6).hex()}.sock")
        # An address is a URI, in which these characters would have a meaning.
        if len(path) <= LONGEST_SOCKET_PATH and path.isascii() and not set(path) & set("%?#"):
            return [f"unix:{path}", f"{LOOPBACK}:0"]
    return [f"{LOOPBACK}:0"]


def find(root: Path) -> Endpoint | None:
    """Return the host that was last published for a project. It may have died since."""
    try:
        return Endpoint.parse(_record(root).read_text("ascii"))
    except (OSError, ValueError):
        return None


def publish(root: Path, endpoint: Endpoint) -> None:
    """Make a host the project's. Where that is impossible it serves its launcher alone."""
    with suppress(OSError):
        draft = _record(root).with_suffix(f".{endpoint.pid}")
        try:
            draft.write_text(str(endpoint), "ascii")
            draft.replace(_record(root))
        finally:
            draft.unlink(missing_ok=True)


def withdraw(root: Path, endpoint: Endpoint) -> None:
    """Let no further runner find a host, which makes it leave when its runs are done."""
    if find(root) == endpoint:
        with suppress(OSError):
            _record(root).unlink()


def _record(root: Path) -> Path:
    # A collision costs only time: the root is part of a host's origin.
    return private_folder() / f"{zlib.crc32(os.fsencode(root)):08x}.host"
