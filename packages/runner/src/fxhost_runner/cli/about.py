"""The texts of `--help` and `--info`."""

import platform
import sys
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from fxhost_core import __version__
from fxhost_core.config import Config
from fxhost_runner.cli.arguments import option_for, plugin_commands
from fxhost_runner.cli.options import OPTIONS, SECTIONS, Option
from fxhost_runner.terminal.text import plain

_COLUMN = 32
_WIDTH = 100

_USAGE = """\
Usage: python -m fxhost [PATH...] [OPTION...] [@FILE] [-- ENGINE_ARGUMENT...]

Runs the project's tests, or those in the given files and folders. A value follows its option
after a space, = or :. @FILE stands for the arguments in that file. Defaults go under [options]
in testconfig.toml.
"""


def help_text() -> str:
    return f"{_USAGE}{''.join(_option_sections())}"


def info_text(config: Config) -> str:
    from fxhost_runner.execution import describe_host

    own = [
        ("Version", __version__),
        ("Python", f"{platform.python_version()} ({sys.executable})"),
        ("Platform", f"{platform.system()} {platform.machine()}"),
    ]
    project = [
        ("Root", str(config.root)),
        ("Configuration", str(config.file or "none")),
        ("Testing framework", config.testing_framework),
        ("Test paths", ", ".join(config.test_paths) or "the engine's own discovery"),
    ]
    sections = [("fxhost", own), ("Project", project), ("Test host", describe_host(config))]
    text = "".join([*(_section(*section) for section in sections), *_option_sections()])
    return text.lstrip("\n")


def _option_sections() -> Iterator[str]:
    sections: dict[str, list[Option[Any]]] = {}
    heading = ""
    for option in OPTIONS.values():
        heading = SECTIONS.get(option, heading)
        sections.setdefault(heading, []).append(option)
    if commands := plugin_commands():
        sections["Commands from plugins"] = [option_for(command) for command in commands]
    for heading, options in sections.items():
        rows = [(_synopsis(it), textwrap.fill(it.help, _WIDTH - _COLUMN)) for it in options]
        yield _section(heading, rows)


def _synopsis(option: Option[Any]) -> str:
    optional = option.metavar and option.implied is not None
    return f"--{option.name} {f'[{option.metavar}]' if optional else option.metavar}".rstrip()


def _section(heading: str, rows: Iterable[tuple[str, str]]) -> str:
    margin = "\n" + " " * _COLUMN
    lines = [f"\n{heading}:\n"]
    for label, text in rows:
        start = f"  {label}  ".ljust(_COLUMN)
        if len(start) > _COLUMN:
            start = start.rstrip() + margin
        lines.append(start + plain(text).replace("\n", margin) + "\n")
    return "".join(lines)
