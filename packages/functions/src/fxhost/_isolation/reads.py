"""Finding out which settings an app looks up while it is imported."""

import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fxhost._app.folder import is_apps_own
from fxhost._app.settings import variable_name
from fxhost._isolation.environment import NO_SETTINGS
from fxhost._isolation.modules import FOLDERS_PACKAGE
from fxhost_core.installed import is_installed

__tracebackhide__ = True


class Read(NamedTuple):
    """A variable that was looked up. With no name, the list of them all."""

    name: str | None
    module: str = ""
    """The one of the app's whose import looked, as tests name it."""

    def value_in(self, variables: Mapping[str, str]) -> object:
        if self.name is None:
            return variables.keys() - NO_SETTINGS
        return variables.get(variable_name(self.name))


@contextmanager
def recording_reads(reads: set[Read], folder: Path) -> Iterator[None]:
    """Add to `reads` each variable, set or not, that the app's import or the worker looks up.

    A library's own import does not count: it happens once, whichever copy of the app runs.
    """
    environ: Any = os.environ
    plain = type(environ)
    if plain is dict:  # A test has mocked `os.environ`, and any of it may be read.
        reads.update(map(Read, (None, *environ.keys() - NO_SETTINGS)))
        yield
        return

    def __getitem__(environment: object, name: str) -> Any:
        is_setting = isinstance(name, str) and name not in NO_SETTINGS  # `subprocess` tries bytes.
        if is_setting and ((module := _importing(folder)) or name.startswith("PYTHON_")):
            reads.add(Read(name, module))
        return plain.__getitem__(environment, name)

    def __iter__(environment: object) -> Any:
        if module := _importing(folder):
            reads.add(Read(None, module))
        return plain.__iter__(environment)

    # Changing the class reaches code that holds `os.environ` itself, too.
    methods = {"__getitem__": __getitem__, "__iter__": __iter__}
    environ.__class__ = type(plain.__name__, (plain,), methods)
    try:
        yield
    finally:
        environ.__class__ = plain


def _importing(folder: Path) -> str:
    """Return the module of the app for whose import the calling code runs, if there is one."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == "<module>":
            if is_apps_own(frame.f_code.co_filename, folder):
                return str(frame.f_globals.get("__name__")).removeprefix(f"{FOLDERS_PACKAGE}.")
            if is_installed(frame.f_code.co_filename):
                break
    return ""
