"""Worker extensions, which Azure runs on Python 3.12 and older, and ignores from 3.13 on."""

import functools
import inspect
import logging
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from azure.functions.extension import AppExtensionBase, ExtensionMeta, FuncExtensionBase

from fxhost._worker.channel import Finding

RUN_IN_AZURE = sys.version_info < (3, 13)

_BASES = (AppExtensionBase.__module__, FuncExtensionBase.__module__)
_STAGES = ("post_function_load", "pre_invocation", "post_invocation")


class _Hook(NamedTuple):
    extension: type
    call: Callable[..., object]

    @property
    def logger(self) -> logging.Logger:
        return logging.getLogger(self.extension.__name__)

    def __call__(self, *arguments: object) -> None:
        try:
            self.call(*arguments)
        except Exception:  # Azure logs it, and carries on with the invocation.
            self.logger.exception("A worker extension failed")


class Extensions:
    """The hooks that one copy of an app has registered."""

    def __init__(self) -> None:
        self._hooks: dict[tuple[str | None, str], list[_Hook]] = {}
        """By function name (`None` for the whole app) and stage."""

    def __bool__(self) -> bool:
        return any(self._hooks.values())

    def collect(self) -> None:
        """Take the hooks of the modules now loaded from a registry that all copies share."""
        registry: Any = ExtensionMeta
        for stage in _STAGES:
            self._hooks[None, stage] = _live(registry._app_exts, f"{stage}_app_level")
            for name, hooks in registry._func_exts.items():
                self._hooks[name, stage] = _live(hooks, stage)

    def findings(self) -> Iterator[Finding]:
        for kind in {hook.extension for hooks in self._hooks.values() for hook in hooks}:
            if kind.__module__.startswith("azure."):
                continue  # An SDK's own, which its users can do nothing about.
            yield Finding(
                f"The worker extension {kind.__name__} never runs: Azure ignores extensions on "
                "Python 3.13 and later. Move its work into a decorator.",
                inspect.getfile(kind),
                getattr(kind, "__firstlineno__", 1),
            )

    def attach(self, name: str, directory: str, function: Any, wants_context: bool) -> Any:
        """Announce that a function has loaded, and return it wrapped in its hooks."""
        for hook in self._for(name, "post_function_load"):
            hook(name, directory)

        def notify(stage: str, *arguments: object) -> None:
            for hook in self._for(name, stage):
                hook(hook.logger, *arguments)

        def before(arguments: dict[str, object]) -> object:
            context = arguments["context"] if wants_context else arguments.pop("context")
            notify("pre_invocation", context, arguments)
            return context

        def plain(**arguments: object) -> object:
            context = before(arguments)
            result = function(**arguments)
            notify("post_invocation", context, arguments, result)
            return result

        async def asynchronous(**arguments: object) -> object:
            context = before(arguments)
            result = await function(**arguments)
            notify("post_invocation", context, arguments, result)
            return result

        wrapper = asynchronous if inspect.iscoroutinefunction(function) else plain
        return functools.update_wrapper(wrapper, function)

    def _for(self, name: str, stage: str) -> list[_Hook]:
        return self._hooks.get((None, stage), []) + self._hooks.get((name.lower(), stage), [])


def _live(registered: object, stage: str) -> list[_Hook]:
    """Return the latest hook of each class that is not from another copy of some app."""
    hooks = {}
    for name, call in getattr(registered, stage, ()):
        function = getattr(call, "__func__", call)
        module = sys.modules.get(function.__module__)
        if (
            module
            and vars(module) is inspect.unwrap(function).__globals__
            and function.__module__ not in _BASES
        ):
            owner = getattr(call, "__self__", None) or getattr(module, name, None)
            extension = owner if isinstance(owner, type) else type(owner)
            hooks[extension] = _Hook(extension, call)
    return list(hooks.values())
