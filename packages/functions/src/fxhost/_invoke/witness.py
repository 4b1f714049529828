"""Noticing a `dict` on an output whose converter keeps only its keys.

What reaches the host is a plain list of text, so the loss can be seen only in the worker. There
the converter's JSON gets one more character, which to JSON is white space.
"""

from collections.abc import Callable, Mapping
from typing import Any

__tracebackhide__ = True

FROM_MAPPING = "\t"


def _mark(encode: Callable[..., Any], value: object, **options: object) -> object:
    datum = encode(value, **options)
    if isinstance(value, Mapping):
        datum.value += FROM_MAPPING
    return datum


HOOKS = {
    "azure.functions.queue": {"QueueMessageOutConverter.encode": _mark},
    "azure.functions.eventgrid": {"EventGridEventOutConverter.encode": _mark},
}
