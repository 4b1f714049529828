"""An app's functions and their bindings, as the host knows them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple

RETURN = "$return"


@dataclass(frozen=True, eq=False)
class Binding:
    """A trigger, an input or an output."""

    name: str
    type: str
    direction: str
    """`in` or `out`."""
    declaration: Mapping[str, Any] = field(repr=False)
    """All that was declared, as it was spelled."""

    @classmethod
    def declared(cls, declaration: Mapping[str, Any]) -> "Binding":
        get = cls("", "", "", declaration).get
        direction = str(get("direction", "in")).lower()
        return cls(str(get("name", "")), str(get("type", "")), direction, declaration)

    @cached_property
    def properties(self) -> Mapping[str, Any]:
        """The declaration, under lower-case names."""
        return {key.lower(): value for key, value in self.declaration.items() if value is not None}

    def get(self, name: str, default: Any = None) -> Any:
        """Return a declared property, such as `queueName`. Its case does not matter."""
        return self.properties.get(name.lower(), default)

    @cached_property
    def kind(self) -> str:
        """The type in lower case, which is how the host compares it."""
        return self.type.lower()

    @cached_property
    def is_trigger(self) -> bool:
        return self.direction == "in" and self.kind.endswith("trigger")

    @cached_property
    def data_type(self) -> str | None:
        """`string`, `binary`, `stream` or `undefined`, if one was declared."""
        return str(self.get("dataType", "")).lower() or None

    @cached_property
    def is_batch(self) -> bool:
        return str(self.get("cardinality")).lower() == "many"


class Retry(NamedTuple):
    """A retry policy. With a fixed delay, `minimum` and `maximum` are both that delay."""

    strategy: Literal["fixedDelay", "exponentialBackoff"]
    max_count: int
    """-1 for no end."""
    minimum: timedelta
    maximum: timedelta


@dataclass(frozen=True, eq=False)
class Function:
    """One function of the app."""

    name: str
    bindings: tuple[Binding, ...]
    """In declared order, the trigger among them."""
    id: str = field(repr=False)
    file: str = field(repr=False)
    """Where it is declared."""
    line: int = field(default=1, repr=False)
    retry: Retry | None = None
    route: str | None = None
    """For an HTTP function, its route template, from the root: `/api/todos/{id}`."""
    disabled: bool = False

    @cached_property
    def trigger(self) -> Binding:
        return next(binding for binding in self.bindings if binding.is_trigger)

    @cached_property
    def inputs(self) -> tuple[Binding, ...]:
        return tuple(b for b in self.bindings if b.direction == "in" and not b.is_trigger)

    @cached_property
    def outputs(self) -> tuple[Binding, ...]:
        return tuple(binding for binding in self.bindings if binding.direction == "out")

    @cached_property
    def methods(self) -> tuple[str, ...] | None:
        """The HTTP methods that it answers, in upper case. `None` means all."""
        methods = self.trigger.get("methods")
        return None if methods is None else tuple(str(method).upper() for method in methods)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"
