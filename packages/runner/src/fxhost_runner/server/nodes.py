"""Groups, leaves and results as the protocol's test nodes."""

from fxhost_core.results import Result
from fxhost_core.tree import Group, Leaf
from fxhost_runner.server.rpc import Json


def group_change(group: Group) -> Json:
    return _change(group, {"node-type": "group"})


def leaf_change(leaf: Leaf, state: str) -> Json:
    node: Json = {"node-type": "action", "execution-state": state}
    if leaf.type:
        node["location.type"] = f"{leaf.type.namespace}.{leaf.type.type_name}".lstrip(".")
        node["location.method"] = leaf.type.method_name
        node["location.method-arity"] = 0
    if leaf.traits:
        node["traits"] = [{key: value} for key, value in leaf.traits]
    if leaf.not_runnable is not None:
        node["fxhost.not-runnable"] = leaf.not_runnable
    return _change(leaf, node)


def result_change(leaf: Leaf, result: Result) -> Json:
    change = leaf_change(leaf, result.outcome)
    node = change["node"]
    node["time.duration-ms"] = round(result.duration * 1000, 3)
    texts = {
        "error.message": result.message,
        "error.stacktrace": result.detail,
        "standardOutput": result.stdout,
        "standardError": result.stderr,
    }
    node.update((key, text) for key, text in texts.items() if text)
    sides = {"assert.expected": result.expected, "assert.actual": result.actual}
    node.update((key, side) for key, side in sides.items() if side is not None)
    if result.failed_at:
        node["fxhost.failed-at.file"] = result.failed_at.file
        node["fxhost.failed-at.line"] = result.failed_at.line_start
    return change


def _change(item: Group | Leaf, details: Json) -> Json:
    node = {"uid": item.uid, "display-name": item.display_name, **details}
    if item.location:
        node["location.file"] = item.location.file
        node["location.line-start"] = item.location.line_start
        node["location.line-end"] = item.location.line_end
    return {"node": node, "parent": item.parent_uid}
