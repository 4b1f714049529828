"""Hooks on the functions of other libraries, each set the moment its module is imported."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce, wraps
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

__tracebackhide__ = True

Hook = Callable[..., Any]
"""Is called in place of a function, with that function and then its arguments."""

Action = Callable[[ModuleType], object]


def intercept(hooks: Mapping[str, Mapping[str, Hook]]) -> None:
    """Set hooks, given by module and then by dotted name, as each module is imported."""
    for module, named in hooks.items():
        for name, hook in named.items():
            when_imported(module, partial(set_hook, name, hook))


def set_hook(name: str, hook: Hook, module: ModuleType) -> None:
    """Set one hook, unless this platform or this version of the module has no such function."""
    *owners, attribute = name.split(".")
    try:
        owner = reduce(getattr, owners, module)
        original = getattr(owner, attribute)
    except AttributeError:
        return

    @wraps(original)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    setattr(owner, attribute, hooked)


def when_imported(name: str, action: Action) -> Callable[[], None]:
    """Call `action` with a module now, if it is loaded, and whenever it is imported.

    Return a function that ends the watch.
    """
    _watcher.install()
    actions = _watcher.actions.setdefault(name, [])
    actions.append(action)
    if module := sys.modules.get(name):
        action(module)
    return lambda: actions.remove(action)


def before_each_import(observer: Callable[[str], object]) -> None:
    """From now on, call `observer` with the name of each module that is imported or reloaded."""
    _watcher.install()
    _watcher.observers.add(observer)


class _Watcher:
    """A finder that leaves the finding to the others, and adds a step to the loading."""

    def __init__(self) -> None:
        self.actions: dict[str, list[Action]] = {}
        self.observers: set[Callable[[str], object]] = set()

    def install(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for observer in self.observers:
            observer(name)
        if not self.actions.get(name):
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec, self.actions[name])  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, spec: ModuleSpec, actions: list[Action]) -> None:
        assert spec.loader
        self._spec, self._loader, self._actions = spec, spec.loader, actions

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        for action in list(self._actions):
            action(module)


_watcher = _Watcher()
