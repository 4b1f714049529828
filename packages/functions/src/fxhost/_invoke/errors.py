"""Speaking of the exceptions that invocations end with."""

from contextlib import suppress

from fxhost._errors import RemoteError

_LONGEST_SUMMARY = 1000


def annotate(error: BaseException, note: str) -> None:
    with suppress(AttributeError):  # The app's exception may be a frozen dataclass.
        error.add_note(note)


def summarise(error: BaseException) -> str:
    """Return an error's type and message, alike on both workers, and fit to be sent."""
    text = type(error).__name__
    with suppress(Exception):  # Its `__str__` is the app's code.
        text = str(error) if isinstance(error, RemoteError) else f"{text}: {error}"
    return text[:_LONGEST_SUMMARY].encode(errors="backslashreplace").decode()
