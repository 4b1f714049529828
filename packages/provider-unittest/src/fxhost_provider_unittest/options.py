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


def help_text() -> str:
    return _parser().format_help()


def parse_options(args: Sequence[str]) -> Options:
    """Read the arguments of both of unittest's forms, with or without the word `discover`."""
    parser = _parser()
    parsed = vars(parser.parse_intermixed_args(args))
    if parsed["names"][:1] == ["discover"]:
        _, *values = parsed["names"]
        if len(values) > 3:
            parser.error(f"unrecognized arguments: {' '.join(values[3:])}")
        parsed.update(zip(("start", "pattern", "top"), values, strict=False), names=[])
    return Options(*(parsed[field] for field in Options._fields))


def _parser() -> _Parser:
    parser = _Parser(prog="python -m fxhost --", add_help=False)
    add = parser.add_argument
    add("names", nargs="*", help="modules, classes and methods to load in place of discovery")
    add("-s", "--start-directory", dest="start", help="where discovery starts")
    add("-p", "--pattern", default="test*.py", help="the files that it loads (%(default)s)")
    add("-t", "--top-level-directory", dest="top", help="where module names start")
    add("-k", dest="name_patterns", action="append", default=[], help="keep only matching tests")
    add("-f", "--failfast", action="store_true", help="stop at the first failure")
    add("--locals", action="store_true", help="show local variables in tracebacks")
    add("--pdb", action="store_true", help="open pdb where a test fails")
    report = parser.add_mutually_exclusive_group()
    report.add_argument("-o", "--output", metavar="DIR", help="write an XML report for each class")
    report.add_argument("--output-file", metavar="FILE", help="write one XML report")
    add("--outsuffix", help="what the names of those reports end with")
    # The platform buffers, catches Ctrl+C, times and prints for every engine.
    for flags in (("-b", "--buffer"), ("-c", "--catch"), ("-v", "--verbose"), ("-q", "--quiet")):
        add(*flags, action="store_true", help=argparse.SUPPRESS)
    add("--durations", help=argparse.SUPPRESS)
    return parser
