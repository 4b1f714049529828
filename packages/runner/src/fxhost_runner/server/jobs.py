"""The two requests that take time: discovering tests, and running them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fxhost_core.errors import UsageError
from fxhost_core.runs import Fault, RunRequest
from fxhost_core.treefilter import TreeFilter
from fxhost_runner import execution
from fxhost_runner.execution import Cancellation
from fxhost_runner.server.rpc import ErrorCode, Json, RpcError
from fxhost_runner.server.updates import Updates
from fxhost_runner.session import run_session


class Params(NamedTuple):
    """What a client asks for, beyond the command line and `testconfig.toml`."""

    run_id: str
    debug: bool
    tree_filter: str | None = None
    uids: tuple[str, ...] | None = None
    known_leaves: frozenset[str] = frozenset()
    """The uids that were leaves when the client last heard of them."""

    def narrow(self, request: RunRequest) -> RunRequest:
        selection = request.selection
        if self.uids is not None:
            # Dealt anew among so few, a test that was listed could fall to another shard.
            selection = selection._replace(
                uids=self.uids, shard=None if self.uids else selection.shard
            )
        if self.tree_filter is not None:
            selection = selection._replace(tree_filter=self.tree_filter)
        return request._replace(selection=selection, debug_port=0 if self.debug else None)


Job = Callable[[RunRequest, Updates, Cancellation], Json]
"""Returns a request's result. It may raise `RpcError` or `FxhostError`."""


def read_params(params: object) -> Params:
    """Check a request's params, or raise `RpcError`. A null counts as absent."""
    if not isinstance(params, dict) or not isinstance(params.get("runId"), str):
        raise _invalid('The params must be an object with a string as its "runId".')
    tests, tree_filter, debug = (params.get(key) for key in ("tests", "filter", "fxhost.debug"))
    if not isinstance(debug, bool | None):
        raise _invalid('"fxhost.debug" must be true or false.')
    if tests is None:
        return Params(params["runId"], bool(debug), _tree_filter(tree_filter))
    if not isinstance(tests, list) or not all(map(_is_node, tests)):
        raise _invalid('"tests" must be a list of objects, each with a string as its "uid".')
    uids = tuple(node["uid"] for node in tests)
    leaves = frozenset(node["uid"] for node in tests if node.get("node-type") == "action")
    return Params(params["runId"], bool(debug), uids=uids, known_leaves=leaves)


def discover_tests(request: RunRequest, updates: Updates, cancellation: Cancellation) -> Json:
    # An editor refreshes its whole tree by asking for an empty list.
    selection = request.selection._replace(uids=request.selection.uids or None)
    updates.selected(execution.discover(request.config, selection, cancellation).tree)
    return {}


def run_tests(request: RunRequest, updates: Updates, cancellation: Cancellation) -> Json:
    if faults := run_session(request, [updates], cancellation).faults:
        raise session_failed(faults)
    return {"attachments": []}


def session_failed(faults: Sequence[Fault]) -> RpcError:
    message = "\n".join(fault.message for fault in faults)
    return RpcError(ErrorCode.SESSION_FAILED, message, exitCode=faults[0].exit_code)


def _is_node(node: object) -> bool:
    return isinstance(node, dict) and isinstance(node.get("uid"), str)


def _tree_filter(text: object) -> str | None:
    if not isinstance(text, str | None):
        raise _invalid('"filter" must be a string, such as "/**".')
    if text is not None:
        try:
            TreeFilter(text)
        except UsageError as error:
            raise _invalid(str(error)) from error
    return text


def _invalid(message: str) -> RpcError:
    return RpcError(ErrorCode.INVALID_PARAMS, message)
