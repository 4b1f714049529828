"""How a command ends: its exit code, and the errors that decide one."""

from collections.abc import Iterable
from enum import IntEnum


class ExitCode(IntEnum):
    """The exit codes of Microsoft.Testing.Platform. An engine's own never pass through."""

    SUCCESS = 0
    FAILURE = 1
    TESTS_FAILED = 2
    ABORTED = 3
    INVALID_SETUP = 4
    INVALID_COMMAND_LINE = 5
    HOST_CRASHED = 7
    ZERO_TESTS = 8
    TOO_FEW_TESTS = 9
    SESSION_FAILED = 10
    WATCHED_PROCESS_EXITED = 11
    INCOMPATIBLE_PROTOCOL = 12
    TOO_MANY_FAILURES = 13


class FxhostError(Exception):
    """The base of fxhost's errors. The message names the cause and the fix."""

    exit_code = ExitCode.FAILURE


class UsageError(FxhostError):
    """The command line is wrong."""

    exit_code = ExitCode.INVALID_COMMAND_LINE


class ConfigError(FxhostError):
    """A configuration file is wrong, or something that it names is not installed."""

    exit_code = ExitCode.INVALID_SETUP


class EngineError(FxhostError):
    """The engine could not build a tree at all."""

    exit_code = ExitCode.SESSION_FAILED


class EngineAnswer(FxhostError):
    """What the engine printed, in place of a run, for an option such as `-- --help`."""

    exit_code = ExitCode.SUCCESS


def suggest(name: str, known: Iterable[str]) -> str:
    """Return the sentences that follow "unknown name": the nearest valid ones, and the choice."""
    names = sorted(set(known))
    if not names:
        return "There are none."
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"{nearest(name, names)}Choose from: {', '.join(names[:20])}{more}."


def nearest(name: str, known: Iterable[str]) -> str:
    """Return "Did you mean 'x'? ", or nothing if no known name is like `name`."""
    from difflib import get_close_matches

    names = {candidate.lower(): candidate for candidate in known}
    close = get_close_matches(name.lower(), names)
    return f"Did you mean {' or '.join(repr(names[key]) for key in close)}? " if close else ""
