"""The notifications that tell a client how its request is going."""

import threading
from collections.abc import Set

from fxhost_core.folding import fold
from fxhost_core.results import Result
from fxhost_core.tree import Group, Leaf, Tree
from fxhost_runner.server.nodes import group_change, leaf_change, result_change
from fxhost_runner.server.rpc import Connection, Json
from fxhost_runner.session import Listener
from fxhost_runner.summary import Summary

_BATCH_SIZE = 1000
_BATCH_SECONDS = 0.05


class Updates(Listener):
    """Sends changes in batches, each small enough that parsing it does not stall an editor."""

    def __init__(self, connection: Connection, run_id: str, known_leaves: Set[str]) -> None:
        self._connection = connection
        self._run_id = run_id
        self._known_leaves = known_leaves
        self._groups: dict[str | None, Group] = {}
        self._lock = threading.RLock()
        self._batch: list[Json] = []
        self._timer: threading.Timer | None = None

    def selected(self, tree: Tree) -> None:
        for group in tree.groups:
            self._groups[group.uid] = group
            self._add(group_change(group))
        for leaf in tree.leaves:
            self._add(leaf_change(leaf, "discovered"))

    def started(self, leaf: Leaf) -> None:
        self._add(leaf_change(leaf, "in-progress"))

    def finished(self, leaf: Leaf, result: Result) -> None:
        self._add(result_change(leaf, result))

    def output(self, text: str) -> None:
        self._notify("client/log", level="Information", message=text)

    def awaiting_debugger(self, port: int) -> None:
        self._notify("fxhost/awaitingDebugger", port=port)

    def ended(self, summary: Summary) -> None:
        """Give a result to each stub that the client asked for and that has loaded as a group."""
        stubs: dict[Group, list[Result]] = {}
        for leaf, result in summary.results:
            group = self._groups.get(leaf.parent_uid)
            while group:
                if group.uid in self._known_leaves:
                    stubs.setdefault(group, []).append(result)
                group = self._groups.get(group.parent_uid)
        for group, results in stubs.items():
            stub = Leaf(group.uid, group.display_name, group.parent_uid, location=group.location)
            self.finished(stub, fold(stub.uid, results))

    def flush(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            batch, self._batch, self._timer = self._batch, [], None
            if batch:
                self._notify("testing/testUpdates/tests", changes=batch)

    def close(self) -> None:
        """Say that there are no more changes."""
        self._notify("testing/testUpdates/tests", changes=None)

    def _add(self, change: Json) -> None:
        with self._lock:
            self._batch.append(change)
            if len(self._batch) == _BATCH_SIZE:
                self.flush()
            elif not self._timer:
                self._timer = threading.Timer(_BATCH_SECONDS, self.flush)
                self._timer.start()

    def _notify(self, method: str, **params: object) -> None:
        with self._lock:
            self.flush()
            self._connection.notify(method, {"runId": self._run_id, **params})
