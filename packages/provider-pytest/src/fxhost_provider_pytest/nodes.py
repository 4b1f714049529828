"""pytest's nodes as leaves and groups."""

import re
from pathlib import Path

import pytest
from _pytest.nodes import Node

from fxhost_core.building import TreeBuilder, locate
from fxhost_core.provider import Suite
from fxhost_core.tree import Leaf, Location, Pairs, TypeInfo

_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[\\nrt])")


class NodeTree(TreeBuilder):
    """A tree whose uids are node ids as pytest prints them in the project's root.

    A node id itself starts from pytest's `rootdir`, which moves with the paths that are asked for.
    """

    def __init__(self, suite: Suite) -> None:
        super().__init__(suite)
        self._selecting = bool(suite.uids)
        self._paths: dict[Path, str] = {}
        self._reported_files: dict[str, str] = {}
        self._places: dict[object, tuple[str | None, str, str]] = {}

    def add_item(self, item: pytest.Item) -> Leaf:
        parent, namespace, type_name = self._place(item.parent)
        uid = self._uid(item)
        name = getattr(item, "originalname", item.name)
        location = self._locate(item)
        if hasattr(item, "callspec") and item.parent:
            function = f"{self._uid(item.parent)}::{name}"
            aliases = self._spellings(function, f"{item.parent.nodeid}::{name}")
            parent = self.group(function, name, "function", parent, location, aliases)
        type_info = TypeInfo(namespace, type_name or namespace.rpartition(".")[2], name)
        aliases = self._spellings(uid, item.nodeid)
        return self.add(
            Leaf(uid, item.name, parent, type_info, location, _traits(item), aliases=aliases)
        )

    def collector_leaf(self, collector: pytest.Collector) -> Leaf:
        """Return the leaf that stands for a collector which failed or was skipped."""
        if isinstance(collector, pytest.File | pytest.Directory):
            return self.path_leaf(collector.path)
        parent, _, _ = self._place(collector.parent)
        location = Location(str(collector.path), 1, 1)
        return Leaf(self._uid(collector), collector.name, parent, location=location)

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

    def _place(self, node: object) -> tuple[str | None, str, str]:
        """Return the group, the dotted module and the class chain of a node's children."""
        if node not in self._places:
            self._places[node] = self._new_place(node)
        return self._places[node]

    def _new_place(self, node: object) -> tuple[str | None, str, str]:
        if isinstance(node, pytest.Directory):
            return self.folder(node.path), "", ""
        if isinstance(node, pytest.File):
            uid = self.file(node.path)
            if type(node) is pytest.Module:
                return uid, node.obj.__name__, ""
            return uid, uid.removesuffix(node.path.suffix).replace("/", "."), ""
        if isinstance(node, pytest.Session) or not isinstance(node, pytest.Collector):
            return None, "", ""
        parent, namespace, outer = self._place(node.parent)
        uid = self._uid(node)
        location = locate(node.obj) if isinstance(node, pytest.Class) else None
        aliases = self._spellings(uid, node.nodeid)
        group = self.group(uid, node.name, "class", parent, location, aliases)
        return group, namespace, f"{outer}.{node.name}" if outer else node.name

    def _uid(self, node: Node) -> str:
        file = node.getparent(pytest.File)  # type: ignore[type-abstract]
        if file is None or not node.nodeid.startswith(file.nodeid):
            return node.nodeid
        if file.path not in self._paths:
            self._paths[file.path] = self.path_uid(file.path)
        return self._paths[file.path] + node.nodeid[len(file.nodeid) :]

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


def _traits(item: pytest.Item) -> Pairs:
    """Return a pair for each text or whole number that a mark was given, or else a bare one."""
    traits = [
        (mark.name, value)
        for mark in item.iter_markers()
        if mark.name != "parametrize"
        for value in [str(arg) for arg in mark.args if type(arg) in (str, int)] or [""]
    ]
    return tuple(dict.fromkeys(traits))
