"""Acting on a module the moment it has been imported, before its importer can use it."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

Action = Callable[[ModuleType], object]


class _Watcher:
    """A finder that leaves the finding to the others, and adds a step to the loading."""

    def __init__(self) -> None:
        self.actions: dict[str, list[Action]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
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


def when_imported(name: str, action: Action) -> Callable[[], None]:
    """Call `action` with a module now, if it is loaded, and whenever it is imported.

    Return a function that ends the watch.
    """
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
    actions = _watcher.actions.setdefault(name, [])
    actions.append(action)
    if module := sys.modules.get(name):
        action(module)
    return lambda: actions.remove(action)
