"""The function host's errors, and its one warning."""

import warnings
from contextlib import suppress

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
    "annotate",
    "sendable",
    "summarise",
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


def annotate(error: BaseException, note: str) -> None:
    with suppress(AttributeError):  # The app's exception may be a frozen dataclass.
        error.add_note(note)


def summarise(error: BaseException, longest: int | None = 1000) -> str:
    """Return an error's type and message, alike on both workers, and fit to be sent."""
    text = type(error).__name__
    with suppress(Exception):  # Its `__str__` is the app's code.
        text = str(error) if isinstance(error, RemoteError) else f"{text}: {error}"
    return sendable(text[:longest])


def sendable(text: str) -> str:
    """Escape the lone surrogates that a file name or a message may hold, and protobuf refuses."""
    return text.encode(errors="backslashreplace").decode()
