"""Turning what an app declares into functions, with the checks that need no setting."""

import os
import re
import uuid
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from fxhost._app.dotnet import parse_time_span, read_json_object
from fxhost._app.functions import RETURN, Binding, Function, Retry
from fxhost._errors import AppLoadError, InvalidFunction

_FUNCTION_NAME = re.compile(r"(?!host$)[a-z][a-z0-9_-]{0,127}", re.ASCII | re.IGNORECASE)
_BINDING_NAME = re.compile(r"(?!.*__)[a-z_][a-z0-9_]{0,127}", re.ASCII | re.IGNORECASE)


class Dropped(NamedTuple):
    """A function that Azure would leave out, and why."""

    name: str
    place: str
    error: BaseException


def checked(function: Function) -> Function | Dropped:
    """Return the function if its name and the shape of its bindings are valid."""
    try:
        if not _FUNCTION_NAME.fullmatch(function.name):
            raise InvalidFunction(
                f"{function.name!r} is not a valid function name. Start it with a letter, use "
                "only letters, digits, _ and -, and do not call it 'host'."
            )
        _check_bindings(function.bindings)
        check_retry(function.retry)
    except InvalidFunction as error:
        return Dropped(function.name, function.place, error)
    return function


def parse_retry(declared: Mapping[str, Any]) -> Retry | None:
    """Parse the `retry` object of `function.json` or `host.json`."""
    if not declared:
        return None
    options = {key.lower(): str(value) for key, value in declared.items()}

    def interval(name: str) -> timedelta:
        try:
            return parse_time_span(options.get(name.lower(), ""))
        except ValueError as error:
            raise InvalidFunction(f"The retry policy needs {name}: {error}.") from None

    if not re.fullmatch(r"-?\d+", count := options.get("maxretrycount", "")):
        raise InvalidFunction("The retry policy needs maxRetryCount, as a whole number.")
    match options.get("strategy", "").lower():
        case "fixeddelay":
            delay = interval("delayInterval")
            return Retry("fixedDelay", int(count), delay, delay)
        case "exponentialbackoff":
            bounds = interval("minimumInterval"), interval("maximumInterval")
            return Retry("exponentialBackoff", int(count), *bounds)
    raise InvalidFunction("The retry policy needs a strategy: fixedDelay or exponentialBackoff.")


def check_retry(retry: Retry | None) -> None:
    if retry and retry.max_count < -1:
        raise InvalidFunction("The retry policy's maxRetryCount must be -1 (no end) or more.")
    if retry and retry.minimum > retry.maximum:
        raise InvalidFunction("The retry policy's minimumInterval is above its maximumInterval.")


class FunctionFolder(NamedTuple):
    """A function of the `function.json` model, and the Python that implements it."""

    function: Function
    script: Path
    entry_point: str


def read_function_folders(files: Iterable[Path]) -> tuple[FunctionFolder | Dropped, ...]:
    """Read `function.json` files. An unchanged file gives the very same objects again."""
    return tuple(_read_folder(file, file.read_bytes()) for file in files)


@lru_cache(maxsize=4096)
def _read_folder(file: Path, content: bytes) -> FunctionFolder | Dropped:
    name = file.parent.name
    try:
        document = read_json_object(file)
        declared, retry = document.get("bindings"), document.get("retry") or {}
        if not isinstance(declared, list) or not all(isinstance(b, dict) for b in declared):
            raise InvalidFunction('It needs "bindings", in lower case: a list of objects.')
        if not isinstance(retry, dict):
            raise InvalidFunction('"retry" must be an object, in braces.')
        function = Function(
            name,
            tuple(map(Binding.declared, declared)),
            id=str(uuid.uuid5(uuid.NAMESPACE_OID, repr((name, content)))),
            file=str(file),
            retry=parse_retry(retry),
        )
        script = _script(file.parent, document.get("scriptFile"))
    except (AppLoadError, InvalidFunction) as error:
        return Dropped(name, str(file), InvalidFunction(str(error)))
    if isinstance(verdict := checked(function), Dropped):
        return verdict
    return FunctionFolder(function, script, str(document.get("entryPoint") or ""))


def _script(folder: Path, declared: object) -> Path:
    if declared:
        if not os.path.isfile(script := os.path.abspath(folder / str(declared))):
            raise InvalidFunction(f"Its scriptFile, {script}, does not exist.")
        return Path(script).resolve()
    files = sorted(f for f in folder.iterdir() if f.is_file() and f.name != "function.json")
    primary = [file for file in files if file.name == "__init__.py" or file.stem.lower() == "run"]
    if len(files) != 1 and not primary:
        raise InvalidFunction('It has no primary function script. Add __init__.py or "scriptFile".')
    return (primary or files)[0]


def _check_bindings(bindings: tuple[Binding, ...]) -> None:
    seen = set()
    for binding in bindings:
        name = binding.name
        if name != RETURN and not _BINDING_NAME.fullmatch(name):
            raise InvalidFunction(
                f"The binding name {name!r} is invalid. Use letters, digits and single "
                "underscores, and do not start with a digit."
            )
        if name.lower() in seen:
            raise InvalidFunction(f"Multiple bindings with name {name!r}. Rename one.")
        seen.add(name.lower())
        if binding.direction not in ("in", "out", "inout"):
            raise InvalidFunction(
                f"{binding.direction!r} is not a valid binding direction. Write 'in' or 'out'."
            )
        if binding.data_type not in (None, "string", "binary", "stream", "undefined"):
            raise InvalidFunction(f"The dataType of {name!r} must be 'string' or 'binary'.")
        if binding.direction != "out" and (name == RETURN or binding.kind == "http"):
            raise InvalidFunction(f"The binding {name!r} must have a direction of 'out'.")
    triggers = sum(binding.is_trigger for binding in bindings)
    if triggers != 1:
        found = "Multiple trigger bindings" if triggers else "No trigger binding"
        raise InvalidFunction(f"{found}: a function needs exactly one.")
