"""Two hooks on the converters of `azure.functions`, in whichever process runs app code.

Neither changes what a function sees or what the host stores.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

__tracebackhide__ = True

FROM_MAPPING = "\t"


def _mark(encode: Callable[..., Any], value: object, **options: object) -> object:
    """Mark the JSON of a `dict` that has been cut down to its keys, with a little white space.

    The host gets a plain list of text, so the loss can be seen only here.
    """
    datum = encode(value, **options)
    if isinstance(value, Mapping):
        datum.value += FROM_MAPPING
    return datum


@lru_cache(maxsize=64)
def _parse_once(parse: Callable[[object], object], text: object) -> object:
    """Remember a parsed date. The virtual clock sends the same few, again and again.

    The converters try up to 16 formats in turn, which takes longer than the rest of an invocation.
    """
    return parse(text)


HOOKS: dict[str, dict[str, Callable[..., Any]]] = {
    "azure.functions.eventgrid": {"EventGridEventOutConverter.encode": _mark},
    "azure.functions.meta": {"_BaseConverter._parse_datetime": _parse_once},
    "azure.functions.queue": {"QueueMessageOutConverter.encode": _mark},
}
