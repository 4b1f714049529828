"""What discovery finds: leaves, which run, and the groups above them."""

from typing import Literal, NamedTuple

Pairs = tuple[tuple[str, str], ...]
"""Keys with values, in order. A key may repeat."""

GroupKind = Literal["folder", "file", "class", "function"]


class Location(NamedTuple):
    """A range in a source file. The path is absolute and lines count from 1."""

    file: str
    line_start: int
    line_end: int


class TypeInfo(NamedTuple):
    """A test's names as they are written in its source, without any case id."""

    namespace: str
    """The dotted module."""
    type_name: str
    """The class chain, `Outer.Inner`. With no class, the module's last name."""
    method_name: str


class Group(NamedTuple):
    """Anything above a leaf. Selecting a group selects its leaves; it never has a result."""

    uid: str
    display_name: str
    kind: GroupKind
    parent_uid: str | None = None
    location: Location | None = None
    aliases: tuple[str, ...] = ()
    """Other spellings that select this group."""


class Leaf(NamedTuple):
    """One runnable case, or the stub of something that could not be loaded."""

    uid: str
    """Unique, stable and free of absolute paths. Only its provider may take it apart."""
    display_name: str
    parent_uid: str | None = None
    type: TypeInfo | None = None
    location: Location | None = None
    traits: Pairs = ()
    """Marks and tags. A bare one has an empty value."""
    properties: Pairs = ()
    not_runnable: str | None = None
    """Why this is a stub."""
    aliases: tuple[str, ...] = ()
    """Other spellings that select this leaf, such as the engine's own.

    A stub's aliases are the requested uids that would be inside it.
    """


class Tree(NamedTuple):
    """Leaves in the engine's order, and their groups, parents first."""

    leaves: tuple[Leaf, ...] = ()
    groups: tuple[Group, ...] = ()
    deselected: frozenset[str] = frozenset()
    """Those of the leaves that the engine's own options leave out, as pytest's `-k` does.

    They are never listed or run. They are here so that a requested uid is known to exist.
    """
    indivisible: str | None = None
    """Why `--workers` could change the verdict, so that the leaves must run in one process."""
