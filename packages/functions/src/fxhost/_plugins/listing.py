"""`--list-functions`."""

import json
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from fxhost._app.functions import Function
from fxhost._errors import AppWarning
from fxhost._host import FunctionHost
from fxhost._startup import project
from fxhost_core.config import Config
from fxhost_core.errors import ExitCode

# The properties that say what sets a trigger off. Others may hold secrets.
_SOURCES = (
    "schedule",
    "queueName",
    "topicName",
    "subscriptionName",
    "path",
    "eventHubName",
    "topic",
    "databaseName",
    "containerName",
    "tableName",
)


def list_functions(config: Config, *, as_json: bool) -> ExitCode:
    project.prepare(config.root, config)
    with _diverted_output(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AppWarning)
        with FunctionHost(strict=False) as host:
            functions, errors = host.functions, host.load_errors
    project.release()
    if as_json:
        described = [_describe(function) for function in functions.values()]
        problems = [{"name": name, "message": str(error)} for name, error in errors.items()]
        print(json.dumps({"functions": described, "errors": problems}, indent=2))
    else:
        print(_table(functions))
    for warning in caught:
        if warning.category is AppWarning:
            print(
                f"{warning.filename}:{warning.lineno}: warning: {warning.message}", file=sys.stderr
            )
    for error in errors.values():
        print(error, file=sys.stderr)
    return ExitCode.INVALID_SETUP if errors else ExitCode.SUCCESS


def _describe(function: Function) -> dict[str, object]:
    return {
        "name": function.name,
        "trigger": function.trigger.type,
        "source": _source(function),
        "route": function.route,
        "methods": function.methods,
        "disabled": function.disabled,
        "bindings": [
            {"name": binding.name, "type": binding.type, "direction": binding.direction}
            for binding in function.bindings
        ],
        "location": {"file": function.file, "line": function.line},
    }


def _source(function: Function) -> str:
    if function.route is not None:
        return f"{','.join(function.methods or ['*'])} {function.route}"
    return "/".join(str(value) for value in map(function.trigger.get, _SOURCES) if value)


def _table(functions: Mapping[str, Function]) -> str:
    rows = [("FUNCTION", "TRIGGER", "SOURCE")]
    for name, function in functions.items():
        source = _source(function) + " (disabled)" * function.disabled
        rows.append(
            (
                name,
                repr(function.trigger.type)[1:-1],
                source if source.isprintable() else repr(source),
            )
        )
    names, triggers, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(f"{a:{names}}  {b:{triggers}}  {c}".rstrip() for a, b, c in rows)


@contextmanager
def _diverted_output() -> Iterator[None]:
    """Send what the app prints as it loads to stderr, so that stdout holds the listing alone."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)
