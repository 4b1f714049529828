"""Test Azure Functions apps on Microsoft's real Python runtime, in process.

pytest imports this package in every run, so its names are loaded on first use.
PYTEST_DONT_REWRITE
"""

__all__ = [  # noqa: F405
    "AppLoadError",
    "AppWarning",
    "Binding",
    "BindingError",
    "BlockedConnectionError",
    "CycleError",
    "DurableError",
    "Function",
    "FunctionHost",
    "FunctionTimeoutError",
    "FxhostError",
    "Invocation",
    "OrchestrationFailedError",
    "OrchestrationLimitError",
    "OrchestrationStuckError",
    "Payload",
    "PayloadError",
    "RemoteError",
    "StoreError",
    "WorkerError",
]

TYPE_CHECKING = False  # Not from `typing`, which would double the time of `fxhost --version`.

if TYPE_CHECKING:
    from fxhost._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'fxhost' has no attribute {name!r}")
        from fxhost import _api

        return getattr(_api, name)

    def __dir__() -> list[str]:
        return __all__
