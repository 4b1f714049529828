"""Which worker runs which leaves. A run's first collection is the one that counts."""

from collections import defaultdict, deque
from collections.abc import Sequence

from fxhost_core.tree import Leaf


def divide(leaves: Sequence[Leaf], workers: int) -> list[list[str]]:
    """Return the uids for each worker: whole modules, the longest first, each to the idlest."""
    modules = defaultdict(list)
    for leaf in leaves:
        modules[leaf.type.namespace if leaf.type else leaf.parent_uid or leaf.uid].append(leaf.uid)
    parts: list[list[str]] = [[] for _ in range(workers)]
    for uids in sorted(modules.values(), key=len, reverse=True):
        min(parts, key=len).extend(uids)
    return parts


def counterparts(first: Sequence[Leaf], later: Sequence[Leaf]) -> dict[str, str]:
    """Return, by uid in the first collection, the uid of the same leaf in a later one.

    Case ids made from the time or random numbers differ. Such cases are paired in order, within
    their function.
    """
    same = {leaf.uid for leaf in first} & {leaf.uid for leaf in later}
    renamed: defaultdict[object, deque[str]] = defaultdict(deque)
    for leaf in later:
        if leaf.uid not in same:
            renamed[leaf.parent_uid, leaf.type].append(leaf.uid)
    pairs = {uid: uid for uid in same}
    for leaf in first:
        if leaf.uid not in same and (uids := renamed[leaf.parent_uid, leaf.type]):
            pairs[leaf.uid] = uids.popleft()
    return pairs
