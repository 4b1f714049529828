"""What an import changes in modules that were loaded before it, so that it can be undone.

A plugin that has registered itself must not be found by a run that never imports it.
"""

import gc
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from types import CellType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from fxhost_runner.testhost.freshness import namespace_of
from fxhost_runner.testhost.preloading.units import is_standard

_ABSENT: Any = object()
_EDITABLE = (dict, defaultdict, OrderedDict, list, set)
_PLAIN = frozenset({str, bytes, int, float, bool, type(None), type(len), property})
_FILLED_ON_DEMAND = ("__annotations__", "__slotnames__", "__warningregistry__")
_STANDARD_HOLDERS = ("_weakrefset", "collections", "functools", "mimetypes", "weakref")
"""The standard library's other objects, such as loggers and locks, belong to the whole process."""
_STANDARD_REGISTRIES = ("copyreg", "mimetypes")


class LastingChangeError(Exception):
    """Something in the named module has changed in a way that cannot be undone."""


class Edit(NamedTuple):
    """One entry of a dictionary or class that was set, or one item added to a list or set."""

    module: str
    holder: Any
    copy: Any
    """The holder's copy in its `Snapshot`, which is kept in step."""
    key: Any
    old: Any
    new: Any

    def __str__(self) -> str:
        return f"{self.key} in {self.module}" if type(self.key) is str else self.module

    def conflicts(self) -> bool:
        """Say whether something else has changed it since, so that the import might not have."""
        if type(self.holder) in (list, set):
            return False
        now = _view(self.holder).get(self.key, _ABSENT)
        may_count = type(self.old) is int  # Then the same step twice is not the same as once.
        return now is not self.old and (may_count or not _equal([now], [self.new]))

    def redo(self) -> None:
        _write(self.holder, self.key, self.new)
        _write(self.copy, self.key, self.new)

    def undo(self) -> None:
        _write(self.holder, self.key, self.old)
        _write(self.copy, self.key, self.old)


class Snapshot:
    """Shallow copies of all that can change in some modules. Caches are left out."""

    def __init__(self, modules: Mapping[str, Any], seen: dict[int, object], *, deep: bool) -> None:
        """`seen` has what other snapshots cover. Unless `deep`, only replaced code is noticed."""
        self._holders: list[tuple[str, Any, bool]] = []
        self._fixed: list[tuple[str, Any]] = []
        """What we can see change, but cannot change back."""
        self._seen = seen
        for name, module in modules.items():
            self._add_module(name, namespace_of(module), deep=deep)
        self._views = [_view(holder) for _, holder, _ in self._holders]
        self._copies = [view.copy() for view in self._views]
        self._fixed_contents = [_contents(holder) for _, holder in self._fixed]

    def edits(self) -> Iterator[Edit]:
        """Yield what has changed, and note it in the copies. It may raise `LastingChangeError`."""
        before = self._fixed_contents
        now = self._fixed_contents = [_contents(holder) for _, holder in self._fixed]
        if not _equal(before, now):
            places = zip(self._fixed, before, now, strict=True)
            raise LastingChangeError(next(m for (m, _), a, b in places if not _equal(a, b)))
        if _equal(self._views, self._copies):
            return
        for (module, holder, deep), view, copy in zip(
            self._holders, self._views, self._copies, strict=True
        ):
            if not _equal(view, copy):
                for key, old, new in _differences(module, copy, view):
                    _write(copy, key, new)
                    if not _is_cache(key) and (deep or _is_patch(old, new)):
                        yield Edit(module, holder, copy, key, old, new)

    def _add_module(self, name: str, namespace: dict[str, Any], *, deep: bool) -> None:
        if id(namespace) in self._seen:
            return
        self._seen[id(namespace)] = namespace
        deep = name in _STANDARD_REGISTRIES or (deep and not is_standard(name))
        self._holders.append((name, namespace, deep))
        if deep:
            self._walk(name, _attributes(namespace))
            return
        for value in list(namespace.values()):
            if id(value) not in self._seen and type(value) not in _PLAIN:
                self._seen[id(value)] = value
                if issubclass(type(value), type):
                    self._holders.append((name, value, False))

    def _walk(self, module: str, roots: Iterable[Any]) -> None:
        pending, seen = list(roots), self._seen
        while pending:
            value = pending.pop()
            if type(value) not in _PLAIN and id(value) not in seen:
                seen[id(value)] = value
                pending += self._visit(module, value)

    def _visit(self, module: str, value: Any) -> Iterable[Any]:
        """Watch a value if it can change, and return those in it. None of its own code is run."""
        kind = type(value)
        if kind is FunctionType:
            return *(value.__closure__ or ()), *_attributes(value.__dict__)
        if kind in (tuple, frozenset):
            return value  # type: ignore[no-any-return]
        if kind in _EDITABLE:
            self._holders.append((module, value, True))
            return value if kind in (list, set) else _attributes(value)
        if issubclass(kind, type):
            self._holders.append((module, value, True))
            return _attributes(_view(value))
        is_container = kind in (deque, CellType, MappingProxyType, SimpleNamespace)
        if issubclass(kind, ModuleType) or not (is_container or _holds_state(kind)):
            return ()
        if kind.__dictoffset__ and not issubclass(kind, _EDITABLE):
            return (namespace_of(value),)
        self._fixed.append((module, value))
        return _contents(value)


def _differences(module: str, before: Any, now: Any) -> list[tuple[Any, Any, Any]]:
    """Return the key, the old value and the new of each change to a holder."""
    if type(before) is list:
        if not _equal(now[: len(before)], before):
            before[:] = now
            raise LastingChangeError(module)
        return [(None, _ABSENT, item) for item in now[len(before) :]]
    if type(before) is set:
        before, now = dict.fromkeys(before), dict.fromkeys(now)
    entries = ((key, before.get(key, _ABSENT), now.get(key, _ABSENT)) for key in {**now, **before})
    return [(key, old, new) for key, old, new in entries if old is not new]


def _holds_state(kind: type) -> bool:
    home = str(kind.__module__)
    return home in _STANDARD_HOLDERS or not is_standard(home)


def _attributes(namespace: Mapping[Any, Any]) -> list[Any]:
    return [
        value
        for key, value in namespace.items()
        if type(value) not in _PLAIN
        and not (type(key) is str and (key.startswith("__") or _is_cache(key)))
    ]


def _is_patch(old: object, new: object) -> bool:
    """Tell code that was put in a module from what the module has set up for itself on demand."""
    if issubclass(type(new), ModuleType):
        return True
    return callable(new) and (callable(old) or not is_standard(str(getattr(new, "__module__", ""))))


def _is_cache(key: object) -> bool:
    return type(key) is str and ("cache" in key.lower() or key in _FILLED_ON_DEMAND)


def _view(holder: Any) -> Any:
    is_class = issubclass(type(holder), type)
    return type.__dict__["__dict__"].__get__(holder) if is_class else holder


def _contents(holder: Any) -> list[Any]:
    inside = gc.get_referents(holder)
    return gc.get_referents(*inside) if type(holder) is MappingProxyType else inside


def _equal(one: object, other: object) -> bool:
    with suppress(Exception):  # Only values that were replaced are compared, and arrays refuse.
        return one == other
    return False


def _write(holder: Any, key: Any, value: Any) -> None:
    if type(holder) is list:
        holder.pop() if value is _ABSENT else holder.append(value)
    elif type(holder) is set:
        holder.discard(key) if value is _ABSENT else holder.add(key)
    elif not issubclass(type(holder), type):
        holder.pop(key, None) if value is _ABSENT else holder.update({key: value})
    elif value is not _ABSENT:
        type.__setattr__(holder, key, value)
    elif key in _view(holder):
        type.__delattr__(holder, key)
