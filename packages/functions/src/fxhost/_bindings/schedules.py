"""When timers fire: NCRONTAB expressions, and fixed intervals.

NCRONTAB is not Unix cron, so no cron library will do: day and weekday must both match, a reversed
range is swapped, and names may be cut short.
"""

import calendar
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from fxhost._app.dotnet import parse_time_span
from fxhost._app.settings import Settings
from fxhost._clock import END_OF_TIME
from fxhost._invoke.dates import MONTHS, WEEKDAYS

_LONGEST_GAP = 40
"""In years, between two of any date and weekday: 29 February, across a century."""
_TERM = re.compile(r"(?:\*|(\w{1,9})(?:-(\w{1,9}))?)(?:/(\d{1,9}))?", re.ASCII)


class _Field(NamedTuple):
    name: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def parse(self, text: str) -> tuple[int, ...]:
        values: set[int] = set()
        for term in text.split(","):
            if not (match := _TERM.fullmatch(term)):
                raise ValueError(f"its {self.name} field may use only * , - and /")
            first, last, step = match.groups()
            start = self._value(first) if first else self.low
            end = self._value(last) if last else self.high if step or not first else start
            if step and not int(step):
                raise ValueError(f"its {self.name} field has a step of 0")
            values.update(range(min(start, end), max(start, end) + 1, int(step or 1)))
        return tuple(sorted(values))

    def _value(self, text: str) -> int:
        if text.isdigit() and self.low <= int(text) <= self.high:
            return int(text)
        for value, name in enumerate(self.names, self.low):
            if name.lower().startswith(text.lower()):
                return value
        names = f", or {self.names[0]} to {self.names[-1]}" if self.names else ""
        raise ValueError(f"its {self.name} field takes {self.low} to {self.high}{names}")


_FIELDS = (
    _Field("second", 0, 59),
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day", 1, 31),
    _Field("month", 1, 12, MONTHS),
    _Field("weekday", 0, 6, WEEKDAYS),
)


@dataclass(frozen=True)
class Cron:
    """The values that each field allows, on the wall clock of a zone."""

    zone: tzinfo
    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]
    months: tuple[int, ...]
    weekdays: tuple[int, ...]

    @property
    def is_frequent(self) -> bool:
        """Whether it fires more than once a minute."""
        return len(self.seconds) > 1

    def next(self, after: datetime) -> datetime | None:
        """Return the first occurrence after a time, in UTC.

        A time that the clocks skip fires once they have jumped. One that they repeat fires once,
        unless the schedule runs in every hour.
        """
        local = after.astimezone(self.zone)
        wall = local.replace(tzinfo=None) + timedelta(seconds=1)
        if self.zone is UTC:
            first = next(self._wall_times(wall), None)
            return first and first.replace(tzinfo=UTC)
        repeat = local.replace(fold=1).astimezone(UTC) - local.replace(fold=0).astimezone(UTC)
        if repeat and len(self.hours) == 24:
            passes = [self._first(wall - repeat * (1 - local.fold), 1, after)]
            passes += [] if local.fold else [self._first(wall, 0, after)]
            return min(filter(None, passes), default=None)
        return self._first(wall, 0, after)

    def count(self, start: datetime, end: datetime) -> int:
        """Count the occurrences on the whole days between two times."""
        days = takewhile(lambda day: day < end.date(), self._days(start.date() + timedelta(1)))
        return sum(1 for _ in days) * len(self.hours) * len(self.minutes) * len(self.seconds)

    def _first(self, wall: datetime, fold: int, after: datetime) -> datetime | None:
        found = []
        for moment in self._wall_times(wall):
            if (utc := moment.replace(tzinfo=self.zone, fold=fold).astimezone(UTC)) > after:
                found.append(utc)
                # A skipped time is put off by the jump, and a real one may then come before it.
                if utc.astimezone(self.zone).replace(tzinfo=None) == moment:
                    break
        return min(found, default=None)

    def _wall_times(self, start: datetime) -> Iterator[datetime]:
        for day in self._days(start.date()):
            floor = start.time() if day == start.date() else time()
            for hour in _from(self.hours, floor.hour):
                for minute in _from(self.minutes, floor.minute if hour == floor.hour else 0):
                    is_first = (hour, minute) == (floor.hour, floor.minute)
                    for second in _from(self.seconds, floor.second if is_first else 0):
                        yield datetime(day.year, day.month, day.day, hour, minute, second)

    def _days(self, start: date) -> Iterator[date]:
        year = latest = start.year
        while year <= latest + _LONGEST_GAP and year < END_OF_TIME.year:
            for month in _from(self.months, start.month if year == start.year else 1):
                first_weekday, length = calendar.monthrange(year, month)
                is_first = (year, month) == (start.year, start.month)
                for day in _from(self.days, start.day if is_first else 1):
                    if day <= length and (first_weekday + day) % 7 in self.weekdays:
                        latest = year
                        yield date(year, month, day)
            year += 1


@dataclass(frozen=True)
class Interval:
    """A fixed time from the start of one run to the next."""

    zone: tzinfo
    period: timedelta

    @property
    def is_frequent(self) -> bool:
        return self.period < timedelta(minutes=1)

    def next(self, after: datetime) -> datetime | None:
        return after + self.period if self.period < END_OF_TIME - after else None

    def count(self, start: datetime, end: datetime) -> int:
        return (end - start) // self.period


Schedule = Cron | Interval


@lru_cache(maxsize=256)
def parse_schedule(text: str, zone: tzinfo) -> Schedule:
    """Raise `ValueError` for text that is neither kind of schedule."""
    fields = text.split()
    try:
        if len(fields) in (5, 6):
            six = ["0", *fields][-6:]
            return Cron(
                zone, *(field.parse(part) for field, part in zip(_FIELDS, six, strict=True))
            )
        if len(fields) != 1:
            raise ValueError(f"it has {len(fields)} fields")
        if not (period := parse_time_span(text)):
            raise ValueError("its interval is zero")
    except ValueError as error:
        raise ValueError(
            f"{text[:200]!r} is not a valid cron expression or time span: {error}. The fields are "
            "second, minute, hour, day, month and weekday, as in '0 30 9 * * Mon-Fri'."
        ) from None
    return Interval(zone, period)


def time_zone(settings: Settings) -> tzinfo:
    """Return the zone that schedules are read in, or raise `ValueError`."""
    setting = "WEBSITE_TIME_ZONE" if settings.get("WEBSITE_TIME_ZONE") else "TZ"
    name = (settings.get(setting) or "UTC").strip().removeprefix(":")
    # A TZ that is a path, or a rule such as CET-1, is the test machine's own and not the app's.
    if name == "UTC" or (setting == "TZ" and re.match(r"/|[^/]*\d", name)):
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f"The setting {setting} names no time zone. Python apps run on Linux, which takes "
            "names such as America/New_York and not those of Windows."
        ) from None


def _from(values: tuple[int, ...], least: int) -> tuple[int, ...]:
    return values[bisect_left(values, least) :]
