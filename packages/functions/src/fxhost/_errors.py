"""The function host's errors, and its one warning."""

import warnings

from fxhost_core.errors import ExitCode, FxhostError

__all__ = [
    "AppLoadError",
    "AppWarning",
    "BindingError",
    "FunctionTimeoutError",
    "FxhostError",
    "InvalidFunction",
    "RemoteError",
    "WorkerError",
    "warn",
]


class AppLoadError(FxhostError):
    """The app would not start in Azure. If it raised, its exception is the cause."""

    exit_code = ExitCode.INVALID_SETUP


class InvalidFunction(FxhostError):
    """Why Azure would drop one function at start-up. Tests meet it as an `AppLoadError`."""


class BindingError(FxhostError):
    """A trigger, input or output could not be bound, which fails the invocation."""


class FunctionTimeoutError(FxhostError):
    """A function ran for longer than `functionTimeout`."""


class WorkerError(FxhostError):
    """The worker could not be started, or ended under a running function."""


class RemoteError(FxhostError):
    """An exception that the app raised in a worker process."""

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(message)
        self.type_name = message.partition(":")[0]
        self.traceback = traceback
        if traceback:
            self.add_note(f"\nIn the worker process:\n{traceback.rstrip()}")


class AppWarning(UserWarning):
    """Something that Azure accepts in silence, but that is almost surely a bug."""


def warn(message: str, file: str, line: int) -> None:
    """Issue an `AppWarning` that points at the app's own source."""
    warnings.warn_explicit(message, AppWarning, file, line)
