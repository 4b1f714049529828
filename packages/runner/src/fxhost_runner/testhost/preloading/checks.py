"""The ways in which a real import, at this point of a run, could differ from the preloaded one."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import PathFinder
from os import listdir  # A test may mock the one in `os`.

from fxhost_core.installed import is_interpreters
from fxhost_runner.testhost.freshness import is_own, namespace_of
from fxhost_runner.testhost.messages import SHELL_VARIABLES
from fxhost_runner.testhost.preloading.units import Unit

EVERY_VARIABLE = "="
"""Stands for all of them, among those that a unit read. No variable can have this name."""
_OUR_BOOKKEEPING = "FXHOST_"


def differences(unit: Unit, environment: Mapping[str, str], project: set[str]) -> Iterator[str]:
    """Yield each reason not to use a unit, given the `project_names()`."""
    may_care = unit.variables or unit.libraries
    for name in differing(environment, unit.environment) if may_care else ():
        is_read = not unit.variables.isdisjoint((name, EVERY_VARIABLE))
        if is_read or (unit.libraries and unit.libraries.may_read(name)):
            yield f"it reads {name} at import, which the project changes"
    for name in (*unit.modules, *unit.missing):
        if name in sys.modules and sys.modules[name] is not unit.modules.get(name, unit):
            yield f"the project supplies its own {name}"
        if name in project and (winner := PathFinder.find_spec(name)):
            file = namespace_of(unit.modules.get(name)).get("__file__")
            if winner.origin not in (None, file):
                yield f"{winner.origin} takes the name {name}"
    for name, needed in unit.needs.items():
        if sys.modules.get(name) is not needed.modules[name]:
            yield f"the project replaces {name}"
    for namespace, key, value in unit.borrowed:
        if namespace.get(key) is not value:
            yield f"{namespace['__name__']}.{key} is patched before it is imported"
    if _is_measured(unit):
        yield "its coverage is measured"


def differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    names = {name for name, _ in one.items() ^ other.items()}.difference(SHELL_VARIABLES)
    return sorted(name for name in names if not name.startswith(_OUR_BOOKKEEPING))


def project_names() -> set[str]:
    """Return every top-level name that the project's part of `sys.path` might supply."""
    names: set[str] = set()
    for entry in map(str, sys.path):
        with suppress(OSError):
            if not is_interpreters(entry):
                names.update(name.partition(".")[0] for name in listdir(entry or "."))
    return names


def _is_measured(unit: Unit) -> bool:
    """Say whether coverage.py, which leaves installed packages out, was asked for this one."""
    measurement = namespace_of(sys.modules.get("coverage")).get("Coverage")
    if is_own(unit.name) or not (current := measurement and measurement.current()):
        return False
    options = ("run:source", "run:source_pkgs", "run:include")
    wanted = [entry for option in options for entry in current.get_option(option) or ()]
    packages = {name.partition(".")[0] for name in unit.modules}
    return any(
        entry.endswith("-packages")
        or not packages.isdisjoint(entry.replace("\\", "/").replace(".", "/").split("/"))
        for entry in wanted
    )
