"""Knowing what `mock.patch` and `monkeypatch` hold, of which neither keeps a list."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from typing import Any, NamedTuple

from fxhost._intercept import intercept

__tracebackhide__ = True

ABSENT = object()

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

observers: list[Callable[[], AbstractContextManager[object]]] = []
"""Each is entered while a patch begins or ends."""


class Slot(NamedTuple):
    """An attribute or an item."""

    owner: Any
    key: Any
    is_item: bool = False

    @property
    def identity(self) -> tuple[int, object]:
        return id(self.owner), self.key

    def read(self) -> object:
        if self.is_item:
            return self.owner.get(self.key, ABSENT)
        own = getattr(self.owner, "__dict__", {})
        return own[self.key] if self.key in own else getattr(self.owner, self.key, ABSENT)

    def write(self, value: object) -> None:
        if self.is_item and value is ABSENT:
            self.owner.pop(self.key, None)
        elif self.is_item:
            self.owner[self.key] = value
        elif value is ABSENT:
            delattr(self.owner, self.key)
        else:
            setattr(self.owner, self.key, value)


def patched() -> Iterator[Slot]:
    """Yield the slots that are patched now."""
    _follow_patchers()
    for state in map(vars, list(_active.values())):
        if "temp_original" in state:
            yield Slot(state["target"], state["attribute"])
        elif state.get("_original") is not None:
            now, was = state["in_dict"], state["_original"]
            keys = [key for key in {*now, *was} if now.get(key, ABSENT) is not was.get(key, ABSENT)]
            yield from (Slot(now, key, is_item=True) for key in keys)
        yield from (Slot(owner, name) for owner, name, _ in state.get("_setattr", ()))
        yield from (Slot(owner, key, is_item=True) for owner, key, _ in state.get("_setitem", ()))


def sweep() -> None:
    """Tell the observers of an end that they missed: a `with` begun before the hooks skips them."""
    with _observed():
        pass


@contextmanager
def _observed() -> Iterator[None]:
    with ExitStack() as observing:
        for observer in observers:
            observing.enter_context(observer())
        yield


@cache
def _follow_patchers() -> None:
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
    with _observed():
        result = method(patcher, *args, **kwargs)
        if begins:
            _active[id(patcher)] = patcher
        else:
            _active.pop(id(patcher), None)
    return result
