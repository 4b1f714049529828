"""Explaining what Azure does to a function that its author did not expect."""

import inspect
import linecache
import re
from functools import lru_cache
from pathlib import Path

from fxhost._app.functions import Function
from fxhost._errors import BindingError, annotate, summarise
from fxhost._invoke.binding_type import Bound

_GOT_A_LIST = re.compile(r"'list' object|collection_(string|bytes)")
_GOT_ONE = re.compile(r"'(ServiceBusMessage|EventHubEvent|KafkaEvent)' (object is not|has no len)")


def warn_of_overwritten(trigger: Bound, names: list[str]) -> None:
    """Warn if a body has replaced metadata that the function reads.

    Most bodies have an `id`, and few functions read the message's own, so the source decides.
    """
    for name in names:
        attribute = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
        usage = f"{trigger.binding.name}.{attribute}"
        if _mentions(trigger.function.file, trigger.function.line, usage):
            trigger.warn(
                f"has a JSON body with a property named like its metadata {name!r}. Azure lets "
                f"the body overwrite it, so {usage} is the body's value and not the message's. "
                "Rename the property."
            )


def explain(function: Function, error: BaseException) -> None:
    """Add a note to a failure that looks like a mismatch of cardinality and annotation."""
    trigger, message = function.trigger, summarise(error)
    if trigger.is_batch and _GOT_A_LIST.search(message):
        annotate(
            error,
            f'The trigger of {function.name!r} has cardinality="many", so Azure delivers a list, '
            f"whatever the annotation of {trigger.name!r} says. Loop over it, or use "
            'cardinality="one".',
        )
    elif _GOT_ONE.search(message):
        annotate(
            error,
            f"Azure delivers a list only if the trigger of {function.name!r} has "
            f'cardinality="many", whatever the annotation of {trigger.name!r} says.',
        )


def refuse_lost_deferral(trigger: Bound) -> None:
    """Fail as a trigger with an SDK type does when the next binding has an expression."""
    others = [binding for binding in trigger.function.bindings if not binding.is_trigger]
    texts = [v for v in others[0].properties.values() if isinstance(v, str)] if others else []
    if any(re.search(r"\{.*\}", text) for text in texts):
        raise BindingError(
            f"The function's first other binding, {others[0].name!r}, has an {{expression}}, so "
            "Azure sends a plain payload that the SDK type cannot be made from. Drop the "
            "expression, or use a plain type for the trigger."
        )


@lru_cache(maxsize=256)
def _mentions(file: str, line: int, usage: str) -> bool:
    if file.endswith(".py"):
        lines = inspect.getblock(linecache.getlines(file)[line - 1 :])
    else:
        scripts = Path(file).parent.glob("*.py")
        lines = [text for script in scripts for text in linecache.getlines(str(script))]
    return bool(re.search(rf"\b{re.escape(usage)}\b", "".join(lines)))
