"""A host's patches, which are in place while it is on stage."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from fxhost._app.folder import has_module
from fxhost._errors import AppLoadError
from fxhost._intercept import when_imported
from fxhost._isolation.modules import FOLDERS_PACKAGE

__tracebackhide__ = True


class Patches:
    """Replacements by dotted name, which can be lifted for another host and put back."""

    def __init__(self) -> None:
        self._replacements: list[tuple[str, object]] = []
        self._in_place = ExitStack()

    @contextmanager
    def installed(self) -> Iterator[None]:
        with self._in_place:
            for name, replacement in self._replacements:
                self._start(name, replacement, create=True)
            yield

    def add(self, name: str, *arguments: Any, **options: Any) -> Any:
        """Start a `mock.patch` while these are installed, and return its replacement."""
        replacement = self._start(name, *arguments, **options)
        self._replacements.append((name, replacement))
        return replacement

    def clear(self) -> None:
        self._replacements.clear()
        self._in_place.close()

    def _start(self, name: str, *arguments: Any, **options: Any) -> Any:
        from unittest import mock

        return self._in_place.enter_context(mock.patch(name, *arguments, **options))


@contextmanager
def patching_import(patches: Mapping[str, object], folder: Path, into: Patches) -> Iterator[None]:
    """Apply each patch as early as it can be while the app is imported.

    A library is patched at once. One of the app's own modules is patched the moment it has run,
    so that `from shop.db import connect` elsewhere in the app gets the replacement.
    """
    pending = dict(patches)

    def apply(name: str, prefix: str = "") -> None:
        try:
            into.add(prefix + name, pending.pop(name))
        except (AttributeError, ImportError, TypeError, ValueError) as error:
            raise AppLoadError(f"`patches` names {name!r}, which is not there: {error}") from error

    def apply_to(name: str, attribute: str, prefix: str, module: ModuleType) -> None:
        value = vars(module).get(attribute, module)
        is_submodule = getattr(value, "__name__", "") == f"{module.__name__}.{attribute}"
        if name in pending and value is not module and not is_submodule:
            apply(name, prefix)

    with ExitStack() as watches:
        for name in patches:
            parts = name.split(".")
            if not has_module(folder, parts[0]):
                apply(name)
                continue
            for prefix in ("", f"{FOLDERS_PACKAGE}."):
                for length in range(1, len(parts)):
                    action = partial(apply_to, name, parts[length], prefix)
                    watches.callback(when_imported(prefix + ".".join(parts[:length]), action))
        yield
    for name in list(pending):
        apply(name)
