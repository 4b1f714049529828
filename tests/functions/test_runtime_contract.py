"""The facts about Microsoft's runtime and SDK that `fxhost._worker.runtime` relies on.

When a new release breaks many tests, the failure here names what has moved.
"""

import inspect
from operator import attrgetter

import azure.functions as func
import pytest

from fxhost._worker.runtime import DECORATORS, FOLDERS, _private_copy

BOTH = [
    "handle_event:get_current_loop",
    "handle_event:get_python_appsetting_state",
    "handle_event:_functions.get_function",
    "handle_event:_functions._functions",
    "bindings.context:_invocation_id_local",
    "functions:FunctionInfo.requires_context",
    "functions:FunctionInfo.is_async",
    "logging:logger",
    "utils.tracing:marshall_exception_trace",
]
NAMES = {
    FOLDERS: [*BOTH, "handle_event:_functions.add_function"],
    DECORATORS: [
        *BOTH,
        "handle_event:_functions.add_indexed_function",
        "handle_event:index_function_app",
        "handle_event:process_indexed_function",
        "handle_event:initialize_http_server",
        "handle_event:http_coordinator._context_references",
        "handle_event:HttpV2Registry._http_v2_enabled_checked",
        "handle_event:HttpV2Registry._check_http_v2_enabled",
        "http_v2:get_unused_tcp_port",
        "functions:FunctionInfo.is_http_func",
    ],
}


@pytest.mark.parametrize("package", NAMES)
def test_the_private_names_exist_and_each_copy_has_its_own_registry(package):
    one, other = _private_copy(package), _private_copy(package)
    for module, _, name in (entry.partition(":") for entry in NAMES[package]):
        assert attrgetter(name)(one[module]) is not None
    assert one["handle_event"]._functions is not other["handle_event"]._functions
    assert "_loop.run_in_executor(" in inspect.getsource(one["handle_event"].invocation_request)


def test_an_app_keeps_its_builders_and_the_names_that_it_has_indexed():
    app = func.FunctionApp()
    builder = app.route("x")(lambda req: "")
    app.get_functions()
    assert (app._function_builders, list(app.functions_bindings)) == ([builder], ["<lambda>"])


def test_an_asgi_app_keeps_its_lifespan_on_its_middleware():
    app = func.AsgiFunctionApp(print)
    assert (app.startup_task_done, app.middleware._app) == (False, print)
