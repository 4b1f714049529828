"""The objects that can be reached from one copy of an app's modules, and what changes in them."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from inspect import signature
from itertools import chain
from operator import is_, methodcaller
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

from fxhost._errors import warn
from fxhost._isolation.modules import Modules, is_test_name
from fxhost._isolation.patchers import ABSENT, Slot, patched

OVERRIDES = "dependency_overrides"
RESULT = "()"
"""In place of an attribute's name: what a cached function, such as `get_settings`, returns."""

_MOCK_MODULES = ("unittest.mock", "mock.mock")
_DEPTH = 3
_LARGEST_DICT = 1000
_PLAIN = frozenset({str, int, float, bool, bytes, type(None), tuple, frozenset, ModuleType})
_DEFINITIONS = (FunctionType, type)
_CACHED = type(lru_cache(int))
_values = methodcaller("values")


class Survey:
    """What lies up to three attributes or items away from some modules."""

    def __init__(self, modules: Modules) -> None:
        self.fakes: list[Slot] = []
        """The attributes that hold a mock, or something that a test module defines."""
        self.web_apps: list[Any] = []
        """FastAPI's, whose dependency overrides are left out of all the rest."""
        self._modules = modules
        self._patched = {slot.identity for slot in patched()}
        # By id: an object, which is thus kept alive, and the owner and key that lead to it.
        self._found: dict[int, tuple[object, object, Any]] = {
            id(module): (module, None, name) for name, module in modules.items()
        }
        self._objects: list[object] = []
        self._dicts: list[dict[object, object]] = []
        level: list[tuple[Any, bool]] = [(module, True) for module in modules.values()]
        for depth in range(_DEPTH + 1):
            level = [found for entry in level for found in self._visit(*entry, depth < _DEPTH)]
        self._copies = list(map(dict, self._contents()))
        self._flat = _flatten(self._copies)

    def __contains__(self, value: object) -> bool:
        return id(value) in self._found

    def way_to(self, value: object) -> tuple[str, list[Slot]]:
        """Return the name of a module, and the slots that lead from it to an object."""
        _, owner, key = self._found[id(value)]
        if owner is None:
            return key, []
        module, slots = self.way_to(owner)
        return module, [*slots, Slot(owner, key, is_item=issubclass(type(owner), dict))]

    def warn(self, owner: object, problem: str) -> None:
        """Issue an `AppWarning` about a mock on an object."""
        module, slots = self.way_to(owner)
        name = module + "".join("[...]" if slot.is_item else f".{slot.key}" for slot in slots)
        warn(f"A mock on {name} {problem}", str(self._modules[module].__file__), 1)

    def changes(self) -> Iterator[tuple[Slot, object]]:
        """Yield each slot that has been assigned since the last call, with what it held."""
        contents = self._contents()
        flat = _flatten(contents)
        if len(flat) == len(self._flat) and all(map(is_, flat, self._flat)):
            return
        earlier, self._copies, self._flat = self._copies, list(map(dict, contents)), flat
        owners = zip((*self._objects, *self._dicts), earlier, self._copies, strict=True)
        for owner, was, now in owners:
            for key in was.keys() | now.keys():
                if now.get(key, ABSENT) is not was.get(key, ABSENT):
                    slot = Slot(owner, key, is_item=issubclass(type(owner), dict))
                    if slot.is_item or self._is_assignment(slot, now.get(key)):
                        yield slot, was.get(key, ABSENT)

    def is_fake(self, value: object) -> bool:
        if (home := _home(value)) in self._modules:
            return False
        is_mock = home in _MOCK_MODULES and not issubclass(type(value), _DEFINITIONS)
        return is_mock or is_test_name(home)

    def _visit(self, owner: Any, watch: bool, descend: bool) -> Iterator[tuple[object, bool]]:
        """Take note of an object, and yield what it holds, with whether to watch that too."""
        is_dict, is_apps = issubclass(type(owner), dict), self._is_apps(owner)
        contents = dict.copy(owner) if is_dict and len(owner) <= _LARGEST_DICT else None
        if contents is None and (contents := self._attributes(owner)) is None:
            return
        if watch:
            (self._dicts if is_dict else self._objects).append(owner)
        if OVERRIDES in contents and not is_dict:
            self.web_apps.append(owner)
        for key, value in contents.items():
            if type(value) in _PLAIN or id(value) in self._found:
                continue
            if (id(owner), key) in self._patched or (not is_dict and _is_special(key)):
                continue
            if self.is_fake(value):
                self.fakes += [] if is_dict or key == RESULT else [Slot(owner, key)]
            elif descend:
                self._found[id(value)] = value, owner, key
                if type(value) is not FunctionType:
                    yield value, watch and (is_apps or is_dict or _is_public(key))

    def _attributes(self, owner: object) -> dict[Any, Any] | None:
        """Return those of a module, an instance, or a class of the app."""
        kind: Any = type(owner)
        if issubclass(kind, type):
            return dict(vars(owner)) if self._is_apps(owner) else None
        if kind is _CACHED:
            return _cached_result(owner)
        return dict(vars(owner)) if _has_plain_attributes(kind) else None

    def _contents(self) -> list[Mapping[Any, object]]:
        return [*map(vars, self._objects), *self._dicts]

    def _is_apps(self, owner: object) -> bool:
        return type(owner) is ModuleType or _home(owner) in self._modules

    def _is_assignment(self, slot: Slot, value: object) -> bool:
        """Tell a test's doing from a library's own, such as an import or a lazily built handler."""
        if _is_special(slot.key) or (type(value) is ModuleType and value.__name__ in self._modules):
            return False
        is_option = _is_public(slot.key) and not callable(value)
        return self._is_apps(slot.owner) or is_option or self.is_fake(value)


def _cached_result(function: Any) -> dict[str, object]:
    is_filled = function.cache_info().currsize and type(function.__wrapped__) is FunctionType
    return {RESULT: function()} if is_filled and not signature(function).parameters else {}


def _flatten(mappings: list[Any]) -> list[object]:
    return list(chain.from_iterable(map(_values, mappings)))


@lru_cache(maxsize=256)
def _has_plain_attributes(kind: Any) -> bool:
    """Whether instances have a `__dict__` worth reading. That of a proxy would run its code."""
    if kind.__name__ == "FunctionBuilder" or issubclass(kind, dict):
        return False
    getters = (vars(base)["__dict__"] for base in kind.__mro__ if "__dict__" in vars(base))
    is_built_in = isinstance(next(getters, None), GetSetDescriptorType | MemberDescriptorType)
    return is_built_in and not isinstance(kind.__getattribute__, FunctionType)


def _home(value: object) -> str:
    """Return the name of the module that defines a function, a class, or an instance's class."""
    return str((value if issubclass(type(value), _DEFINITIONS) else type(value)).__module__)


def _is_special(name: object) -> bool:
    return str(name).startswith("__") or name == OVERRIDES


def _is_public(name: object) -> bool:
    return not str(name).startswith("_") or name == "_state"  # That holds Starlette's `app.state`.
