"""What a generation had to import, for the warm parent to have ready next time."""

import sys
from importlib.machinery import ModuleSpec

from fxhost_core.installed import is_interpreters
from fxhost_runner.testhost.freshness import is_own, namespace_of
from fxhost_runner.testhost.messages import ImportContext, Imports, Variables
from fxhost_runner.testhost.preloading.units import is_standard, lineage


class ImportLog:
    def __init__(self) -> None:
        self._begun: dict[str, Variables] = {}

    def note(self, name: str, variables: Variables) -> None:
        """Note that an import begins, after the project has changed these variables."""
        self._begun.pop(name, None)
        self._begun[name] = variables

    def imports(self) -> Imports:
        # A module moves to the end of `sys.modules` when its import completes.
        done = {name: place for place, name in enumerate(list(sys.modules))}
        names = [name for name in done if name in self._begun and _may_preload(name)]
        packages = {name for name in names if "__path__" in namespace_of(sys.modules[name])}
        # No module can be imported sooner than its packages are complete.
        names.sort(key=lambda name: max(done[n] for n in {name, *packages & {*lineage(name)}}))
        within = _nesting([name for name in self._begun if name in done], done)
        # The likes of `_asyncio` are the inside of the module that imports them.
        return {
            name: ImportContext(self._begun[name], within[name])
            for name in names
            if not (within[name] and name.startswith("_") and is_standard(name))
        }


def _nesting(begun: list[str], done: dict[str, int]) -> dict[str, tuple[str, ...]]:
    """Return for each import those that began before it and were done after it."""
    within, under_way = {}, list[str]()
    for name in begun:
        while under_way and done[under_way[-1]] < done[name]:
            under_way.pop()
        within[name] = tuple(under_way)
        under_way.append(name)
    return within


def _may_preload(name: str) -> bool:
    spec = namespace_of(sys.modules[name]).get("__spec__")
    if not isinstance(spec, ModuleSpec) or not spec.has_location or spec.name != name:
        return False
    return is_own(name) or is_interpreters(spec.origin or "")
