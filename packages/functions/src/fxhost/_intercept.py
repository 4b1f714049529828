"""Standing between a library's function and its callers, for the rest of the process."""

from collections.abc import Callable, Mapping
from functools import partial, reduce, wraps
from types import ModuleType
from typing import Any

from fxhost._imports import when_imported

__tracebackhide__ = True

Hook = Callable[..., Any]
"""Is called in place of a function, with that function and then its arguments."""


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
