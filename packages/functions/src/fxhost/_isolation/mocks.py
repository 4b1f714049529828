"""Carrying the mocks that sit on an earlier copy of the app over to a fresh one."""

import gc
import importlib
import sys
from collections.abc import Iterator
from functools import reduce
from types import ModuleType
from typing import Any, NamedTuple

from fxhost._errors import warn
from fxhost._isolation.modules import Modules

Address = tuple[str, ...]
"""A module's name, then the attributes that lead from it to an object."""

_GONE = object()
_DEPTH = 3


class _Change(NamedTuple):
    target: Any
    key: Any
    is_item: bool = False


def carry_over(earlier: Modules) -> None:
    """Repeat on the live modules what tests have patched on the `earlier` ones, or warn."""
    changes = [*_patched(), *_assigned(earlier)] if earlier else []
    addresses = _addresses(earlier) if changes else {}
    for target, key, is_item in changes:
        if (address := addresses.get(id(target))) is None:
            continue
        try:
            if (live := _follow(address)) is target:
                continue
            if is_item:
                live_key = (
                    _follow(addresses[id(key)]) if callable(key) and id(key) in addresses else key
                )
                _set_item(live, live_key, target.get(key, _GONE))
            else:
                _set_attribute(live, key, target)
        except Exception as error:
            warn(
                f"The mock on {'.'.join(address)} cannot be carried over to this host's fresh "
                f"copy of the app ({error!r}). Pass it in `patches`, or use host.patch.",
                str(earlier[address[0]].__file__),
                1,
            )


def _set_item(live: Any, key: object, value: object) -> None:
    if value is _GONE:
        live.pop(key, None)
    else:
        live[key] = value


def _set_attribute(live: object, name: str, earlier: object) -> None:
    value = getattr(earlier, "__dict__", {}).get(name, getattr(earlier, name, _GONE))
    if value is _GONE:
        delattr(live, name)
    else:
        setattr(live, name, value)


def _patched() -> Iterator[_Change]:
    """Yield what `mock.patch` and `monkeypatch` hold. Neither keeps a list of its patchers."""
    mock: Any = sys.modules.get("unittest.mock")
    kinds = [mock._patch, mock._patch_dict] if mock else []
    if pytest := sys.modules.get("pytest"):
        kinds.append(pytest.MonkeyPatch)
    for patcher in gc.get_referrers(*kinds) if kinds else ():
        if type(patcher) not in kinds:
            continue
        state = vars(patcher)
        if "temp_original" in state:
            yield _Change(state["target"], state["attribute"])
        elif state.get("_original") is not None:
            now, was = state["in_dict"], state["_original"]
            keys = [key for key in {*now, *was} if now.get(key, _GONE) is not was.get(key, _GONE)]
            yield from (_Change(now, key, is_item=True) for key in keys)
        yield from (_Change(target, name) for target, name, _ in state.get("_setattr", ()))
        yield from (_Change(target, key, True) for target, key, _ in state.get("_setitem", ()))


def _assigned(earlier: Modules) -> Iterator[_Change]:
    """Yield mocks that were simply assigned, and FastAPI's dependency overrides."""
    mock: Any = sys.modules.get("unittest.mock")
    for module in earlier.values():
        for name, value in vars(module).items():
            if mock and issubclass(type(value), mock.NonCallableMock):
                yield _Change(module, name)
            elif overrides := _attributes(value).get("dependency_overrides"):
                yield from (_Change(overrides, key, is_item=True) for key in overrides)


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
