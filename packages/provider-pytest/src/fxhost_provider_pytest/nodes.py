"""pytest's nodes as leaves and groups."""

import re
from typing import NamedTuple

import pytest
from _pytest.nodes import Node

from fxhost_core.building import TreeBuilder, locate
from fxhost_core.provider import Suite
from fxhost_core.tree import Leaf, Location, Pairs, TypeInfo

_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[\\nrt])")


class _Place(NamedTuple):
    """What the children of a collector have in common."""

    group: str | None = None
    namespace: str = ""
    class_chain: str = ""
    traits: Pairs = ()
    file_nodeid: str = ""
    file_uid: str = ""

    def uid(self, nodeid: str) -> str:
        is_in_file = nodeid.startswith(self.file_nodeid)
        return self.file_uid + nodeid[len(self.file_nodeid) :] if is_in_file else nodeid


class NodeTree(TreeBuilder):
    """A tree whose uids are node ids as pytest prints them in the project's root.

    A node id itself starts from pytest's `rootdir`, which moves with the paths that are asked for.
    """

    def __init__(self, suite: Suite) -> None:
        super().__init__(suite)
        self._selecting = bool(suite.uids)
        self._reported_files: dict[str, str] = {}
        self._places: dict[Node | None, _Place] = {}

    def add_item(self, item: pytest.Item) -> Leaf:
        place, nodeid = self._place(item.parent), item.nodeid
        uid, parent = place.uid(nodeid), place.group
        name = getattr(item, "originalname", item.name)
        location = self._locate(item)
        if hasattr(item, "callspec") and item.parent:
            function = f"{item.parent.nodeid}::{name}"
            aliases = self._spellings(place.uid(function), function)
            parent = self.group(place.uid(function), name, "function", parent, location, aliases)
        type_name = place.class_chain or place.namespace.rpartition(".")[2]
        type_info = TypeInfo(place.namespace, type_name, name)
        traits = _traits(item) if item.own_markers else place.traits
        aliases = self._spellings(uid, nodeid)
        return self.add(Leaf(uid, item.name, parent, type_info, location, traits, aliases=aliases))

    def collector_leaf(self, collector: pytest.Collector) -> Leaf:
        """Return the leaf that stands for a collector which failed or was skipped."""
        if isinstance(collector, pytest.File | pytest.Directory):
            return self.path_leaf(collector.path)
        place = self._place(collector.parent)
        location = Location(str(collector.path), 1, 1)
        return Leaf(place.uid(collector.nodeid), collector.name, place.group, location=location)

    def _locate(self, item: pytest.Item) -> Location | None:
        if not (isinstance(item, pytest.Function) and (location := locate(item.function))):
            return _reported_location(item)
        # Working `item.location` out for itself takes pytest a twentieth of a short test's time.
        is_plain = type(item).reportinfo is pytest.Function.reportinfo
        if is_plain and not item.config.option.collectonly:
            if location.file not in self._reported_files:
                self._reported_files[location.file] = item.location[0]
            file, line = self._reported_files[location.file], location.line_start - 1
            vars(item).setdefault("location", (file, line, item.getmodpath()))
        return location

    def _place(self, node: Node | None) -> _Place:
        if (place := self._places.get(node)) is None:
            place = self._new_place(node)._replace(traits=_traits(node) if node else ())
            self._places[node] = place
        return place

    def _new_place(self, node: Node | None) -> _Place:
        if isinstance(node, pytest.Directory):
            return _Place(self.folder(node.path))
        if isinstance(node, pytest.File):
            uid = self.path_uid(node.path)
            dotted = uid.removesuffix(node.path.suffix).replace("/", ".")
            namespace = node.obj.__name__ if type(node) is pytest.Module else dotted
            return _Place(self.file(node.path), namespace, file_nodeid=node.nodeid, file_uid=uid)
        if isinstance(node, pytest.Session) or not isinstance(node, pytest.Collector):
            return _Place()
        outer = self._place(node.parent)
        uid = outer.uid(node.nodeid)
        location = locate(node.obj) if isinstance(node, pytest.Class) else None
        aliases = self._spellings(uid, node.nodeid)
        group = self.group(uid, node.name, "class", outer.group, location, aliases)
        chain = f"{outer.class_chain}.{node.name}" if outer.class_chain else node.name
        return outer._replace(group=group, class_chain=chain)

    def _spellings(self, uid: str, nodeid: str) -> tuple[str, ...]:
        """Return the node id, the uid with Windows separators, and with pytest's escapes undone."""
        if not self._selecting:
            return ()
        path, separator, rest = uid.partition("::")
        plain = _ESCAPE.sub(lambda match: match[0].encode().decode("unicode_escape"), rest)
        paths = (path, path.replace("/", "\\"))
        spellings = {nodeid, *(a + separator + b for a in paths for b in (rest, plain))}
        return tuple(sorted(spellings - {uid}))


def _reported_location(item: pytest.Item) -> Location | None:
    path, line, _ = item.reportinfo()
    if line is None or line < 0:
        return Location(str(item.path), 1, 1) if item.path.is_file() else None
    return Location(str(item.path.parent / path), line + 1, line + 1)


def _traits(node: Node) -> Pairs:
    """Return a pair for each text or whole number that a mark was given, or else a bare one."""
    traits = [
        (mark.name, value)
        for mark in node.iter_markers()
        if mark.name != "parametrize"
        for value in [str(arg) for arg in mark.args if type(arg) in (str, int)] or [""]
    ]
    return tuple(dict.fromkeys(traits))
