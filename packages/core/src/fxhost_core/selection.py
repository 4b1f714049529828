"""Choosing leaves from a tree, by uid, name, tree filter and shard, without parsing any uid."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from fxhost_core.errors import UsageError
from fxhost_core.runs import Selected, Selection, Shard
from fxhost_core.tree import Leaf, Tree


def select(tree: Tree, selection: Selection) -> Selected:
    """Return the leaves that meet every condition, in their order, under the groups they need.

    Only `uids` can leave a stub out, since what the other conditions want may be inside it.
    """
    leaves: Sequence[Leaf] = tree.leaves
    unmatched: tuple[str, ...] = ()
    deselected: tuple[str, ...] = ()
    if selection.uids is not None:
        leaves, unmatched = _identified(tree, selection.uids)
    if tree.deselected:
        leaves = [leaf for leaf in leaves if leaf.uid not in tree.deselected]
        missing = set(unmatched)
        found = [uid for uid in selection.uids or () if uid not in missing]
        _, deselected = _identified(_prune(tree, leaves), found)
    if selection.name is not None:
        leaves = _keep(leaves, _name_matcher(selection.name))
    if selection.tree_filter is not None:
        leaves = _keep(leaves, _tree_matcher(selection.tree_filter))
    if selection.shard is not None:
        leaves = _keep(leaves, _shard_matcher(tree, leaves, selection.shard))
    return Selected(_prune(tree, leaves), unmatched, deselected)


def _prune(tree: Tree, leaves: Iterable[Leaf]) -> Tree:
    """Return a tree of these leaves and the groups above them."""
    leaves = tuple(leaves)
    needed = {leaf.parent_uid for leaf in leaves}
    for group in reversed(tree.groups):
        if group.uid in needed:
            needed.add(group.parent_uid)
    return Tree(leaves, tuple(group for group in tree.groups if group.uid in needed))


def _keep(leaves: Iterable[Leaf], matches: Callable[[Leaf], bool]) -> list[Leaf]:
    return [leaf for leaf in leaves if leaf.not_runnable is not None or matches(leaf)]


def _identified(tree: Tree, uids: Sequence[str]) -> tuple[list[Leaf], tuple[str, ...]]:
    """Return the leaves that `uids` name, and the uids that name nothing."""
    # What is some node's uid means that node alone, even if it is another's name as well.
    names = set(uids) - {group.uid for group in tree.groups} - {leaf.uid for leaf in tree.leaves}
    chosen = set(uids) - names
    found = set(chosen)
    for group in tree.groups:
        if matched := names.intersection(group.aliases):
            found |= matched
        if matched or group.parent_uid in chosen:
            chosen.add(group.uid)
    leaves = []
    for leaf in tree.leaves:
        matched = names.intersection(_identities(leaf)) if names else names
        if matched or leaf.uid in chosen or leaf.parent_uid in chosen:
            leaves.append(leaf)
        # A stub explains why the tests inside it are missing, but they are missing all the same.
        if leaf.not_runnable is None:
            found |= matched
    return leaves, tuple(uid for uid in dict.fromkeys(uids) if uid not in found)


def _identities(leaf: Leaf) -> Iterator[str]:
    yield from leaf.aliases
    yield leaf.display_name
    if leaf.type:
        owners = [leaf.type.type_name, f"{leaf.type.namespace}.{leaf.type.type_name}"]
        if not _is_in_class(leaf):
            owners.append(leaf.type.namespace)
        for owner in owners:
            yield f"{owner}.{leaf.type.method_name}"
            yield f"{owner}.{leaf.type.method_name}()"
            yield f"{owner}.{leaf.display_name}"


def _is_in_class(leaf: Leaf) -> bool:
    return leaf.type is not None and leaf.type.type_name != leaf.type.namespace.rpartition(".")[2]


def _name_matcher(pattern: str) -> Callable[[Leaf], bool]:
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise UsageError(f"--filter {pattern!r} is not a regular expression: {error}.") from None

    def matches(leaf: Leaf) -> bool:
        names = [leaf.display_name]
        if leaf.type:
            names.append(leaf.type.method_name)
            if _is_in_class(leaf):
                names += [f"{leaf.type.type_name}.{name}" for name in names]
        return any(map(search, names))

    return matches


def _tree_matcher(text: str) -> Callable[[Leaf], bool]:
    from fxhost_core.treefilter import TreeFilter

    tree_filter = TreeFilter(text)

    def matches(leaf: Leaf) -> bool:
        namespace, type_name, method_name = leaf.type or ("", "", leaf.display_name)
        return any(
            tree_filter.matches((namespace, type_name, name), leaf.traits)
            for name in {method_name, leaf.display_name}
        )

    return matches


def _shard_matcher(tree: Tree, leaves: Iterable[Leaf], shard: Shard) -> Callable[[Leaf], bool]:
    """Deal whole functions, in the order of their uids, each to the shard with the fewest leaves.

    So machines agree even when they collect in different orders or make up their case ids.
    """
    functions = {group.uid for group in tree.groups if group.kind == "function"}

    def function_of(leaf: Leaf) -> str:
        return leaf.parent_uid if leaf.parent_uid in functions else leaf.uid

    sizes = Counter(function_of(leaf) for leaf in leaves if leaf.not_runnable is None)
    loads = [(0, number) for number in range(1, min(shard.total, len(sizes)) + 1)]
    mine = set()
    for function, size in sorted(sizes.items()):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + size, number))
        if number == shard.number:
            mine.add(function)
    return lambda leaf: function_of(leaf) in mine
