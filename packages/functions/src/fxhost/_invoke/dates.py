"""Dates as .NET handles them: those in JSON, and formats such as `{DateTime:yyyy/MM/dd}`."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from fxhost._clock import as_utc
from fxhost._errors import BindingError

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")

_STANDARD = {
    "": "yyyy-MM-ddTHH-mm-ssK",
    "d": "MM/dd/yyyy",
    "o": "yyyy-MM-ddTHH:mm:ss.fffffffK",
    "O": "yyyy-MM-ddTHH:mm:ss.fffffffK",
    "s": "yyyy-MM-ddTHH:mm:ss",
    "u": "yyyy-MM-dd HH:mm:ssZ",
}
_FIELD = re.compile(r"""'([^']*)'|"([^"]*)"|\\(.)|(?P<letter>[yMdHhmsfFtzK])(?P=letter)*""")
_ISO_DATE = re.compile(
    r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d{1,7})?(?:([Zz])|([+-]\d\d(?::?\d\d)?))?", re.ASCII
)


class JsonDate(str):
    """A JSON string that Json.NET has taken for a date, spelled as it writes one back."""

    @property
    def time(self) -> datetime:
        return as_utc(datetime.fromisoformat(self))

    @property
    def printed(self) -> str:
        return f"{self[5:7]}/{self[8:10]}/{self[:4]} {self[11:19]}"


def read_dates(value: Any) -> Any:
    """Return JSON data with its dates marked. They lose trailing zeros, and offsets become UTC."""
    if isinstance(value, dict):
        return {name: read_dates(item) for name, item in value.items()}
    if isinstance(value, list):
        return [read_dates(item) for item in value]
    if isinstance(value, str) and (match := _ISO_DATE.fullmatch(value)):
        seconds, fraction, z, offset = match.groups("")
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(seconds + offset)
            seconds = as_utc(time).isoformat()[:19] if offset else seconds
            zone = "+00:00" if offset else z.upper()
            return JsonDate(seconds + fraction.rstrip("0").rstrip(".") + zone)
    return value


def format_date(time: datetime, format: str) -> str:
    """Format a time that is in UTC, or has no zone."""
    if len(format) == 1 and format not in _STANDARD:
        raise BindingError(
            f"The standard date format {format!r} is not supported. Spell it out, as in yyyy-MM-dd."
        )

    def replace(match: re.Match[str]) -> str:
        if match["letter"]:
            return _field(time, match["letter"], len(match[0]))
        return match[1] or match[2] or match[3] or ""

    return _FIELD.sub(replace, _STANDARD.get(format, format))


def _field(time: datetime, letter: str, width: int) -> str:
    if letter in "Md" and width > 2:
        name = MONTHS[time.month - 1] if letter == "M" else WEEKDAYS[time.isoweekday() % 7]
        return name[:3] if width == 3 else name
    fraction = f"{time.microsecond:06}0"[:width]
    digits = min(width, 2)
    return {
        "y": f"{time.year % 100 if width < 3 else time.year:0{width}}",
        "M": f"{time.month:0{digits}}",
        "d": f"{time.day:0{digits}}",
        "H": f"{time.hour:0{digits}}",
        "h": f"{time.hour % 12 or 12:0{digits}}",
        "m": f"{time.minute:0{digits}}",
        "s": f"{time.second:0{digits}}",
        "f": fraction,
        "F": fraction.rstrip("0"),
        "t": ("AM" if time.hour < 12 else "PM")[:width],
        "z": "+00:00" if width > 2 else "+" + "0" * width,
        "K": "Z" * width if time.tzinfo else "",
    }[letter]
