"""What every provider needs to turn its engine's tests into a tree."""

import inspect
import linecache
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType

from fxhost_core.errors import UsageError
from fxhost_core.provider import Suite
from fxhost_core.tree import Group, GroupKind, Leaf, Location, Tree

# No command line, editor or wire format carries all of these.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
_CLASS = re.compile(r"\s*class\s+(\w+)")


class TreeBuilder:
    """Gathers leaves and groups, and sees to it that each has a printable uid of its own.

    `separators` are what the provider puts between a group's uid and the rest of a child's.
    """

    def __init__(self, suite: Suite, separators: tuple[str, ...] = ("::", "/")) -> None:
        self._suite = suite
        self._separators = separators
        self._leaves: list[Leaf] = []
        self._groups: dict[str, Group] = {}
        self._files: dict[tuple[Path, str | None], str] = {}
        self._uses: dict[str, int] = {}
        self.deselected: set[str] = set()

    def tree(self) -> Tree:
        return Tree(tuple(self._leaves), tuple(self._groups.values()), frozenset(self.deselected))

    def path_uid(self, path: Path) -> str:
        """Return a path relative to the root, with forward slashes on every platform."""
        return os.path.relpath(path, self._suite.root).replace(os.sep, "/")

    def folder(self, path: Path) -> str | None:
        """Return the uid of a folder's group. The root and what is outside it have none."""
        if self._suite.root not in path.parents:
            return None
        uid = self.path_uid(path)
        if uid in self._groups:
            return self._groups[uid].uid
        return self.group(uid, path.name, "folder", self.folder(path.parent))

    def file(self, path: Path, uid: str | None = None) -> str:
        """Return the uid of a file's group, which by default is its path."""
        if (path, uid) not in self._files:
            relative = self.path_uid(path)
            parent, location = self.folder(path.parent), Location(str(path), 1, 1)
            group = self.group(uid or relative, path.name, "file", parent, location, (relative,))
            self._files[path, uid] = group
        return self._files[path, uid]

    def group(
        self,
        uid: str,
        name: str,
        kind: GroupKind,
        parent_uid: str | None,
        location: Location | None = None,
        aliases: tuple[str, ...] = (),
    ) -> str:
        """Add a group unless it is there already, and return its uid."""
        if uid not in self._groups:
            own = self._claim(uid)
            aliases = tuple(alias for alias in aliases if alias != own)
            self._groups[uid] = Group(own, printable(name), kind, parent_uid, location, aliases)
        return self._groups[uid].uid

    def add(self, leaf: Leaf) -> Leaf:
        """Add a leaf and return it as it is listed: a repeated uid gets `#2`, `#3` and so on."""
        uid, name = self._claim(leaf.uid), printable(leaf.display_name)
        if uid != leaf.uid or name != leaf.display_name:
            leaf = leaf._replace(uid=uid, display_name=name, aliases=(*leaf.aliases, leaf.uid))
        self._leaves.append(leaf)
        return leaf

    def add_stub(self, leaf: Leaf, reason: str) -> Leaf:
        """Add a leaf for what could not be loaded. The first line of `reason` sums it up."""
        inside = tuple(leaf.uid + separator for separator in self._separators)
        hidden = tuple(uid for uid in self._suite.uids or () if uid.startswith(inside))
        return self.add(leaf._replace(not_runnable=reason, aliases=leaf.aliases + hidden))

    def path_leaf(self, path: Path, uid: str | None = None) -> Leaf:
        """Return, for `add` or `add_stub`, a leaf that stands for a whole file or folder."""
        location = Location(str(path), 1, 1) if path.is_file() else None
        parent = self.folder(path.parent)
        return Leaf(uid or self.path_uid(path), path.name, parent, location=location)

    def _claim(self, uid: str) -> str:
        uid = free = printable(uid)
        while free in self._uses:
            self._uses[uid] += 1
            free = f"{uid}#{self._uses[uid]}"
        self._uses[free] = 1
        return free


class Scope:
    """The files and folders that a provider knows to hold every wanted uid.

    `path in scope` is true of them, of what is inside them, and of the folders that lead to them.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = {os.path.abspath(path) for path in paths}
        self._inside = tuple(path + os.sep for path in self._paths if os.path.isdir(path))
        self._paths.update([str(up) for path in self._paths for up in Path(path).parents])

    @classmethod
    def of(cls, root: Path, prefixes: Iterable[str] | None) -> "Scope | None":
        """Return the scope of uid prefixes that are paths, or `None` if any is not."""
        if prefixes is None:
            return None
        paths = [root / prefix for prefix in set(prefixes)]
        return cls(paths) if all(map(os.path.exists, paths)) else None

    def __contains__(self, path: "str | os.PathLike[str]") -> bool:
        path = os.fspath(path)
        return path in self._paths or path.startswith(self._inside)


def existing_paths(root: Path, paths: Sequence[str]) -> list[Path]:
    """Return test paths as absolute ones, or raise `UsageError` for one that is not there."""
    for path in paths:
        if not os.path.exists(root / path):
            raise UsageError(f"The test path {path!r} does not exist in {root}.")
    return [Path(os.path.abspath(root / path)) for path in paths]


def printable(text: str) -> str:
    """Return text with its control characters and lone surrogates written as Python escapes."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def locate(definition: object) -> Location | None:
    """Return where a function or class is written, from its first decorator, if that is known.

    No source is parsed, which would cost more than collecting does.
    """
    if isinstance(definition, type):
        file = getattr(inspect.getmodule(definition), "__file__", None)
        line = vars(definition).get("__firstlineno__") or (file and _class_line(definition, file))
        return Location(file, line, line) if file and line else None
    if callable(definition) and hasattr(definition, "__wrapped__"):
        definition = inspect.unwrap(definition)
    function = getattr(definition, "__func__", definition)
    return _span(function) if isinstance(function, FunctionType) else None


def _class_line(kind: type, file: str) -> int | None:
    """Find the last `class` line of this name above the methods. Python 3.13 records it itself."""
    methods = [locate(member) for member in vars(kind).values() if type(member) is FunctionType]
    end = max((at.line_start for at in methods if at and at.file == file), default=sys.maxsize)
    return max((line for line in _class_lines(file)[kind.__name__] if line < end), default=None)


@cache
def _class_lines(file: str) -> defaultdict[str, list[int]]:
    lines = defaultdict(list)
    for number, text in enumerate(linecache.getlines(file), 1):
        if match := _CLASS.match(text):
            lines[match[1]].append(number)
    return lines


@cache
def _span(function: FunctionType) -> Location | None:
    code = function.__code__
    if not os.path.isabs(code.co_filename):
        return None
    return Location(code.co_filename, code.co_firstlineno, _last_line(code))


def _last_line(code: CodeType) -> int:
    """Return the last line that has code of its own, which a closing bracket has not."""
    own = [line for _, _, line in code.co_lines() if line]
    inner = [_last_line(constant) for constant in code.co_consts if type(constant) is CodeType]
    return max([code.co_firstlineno, *own, *inner])
