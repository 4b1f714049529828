"""The `patches` option: replacements that are in place before the app can take a reference."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType

from fxhost._errors import AppLoadError
from fxhost._imports import when_imported
from fxhost._isolation.modules import FOLDERS_PACKAGE

__tracebackhide__ = True


@contextmanager
def patching_import(patches: Mapping[str, object], folder: Path, undo: ExitStack) -> Iterator[None]:
    """Apply each patch as early as it can be while the app is imported, until `undo` closes.

    A library is patched at once. One of the app's own modules is patched the moment it has run,
    so that `from shop.db import connect` elsewhere in the app gets the replacement.
    """
    pending = dict(patches)

    def apply(name: str, prefix: str = "") -> None:
        from unittest import mock

        try:
            undo.enter_context(mock.patch(prefix + name, pending.pop(name)))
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
            if not (folder / parts[0]).is_dir() and not (folder / f"{parts[0]}.py").is_file():
                apply(name)
                continue
            for prefix in ("", f"{FOLDERS_PACKAGE}."):
                for length in range(1, len(parts)):
                    action = partial(apply_to, name, parts[length], prefix)
                    watches.callback(when_imported(prefix + ".".join(parts[:length]), action))
        yield
    for name in list(pending):
        apply(name)
