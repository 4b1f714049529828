"""A preloaded import, which can be put in `sys.modules` and taken out again."""

import atexit
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fxhost_runner.testhost.preloading.edits import Edit
    from fxhost_runner.testhost.preloading.native import Libraries

WSGI = "wsgiref.handlers"
"""It copies the environment at import. Leaving it out would leave out aiohttp and Azure's SDKs."""


class Unit:
    """The modules that importing `name` loaded, and what that import saw and did."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.shown = False
        self.modules: dict[str, Any] = {}
        self.other_entrances: set[str] = set()
        """Those of other packages. They import each other, so it matters which comes first."""
        self.needs: dict[str, Unit] = {}
        """The modules of earlier units that it imported."""
        self.sought: set[str] = set()
        """The other modules that it tried to import."""
        self.missing: set[str] = set()
        """The top-level ones of those that were not there."""
        self.borrowed: list[tuple[dict[str, Any], str, Any]] = []
        """What it took with `from ... import`, which a later mock would not reach."""
        self.edits: list[Edit] = []
        self.exit_handlers: list[Callable[[], object]] = []
        self.environment = dict(os.environ)
        self.variables: set[str] = set()
        """Those that it read from Python."""
        self.libraries: Libraries | None = None
        """The native libraries that it loaded, which may have read others."""
        self.generators: dict[Any, object] = {}
        """The `random.Random`s that it seeded, each with its state just then."""
        self.warnings: list[warnings.WarningMessage] = []

    def show(self) -> None:
        sys.modules.update(self.modules)
        for edit in self.edits:
            edit.redo()
        for handler in self.exit_handlers:
            atexit.register(handler)
        self.shown = True

    def renew(self, environment: Mapping[str, str]) -> None:
        """Give it what no two real imports would share."""
        for generator in self.generators:
            generator.seed()
        if "numpy.random" in self.modules:
            self.modules["numpy.random"].seed()
        if self.name == WSGI:
            copy = {name: os.fsencode(it).decode("latin-1") for name, it in environment.items()}
            self.modules[WSGI].BaseHandler.os_environ = copy

    def hide(self) -> None:
        for name in self.modules:
            sys.modules.pop(name, None)
        for edit in self.edits if self.shown else ():
            edit.undo()
        for handler in self.exit_handlers:
            atexit.unregister(handler)
        self.shown = False


def lineage(name: str) -> list[str]:
    """Return `a`, `a.b` and `a.b.c` for `a.b.c`."""
    parts = name.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names
