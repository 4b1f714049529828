"""Blob containers. A blob's path is `container/name`."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Protocol

from fxhost._clock import Clock
from fxhost._stores.rules import Missing, StoreError, check_name, new_etag
from fxhost.events import Blob

LONGEST_NAME = 1024
_SPECIAL_CONTAINERS = ("$root", "$web", "$logs")


class BlobStore(Protocol):
    """What bindings and tests need of an account's blobs. A refusal is a `StoreError`."""

    def ensure(self, container: str) -> None:
        """Create a container unless it exists."""

    def exists(self, container: str) -> bool: ...

    def names(self) -> list[str]:
        """Return at least the containers that this host has created."""

    def get(self, path: str) -> Blob | None:
        """Return a blob, or `None` if it or its container is missing."""

    def put(self, blob: Blob, *, quiet: bool = False) -> Blob:
        """Write a blob, and return it with its ETag and times. No watcher sees a quiet write."""

    def delete(self, path: str) -> None: ...

    def paths(self) -> list[str]:
        """Return those of every container."""

    def count(self) -> int: ...

    def watch(self, container: str) -> Callable[[], list[str]]:
        """Return a function that gives the paths written since it was last called."""

    def reset(self) -> None:
        """Remove all that this host has put here."""


@dataclass
class Extras:
    """What only the SDK sees of a blob."""

    md5: str | None = None
    """`None` until it is worked out. Empty for a blob that has none."""
    blocks: Sequence[tuple[str, int]] = ()
    """The ids and sizes of those that it was put together from."""
    copy: Mapping[str, str] = field(default_factory=dict)
    """The headers that describe the copy which made it."""


@dataclass
class Container:
    etag: str
    last_modified: datetime
    metadata: Mapping[str, str] = field(default_factory=dict)
    blobs: dict[str, Blob] = field(default_factory=dict)
    """By path."""
    index: list[str] | None = None
    """The paths in order, kept between listings until one is added or removed."""
    public_access: str | None = None
    extras: dict[str, Extras] = field(default_factory=dict)
    staged: dict[str, dict[str, bytes]] = field(default_factory=dict)
    """Blocks that await their list, by path and id."""


class MemoryBlobs:
    """A `BlobStore`, with what else the SDK asks of the service."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.lock = threading.RLock()
        """Hold it to make a check and a write one step, as a conditional request needs."""
        self.reset()

    def reset(self) -> None:
        self._containers: dict[str, Container] = {}
        self._written: dict[str, list[str]] = {}

    def ensure(self, container: str) -> None:
        with self.lock:
            if container not in self._containers:
                check_container(container)
                self._containers[container] = Container(new_etag(), self._clock.now)

    def exists(self, container: str) -> bool:
        return container in self._containers

    def names(self) -> list[str]:
        return sorted(self._containers)

    def container(self, name: str) -> Container:
        if found := self._containers.get(name):
            return found
        raise Missing("container", name, f"blobs.create_container({name!r})")

    def drop(self, container: str) -> None:
        with self.lock:
            self.container(container)
            del self._containers[container]

    def get(self, path: str) -> Blob | None:
        container = self._containers.get(container_of(path))
        return container.blobs.get(path) if container else None

    def find(self, path: str) -> Blob:
        if blob := self.container(container_of(path)).blobs.get(path):
            return blob
        raise StoreError(f"The blob {path!r} does not exist.", 404, "BlobNotFound")

    def extras(self, path: str) -> Extras:
        return self.container(container_of(path)).extras[path]

    def put(self, blob: Blob, *, quiet: bool = False, extras: Extras | None = None) -> Blob:
        name, now = check_path(blob.path), self._clock.now
        with self.lock:
            container = self.container(name)
            earlier = container.blobs.get(blob.path)
            container.blobs[blob.path] = blob = replace(
                blob,
                body=blob.bytes,
                etag=new_etag(),
                created_on=earlier.created_on if earlier else now,
                last_modified=now,
            )
            container.extras[blob.path] = extras or Extras()
            if not earlier:
                container.index = None
            if not quiet:
                self._written.setdefault(name, []).append(blob.path)
        return blob

    def delete(self, path: str) -> None:
        with self.lock:
            container = self.container(container_of(self.find(path).path))
            del container.blobs[path], container.extras[path]
            container.staged.pop(path, None)
            container.index = None

    def scan(self, container: str, prefix: str = "", start: str = "") -> Iterator[Blob]:
        """Yield the blobs whose names have a prefix, in order, from the name `start` on."""
        with self.lock:
            found = self.container(container)
            index = found.index = found.index or sorted(found.blobs)
        for place in range(bisect_left(index, f"{container}/{max(prefix, start)}"), len(index)):
            if not index[place].startswith(f"{container}/{prefix}"):
                return
            if blob := found.blobs.get(index[place]):
                yield blob

    def paths(self) -> list[str]:
        with self.lock:
            return [path for container in self._containers.values() for path in container.blobs]

    def count(self) -> int:
        with self.lock:
            return sum(len(container.blobs) for container in self._containers.values())

    def watch(self, container: str) -> Callable[[], list[str]]:
        seen = 0

        def written() -> list[str]:
            nonlocal seen
            paths = self._written.get(container, [])[seen:]
            seen += len(paths)
            return paths

        return written


def container_of(path: str) -> str:
    return path.partition("/")[0]


def check_container(name: str) -> None:
    if name not in _SPECIAL_CONTAINERS:
        check_name("container", name)


def check_path(path: str) -> str:
    """Refuse a path that no blob can have, and return its container."""
    container, _, name = path.partition("/")
    if not 0 < len(name) <= LONGEST_NAME:
        raise StoreError(
            f"{path[:100]!r} is not a blob's path. Write container/name, with a name of "
            f"1 to {LONGEST_NAME:,} characters.",
            code="InvalidResourceName",
        )
    check_container(container)
    return container


def write_blob(blobs: BlobStore, blob: Blob, *, quiet: bool = False) -> Blob:
    """Write a blob, and create its container if need be."""
    blobs.ensure(check_path(blob.path))
    return blobs.put(blob, quiet=quiet)
