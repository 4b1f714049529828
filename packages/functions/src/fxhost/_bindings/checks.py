"""What Azure checks of a binding at start-up."""

import re

from fxhost._errors import BindingError, InvalidFunction
from fxhost._invoke.binding_type import Bound
from fxhost._stores.rules import StoreError

_CHOICES = {
    "cardinality": ("one", "many"),
    "dataType": ("string", "binary", "stream", "undefined"),
}
_TAKES_SETTINGS = re.compile(
    r"(?!tool|prompt|resource).+name|.*(path|group|prefix|topic|channel|key|connection)"
)


def check_binding(bound: Bound) -> None:
    """Raise `InvalidFunction` for a binding that drops its function."""
    try:
        _check(bound)
    except (BindingError, StoreError) as error:
        raise InvalidFunction(bound.mask(f"The {bound} is not valid. {error}")) from None


def warn_of_idle_retry(trigger: Bound) -> None:
    """Warn of a function's own retry policy on a trigger that has no use for one."""
    if not trigger.type.retries and not trigger.settings.options("retry"):
        trigger.warn(
            "does not use its retry policy. Azure has those for timer, Event Hubs, Kafka and "
            "Cosmos DB triggers only. Queues, blobs and Service Bus redeliver by their own rules."
        )


def _check(bound: Bound) -> None:
    binding, kind = bound.binding, bound.type
    for name in kind.required:
        if not binding.get(name):
            raise BindingError(f"It needs the property {name!r}.")
    for name, choices in _CHOICES.items():
        if str(binding.get(name, choices[0])).lower() not in choices:
            raise BindingError(f"Its {name} must be one of {', '.join(choices)}.")
    if bound.is_deferred and not kind.defer:
        raise BindingError(
            f"fxhost does not support SDK types for {binding.type} bindings. Annotate the "
            "parameter with a type from azure.functions."
        )
    if binding.is_trigger:
        # Inputs and outputs are resolved for each invocation, and show their faults only then.
        for name in filter(_TAKES_SETTINGS.fullmatch, binding.properties):
            bound.text(name)
        if kind.place:
            bound.accounts.of(bound.connection)
        if kind.check:
            kind.check(bound)
