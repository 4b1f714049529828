"""The engine's arguments: those of `python -m unittest` and of `python -m xmlrunner`."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from fxhost_core.errors import UsageError


class Options(NamedTuple):
    names: Sequence[str]
    """Modules, classes and methods to load in place of discovery."""
    start: str | None
    pattern: str
    top: str | None
    name_patterns: Sequence[str]
    failfast: bool
    locals: bool
    pdb: bool
    output: str | None
    output_file: str | None
    outsuffix: str | None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"unittest: {message}\n{self.format_usage().strip()}")


def parse_options(args: Sequence[str]) -> Options:
    """Read the arguments of both of unittest's forms, with or without the word `discover`."""
    parser = _Parser(prog="fxhost --", add_help=False)
    parser.add_argument("names", nargs="*")
    parser.add_argument("-s", "--start-directory", dest="start")
    parser.add_argument("-p", "--pattern", default="test*.py")
    parser.add_argument("-t", "--top-level-directory", dest="top")
    parser.add_argument("-k", dest="name_patterns", action="append", default=[], type=_name_pattern)
    parser.add_argument("-f", "--failfast", action="store_true")
    parser.add_argument("--locals", action="store_true")
    parser.add_argument("--pdb", action="store_true")
    report = parser.add_mutually_exclusive_group()
    report.add_argument("-o", "--output", metavar="DIR")
    report.add_argument("--output-file", metavar="FILE")
    parser.add_argument("--outsuffix")
    # The platform buffers, catches Ctrl+C, times and prints for every engine.
    for flags in (("-b", "--buffer"), ("-c", "--catch"), ("-v", "--verbose"), ("-q", "--quiet")):
        parser.add_argument(*flags, action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--durations", help=argparse.SUPPRESS)

    parsed = vars(parser.parse_intermixed_args(args))
    if parsed["names"][:1] == ["discover"]:
        _, *values = parsed["names"]
        if len(values) > 3:
            parser.error(f"unrecognized arguments: {' '.join(values[3:])}")
        parsed.update(zip(("start", "pattern", "top"), values, strict=False), names=[])
    return Options(*(parsed[field] for field in Options._fields))


def _name_pattern(text: str) -> str:
    return text if "*" in text else f"*{text}*"
