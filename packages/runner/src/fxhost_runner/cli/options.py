"""Every option, declared once for the parser, `[options]`, `--help` and `--info`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, Self, TypeVar, overload

from fxhost_core.config import parse_duration
from fxhost_runner.cli import values

T = TypeVar("T")


class Option(Generic[T]):
    """An attribute of `Options`, named as the attribute is but with dashes."""

    name: str

    def __init__(
        self,
        read: Callable[[str], T],
        metavar: str,
        help: str,
        *,
        default: T,
        implied: str | None = None,
    ) -> None:
        self.read = read
        self.metavar = metavar
        self.help = help
        self.default = default
        self.implied = implied
        """The value when none is given. Without one, a value is required."""

    @property
    def takes_many(self) -> bool:
        return self.metavar.endswith("...")

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name.replace("_", "-")

    @overload
    def __get__(self, options: None, owner: type) -> Self: ...
    @overload
    def __get__(self, options: "Options", owner: type) -> T: ...
    def __get__(self, options: "Options | None", owner: type) -> object:
        return self if options is None else options.given.get(self.name, self.default)


def flag(help: str) -> Option[bool]:
    return Option(values.switch, "", help, default=False, implied="on")


def value(
    read: Callable[[str], T], metavar: str, help: str, *, implied: str | None = None
) -> Option[T | None]:
    return Option(read, metavar, help, default=None, implied=implied)


def choice(choices: str, help: str) -> Option[str]:
    """An option that takes one of `a|b|c`, and defaults to the first."""
    words = choices.split("|")
    return Option(values.one_of(*words), choices, help, default=words[0])


def _auto(help: str) -> Option[bool | None]:
    return Option(values.switch_or_auto, "auto|on|off", help, default=None, implied="on")


def _many(metavar: str, help: str) -> Option[tuple[str, ...] | None]:
    """An option whose values, and those of its repeats, are gathered as they are."""
    read: Callable[[str], Any] = str
    return value(read, f"{metavar}...", help)


class Options:
    """The value of each option: what was given, or else its default."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = given

    filter_uid = _many("UID", "Take these tests or groups, by exact uid.")
    filter = value(values.regex, "REGEX", "Take the tests whose name matches.")
    treenode_filter = value(
        values.tree_filter, "FILTER", "Take tests by /module/class/name[trait=value]."
    )
    shard = value(values.shard, "I/N", "Take part I of N disjoint parts of the suite.")

    testing_framework = value(values.name, "NAME", "Use this engine, such as pytest or unittest.")
    config_file = value(values.path, "FILE", "Read this file, not the nearest testconfig.toml.")
    workers = Option(values.workers, "N|auto", "Spread the tests over N processes.", default=1)
    maximum_failed_tests = value(values.count, "N", "Stop once N tests have failed.")
    timeout = value(parse_duration, "DURATION", "Cancel the run after this long, such as 90s.")
    force_launch = flag("Start a new test host, even if one is running.")
    debug = value(
        values.number(0, 65535),
        "PORT",
        "Wait for debugpy on this loopback port (5678; 0 for any), with no time limits.",
        implied="5678",
    )
    exit_on_process_exit = value(values.count, "PID", "Exit with 11 when that process ends.")

    minimum_expected_tests = value(values.count, "N", "Exit with 9 if fewer tests run.")
    zero_tests_policy = choice("allow-skipped|strict", "Under strict, all skipped exits with 8.")
    ignore_exit_code = Option(
        values.exit_codes,
        "CODES",
        'Turn these codes, as in "8;9", into 0.',
        default=frozenset[int](),
    )

    output = choice("normal|detailed", "Under detailed, show passed tests too.")
    show_stdout = choice("all|failed|none", "Which of the tests shown include their output.")
    show_stderr = choice("all|failed|none", "The same for their error output.")
    show_slowest_tests = value(values.count, "N", "List the N slowest tests.")
    ansi = _auto("Use color and cursor moves.")
    no_ansi = flag("The same as --ansi off.")
    progress = _auto("Show progress while tests run.")
    no_progress = flag("The same as --progress off.")
    no_banner = flag("Leave out the line that opens a run.")

    results_directory = value(values.path, "FOLDER", "Put reports here, not in TestResults.")
    report_junit = flag("Write a JUnit XML report.")
    report_junit_filename = value(values.name, "NAME", "Write it under this name.")
    report_trx = flag("Write a Visual Studio TRX report.")
    report_trx_filename = value(values.name, "NAME", "Write it under this name.")
    report_ctrf = flag("Write a CTRF JSON report.")
    report_ctrf_filename = value(values.name, "NAME", "Write it under this name.")
    diagnostic = flag("Log the run's events, as they happen, to a .diag file.")

    list_tests = value(
        values.one_of("text", "json"), "text|json", "List tests and run none.", implied="text"
    )
    watch = flag("Run again whenever a file is saved, failures first.")
    server = value(
        values.one_of("jsonrpc"), "jsonrpc", "Serve an editor over JSON-RPC.", implied="jsonrpc"
    )
    client_port = value(values.number(1, 65535), "PORT", "Where the editor listens.")
    client_host = Option(values.name, "HOST", "Its host, if not localhost.", default="localhost")
    stop_host = flag("Stop this project's test host.")
    info = flag("Show the versions, the configuration, the test host and the options.")
    version = flag("Show the version.")
    help = flag("Show this help. Also -h and -?.")

    @property
    def wants_ansi(self) -> bool | None:
        return False if self.no_ansi and "ansi" not in self.given else self.ansi

    @property
    def wants_progress(self) -> bool | None:
        return False if self.no_progress and "progress" not in self.given else self.progress


OPTIONS: dict[str, Option[Any]] = {
    option.name: option for option in vars(Options).values() if isinstance(option, Option)
}

SECTIONS = {
    Options.filter_uid: "Selecting tests",
    Options.testing_framework: "Running",
    Options.minimum_expected_tests: "The exit code",
    Options.output: "The terminal",
    Options.results_directory: "Reports",
    Options.list_tests: "Other commands",
}
"""The heading that `--help` puts above an option."""

_COMMANDS = {"list-tests", "watch", "server", "stop-host", "info"}
_CLASHES = [
    {"filter-uid", "treenode-filter"},
    {"list-tests", "minimum-expected-tests"},
]


def clash(first: str, second: str) -> bool:
    """Whether two options cannot be used together. A plugin's option is always a command."""
    both_commands = all(name in _COMMANDS or name not in OPTIONS for name in (first, second))
    return first != second and (both_commands or {first, second} in _CLASHES)


def check_together(names: Iterable[str]) -> None:
    """Raise `ValueError` if any two of these options clash."""
    earlier: list[str] = []
    for name in names:
        if other := next((other for other in earlier if clash(other, name)), None):
            raise ValueError(f"--{other} and --{name} cannot be used together")
        earlier.append(name)


def in_force(given: Mapping[str, object]) -> list[str]:
    """The names of the options that are given and not switched off."""
    return [name for name, it in given.items() if it is not False and it is not None]
