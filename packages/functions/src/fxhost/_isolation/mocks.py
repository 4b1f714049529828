"""Repeating on a fresh copy of the app the mocks that tests put on an earlier one.

Tests reach the earlier copy before the fresh one exists, and afterwards through whatever still
holds it, such as the arguments of a `@mock.patch.object` decorator.
"""

import gc
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial, reduce
from types import ModuleType
from typing import Any, NamedTuple

from fxhost._errors import warn
from fxhost._intercept import intercept
from fxhost._isolation.modules import Modules

__tracebackhide__ = True

Address = tuple[str, ...]
"""A module's name, then the attributes that lead from it to an object."""

_GONE = object()
_DEPTH = 3

# By module and class: the methods that begin a patch, then the one that ends it.
_MOCK: dict[str, tuple[str, ...]] = {
    "_patch": ("__enter__", "__exit__"),
    "_patch_dict": ("_patch_dict", "_unpatch_dict"),
}
_PATCHERS: dict[str, dict[str, tuple[str, ...]]] = {
    "unittest.mock": _MOCK,
    "mock.mock": _MOCK,
    "_pytest.monkeypatch": {"MonkeyPatch": ("setattr", "delattr", "setitem", "delitem", "undo")},
}

_active: dict[int, object] = {}
_listeners: list[Callable[[], None]] = []


class _Slot(NamedTuple):
    """An attribute or an item."""

    owner: Any
    key: Any
    is_item: bool = False

    def read(self) -> object:
        if self.is_item:
            return self.owner.get(self.key, _GONE)
        own = getattr(self.owner, "__dict__", {})
        return own[self.key] if self.key in own else getattr(self.owner, self.key, _GONE)

    def write(self, value: object) -> None:
        if self.is_item and value is _GONE:
            self.owner.pop(self.key, None)
        elif self.is_item:
            self.owner[self.key] = value
        elif value is _GONE:
            delattr(self.owner, self.key)
        else:
            setattr(self.owner, self.key, value)


class _Carried(NamedTuple):
    value: object
    undo: Callable[[], object]


class Mirror:
    """Keeps a fresh copy patched as the one that it hides is, and warns where it cannot."""

    def __init__(self, earlier: Modules) -> None:
        self._earlier = earlier
        self._assigned = list(_assigned(self._earlier))
        self._carried: dict[tuple[int, object], _Carried] = {}

    @contextmanager
    def installed(self) -> Iterator[None]:
        _watch_patchers()
        self._catch_up()
        _listeners.append(self._catch_up)
        try:
            yield
        finally:
            _listeners.remove(self._catch_up)

    @cached_property
    def _addresses(self) -> dict[int, Address]:
        return _addresses(self._earlier)

    def _catch_up(self) -> None:
        slots = {
            (id(slot.owner), slot.key): slot
            for slot in (*_patched(), *self._assigned)
            if slot.owner is not os.environ and id(slot.owner) in self._addresses
        }
        for key, carried in list(self._carried.items()):
            if key not in slots or slots[key].read() is not carried.value:
                self._carried.pop(key).undo()
        for key, slot in slots.items():
            if key not in self._carried:
                self._carried[key] = _Carried(slot.read(), self._carry(slot))

    def _carry(self, slot: _Slot) -> Callable[[], object]:
        """Give the live twin of a slot the same value, and return what undoes that."""
        address, key = self._addresses[id(slot.owner)], slot.key
        try:
            if callable(key) and id(key) in self._addresses:
                key = _follow(self._addresses[id(key)])
            live = _Slot(_follow(address), key, slot.is_item)
            if live.owner is not slot.owner:
                original = live.read()
                live.write(slot.read())
                return partial(live.write, original)
        except Exception as error:
            warn(
                f"The mock on {'.'.join(address)} cannot be carried over to this host's fresh "
                f"copy of the app ({error!r}). Pass it in `patches`, or use host.patch.",
                str(self._earlier[address[0]].__file__),
                1,
            )
        return lambda: None


@cache
def _watch_patchers() -> None:
    """Keep a list of active patchers, which neither `mock` nor pytest does."""
    kinds = []
    for module, classes in _PATCHERS.items():
        for name, (*beginnings, end) in classes.items():
            hooks = {f"{name}.{method}": partial(_note, True) for method in beginnings}
            intercept({module: {**hooks, f"{name}.{end}": partial(_note, False)}})
            if module in sys.modules:
                kinds.append(getattr(sys.modules[module], name))
    _active.update((id(found), found) for found in gc.get_referrers(*kinds) if type(found) in kinds)


def _note(
    begins: bool, method: Callable[..., Any], patcher: object, /, *args: Any, **kwargs: Any
) -> Any:
    result = method(patcher, *args, **kwargs)
    if begins:
        _active[id(patcher)] = patcher
    else:
        _active.pop(id(patcher), None)
    for listener in _listeners:
        listener()
    return result


def _patched() -> Iterator[_Slot]:
    """Yield what `mock.patch` and `monkeypatch` hold."""
    for state in map(vars, list(_active.values())):
        if "temp_original" in state:
            yield _Slot(state["target"], state["attribute"])
        elif state.get("_original") is not None:
            now, was = state["in_dict"], state["_original"]
            keys = [key for key in {*now, *was} if now.get(key, _GONE) is not was.get(key, _GONE)]
            yield from (_Slot(now, key, is_item=True) for key in keys)
        yield from (_Slot(owner, name) for owner, name, _ in state.get("_setattr", ()))
        yield from (_Slot(owner, key, is_item=True) for owner, key, _ in state.get("_setitem", ()))


def _assigned(earlier: Modules) -> Iterator[_Slot]:
    """Yield mocks that were simply assigned, and FastAPI's dependency overrides."""
    mock: Any = sys.modules.get("unittest.mock")
    for module in earlier.values():
        for name, value in vars(module).items():
            if mock and issubclass(type(value), mock.NonCallableMock):
                yield _Slot(module, name)
            elif overrides := _attributes(value).get("dependency_overrides"):
                yield from (_Slot(overrides, key, is_item=True) for key in overrides)


def _addresses(earlier: Modules) -> dict[int, Address]:
    level: list[tuple[Address, object]] = [((name,), module) for name, module in earlier.items()]
    addresses = {id(module): address for address, module in level}
    for _ in range(_DEPTH):
        reached = []
        for address, owner in level:
            for name, value in _attributes(owner).items():
                if id(value) not in addresses and not issubclass(type(value), ModuleType):
                    addresses[id(value)] = (*address, name)
                    reached.append(((*address, name), value))
        level = reached
    return addresses


def _attributes(value: object) -> dict[str, Any]:
    try:  # Past any `__getattr__`, which in a lazy proxy would do the app's work.
        owner = type if issubclass(type(value), type) else object
        attributes = owner.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return {name: item for name, item in attributes.items() if not str(name).startswith("__")}


def _follow(address: Address) -> Any:
    return reduce(getattr, address[1:], importlib.import_module(address[0]))
