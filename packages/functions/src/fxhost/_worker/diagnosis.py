"""Where in the app a failure lies, and how the well-known ones are fixed."""

import inspect
import re
import traceback
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any

from fxhost._app.folder import is_apps_own
from fxhost._errors import annotate, summarise
from fxhost._isolation import reads
from fxhost._worker.runtime import DECORATORS, function_at_fault

_WORKER = ("fxhost.", DECORATORS, "importlib", "_frozen_importlib")
_AT_START = {
    r"^(ModuleNotFound|Import)Error": (
        "Correct the import, or add the package to requirements.txt and install it. Azure puts "
        "only the app's folder on sys.path, after the installed packages."
    ),
    r"parameters are declared|parameters in binding": (
        "Give each binding's arg_name (in function.json, its name) the name of a parameter."
    ),
    r"non-type annotation .*Out\[(list|dict)\[|issubclass\(\) arg 1": (
        "The runtime refuses built-in generics and unions here. Write typing.List[str] in place "
        "of list[str], and no `| None`."
    ),
    r'"httpTrigger".* do not match.*HttpRequest': (
        "Importing the FastAPI extension turns HTTP streaming on for the whole app. Give every "
        "HTTP function that extension's Request and Response."
    ),
    r"cannot be called from a running event loop|event loop is already running": (
        "Azure imports the app on its running event loop. Await this inside an async function, "
        "on first use."
    ),
    r"More than one .* function app": "Keep one app object, and make the others blueprints.",
    r"Could not find top level function app": "Add `app = func.FunctionApp()` to that file.",
}
_TYPE_CHECKING = (
    "The runtime evaluates annotations. Import that name for real, not under TYPE_CHECKING."
)
_WHILE_RUNNING = {
    r"no current event loop in thread": (
        "Azure runs a plain function on a thread that has no event loop. Make the function "
        "`async def`, or call asyncio.run()."
    ),
    r'unsupported type "http"|No http response found': (
        "Azure answers 500 unless every path through an HTTP function returns a response. For "
        "JSON, return func.HttpResponse(json.dumps(value), mimetype='application/json')."
    ),
    r"without a \$return binding": "Return nothing, or add an output binding named $return.",
}


def place_of(function: Callable[..., Any]) -> tuple[str, int]:
    """Return the file and line of a function's first decorator."""
    for wrapped in ("orchestrator_function", "entity_function"):  # The durable SDK's wrappers.
        function = getattr(function, wrapped, function)
    code = getattr(inspect.unwrap(function), "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else ("", 0)


def explain_start(error: BaseException, folder: Path) -> str:
    """Return an account of an app's failure to load: the place, the cause and the fix."""
    function = function_at_fault(error)
    place = _deepest_place(error, folder) or (function and place_of(function))
    summary = summarise(error, None)
    if (setting := _missing_setting(error)) is not None:
        fix: str | None = (
            f"The app reads the setting {setting!r} while it is imported. Add it to "
            "local.settings.json, to [app.settings] in testconfig.toml, or to `settings`."
        )
    elif function and isinstance(error, NameError):
        fix = _TYPE_CHECKING
    else:
        fix = _fix(_AT_START, summary)
    where = f"{place[0]}:{place[1]}: " if place else ""
    return f"{where}{summary}\n{fix}" if fix else f"{where}{summary}"


def explain_invocation(error: BaseException, function: Callable[..., Any], folder: Path) -> None:
    """Add the fix, if one is known, as a note on a function's exception."""
    if fix := _fix(_WHILE_RUNNING, summarise(error)):
        file, line = _deepest_place(error, folder) or place_of(function)
        annotate(error, f"{file}:{line}: {fix}")


def trim_traceback(error: BaseException) -> None:
    """Drop the worker's frames that lead up to the app's, and those of `os.environ` below them.

    pytest prints each frame's arguments, and those would be the app's settings.
    """
    entry = error.__traceback__
    while entry and entry.tb_next and _module_of(entry).startswith(_WORKER):
        entry = entry.tb_next
    error.with_traceback(entry)
    while entry and entry.tb_next:
        if _is_environment_lookup(entry.tb_next):
            entry.tb_next = None
        else:
            entry = entry.tb_next


def _module_of(entry: TracebackType) -> str:
    return str(entry.tb_frame.f_globals.get("__name__"))


def _is_environment_lookup(entry: TracebackType) -> bool:
    is_lookup = entry.tb_frame.f_code.co_name == "__getitem__"
    return is_lookup and _module_of(entry) in ("os", reads.__name__)


def _fix(fixes: dict[str, str], summary: str) -> str | None:
    return next((fix for pattern, fix in fixes.items() if re.search(pattern, summary)), None)


def _deepest_place(error: BaseException, folder: Path) -> tuple[str, int] | None:
    frames = traceback.walk_tb(error.__traceback__)
    places = [(frame.f_code.co_filename, line) for frame, line in frames]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 1))
    for file, line in reversed(places):
        if is_apps_own(file, folder):
            return file, line
    return None


def _missing_setting(error: BaseException) -> object:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, KeyError) and frames and frames[-1].f_globals.get("__name__") == "os":
        return error.args[0]
    return None
