"""Text as the .NET host reads it."""

import os
import re
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyjson5

from fxhost._errors import AppLoadError
from fxhost_core.config import read_text

_LONGEST_FILE = 10_000_000
_STRING_OR_COMMENT = re.compile(
    r"""(["'])(?:\\.|(?!\1)[^\\])*+\1?|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL
)
_ESCAPE = re.compile(r"""\\(?:["'/\\bfnrt]|u[0-9a-fA-F]{4})""")
_TIME_SPAN = re.compile(
    r"(?:(?P<days>\d{1,7})[.:])??"
    r"(?P<hours>\d{1,7}):(?P<minutes>[0-5]?\d)(?::(?P<seconds>[0-5]?\d(?:\.\d{1,7})?))?"
)


def parse_json(text: str) -> Any:
    """Parse JSON that may have comments, trailing commas and single quotes, as Json.NET does.

    Raise `ValueError`, with the line but never the text, which may be a secret.
    """
    if "\\" in text:  # JSON5 would quietly read "C:\data" as "C:data".
        for token in _STRING_OR_COMMENT.finditer(text):
            if token[0][0] != "/" and "\\" in _ESCAPE.sub("", token[0]):
                raise _fault(text, token.start(), "write a backslash in a string as two")
    try:
        return pyjson5.decode(text, maxdepth=64)
    except pyjson5.Json5NestingTooDeep:
        raise ValueError("it is nested more than 64 deep") from None
    except pyjson5.Json5DecoderException as error:
        near = re.match(r"(.*?)(?: starting)?(?: near (\d+).*)?$", str(error.message), re.DOTALL)
        assert near
        problem = re.sub(r"U\+(\w{4})", lambda code: repr(chr(int(code[1], 16))), near[1])
        problem = re.sub(r"b'(.*?)'", r"\1", problem).replace("JSON5Value", "a value")
        problem = problem.replace("IdentifierStart", "a name in straight quotes")
        raise _fault(text, int(near[2] or 0), problem[0].lower() + problem[1:]) from None


def _fault(text: str, offset: int, problem: str) -> ValueError:
    line = text.count("\n", 0, offset) + 1
    return ValueError(f"line {line}: {problem}")


def read_json_object(file: Path) -> dict[str, Any]:
    """Read one of the app's JSON files. A missing file is empty."""
    try:
        text = read_text(file, _LONGEST_FILE) if os.path.exists(file) else "{}"
    except ValueError as error:
        raise AppLoadError(f"{file}: {error}") from None
    try:
        document = parse_json(text)
    except ValueError as error:
        raise AppLoadError(f"{file} is not valid JSON: {error}.") from None
    if not isinstance(document, dict):
        raise AppLoadError(f"{file} must hold a JSON object, in braces.")
    return document


def parse_time_span(text: str) -> timedelta:
    """Parse `[d.]hh:mm[:ss]`, or raise `ValueError`. A bare number counts days."""
    text = text.strip()
    if re.fullmatch(r"\d{1,7}", text):
        return timedelta(days=int(text))
    if match := _TIME_SPAN.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
        if hours < 24:
            return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
        if not match["days"] and match["seconds"] and seconds < 60 and minutes < 24:
            return timedelta(days=hours, hours=minutes, minutes=seconds)  # 24:00:00 is 24 days.
    raise ValueError("write a time span as [d.]hh:mm:ss")
