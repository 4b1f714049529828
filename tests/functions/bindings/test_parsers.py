"""The parsers that we wrote, against worked examples and against slow but plain models."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxhost import BindingError
from fxhost._app.connections import account_name
from fxhost._bindings.schedules import parse_schedule
from fxhost._clock import Clock
from fxhost._invoke.dates import JsonDate, format_date, read_dates
from fxhost._invoke.expressions import Pattern, Token, expand, parse, resolve_settings
from fxhost._stores.mailbox import Mailbox
from fxhost._stores.odata import FilterError, parse_filter
from fxhost._stores.tables import MemoryTables
from tests.functions.bindings.conftest import NOW

NEW_YORK = ZoneInfo("America/New_York")


def built_of(*pieces, most=12):
    return st.lists(st.sampled_from(pieces) | st.characters(), max_size=most).map("".join)


def occurrences(schedule, count, time=NOW, zone=UTC):
    plan = parse_schedule(schedule, zone)
    return [time := plan.next(time) for _ in range(count)]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("0 */5 * * * *", ["2030-01-02 03:05", "2030-01-02 03:10"]),
        ("*/5 * * * *", ["2030-01-02 03:05", "2030-01-02 03:10"]),
        ("5-7 4 * * * *", ["2030-01-02 03:04:06", "2030-01-02 03:04:07", "2030-01-02 04:04:05"]),
        ("0 50/5 3 * * *", ["2030-01-02 03:50", "2030-01-02 03:55", "2030-01-03 03:50"]),
        ("0 0 22-2/10 * * *", ["2030-01-02 12:00", "2030-01-02 22:00", "2030-01-03 02:00"]),
        ("0 30 9 * * THU-f", ["2030-01-03 09:30", "2030-01-04 09:30", "2030-01-10 09:30"]),
        ("0 0 0 1 ju,Ma *", ["2030-03-01", "2030-06-01", "2031-03-01"]),
        ("0 0 0 13 * Fri", ["2030-09-13", "2030-12-13"]),
        ("0 0 0 29 2 0", ["2032-02-29", "2060-02-29", "2088-02-29", "2128-02-29"]),
        ("01:30", ["2030-01-02 04:34:05", "2030-01-02 06:04:05"]),
    ],
)
def test_schedules(schedule, expected):
    times = [datetime.fromisoformat(text).replace(tzinfo=UTC) for text in expected]
    assert occurrences(schedule, len(times)) == times


@pytest.mark.parametrize(
    "schedule",
    [
        *("", "* * * *", "* * * * * * *", "@daily", "00:00:00", "0 0 0 * * 7", "0 0 0 0 * *"),
        *("0 0 0 ? * *", "0 0 0 L * *", "0 0 0 * * 1#2", "*/0 * * * * *", "1, * * * * *"),
    ],
)
def test_what_ncrontab_refuses(schedule):
    with pytest.raises(ValueError, match="not a valid cron expression"):
        parse_schedule(schedule, UTC)


@pytest.mark.parametrize(
    ("schedule", "day", "expected"),
    [
        ("0 30 2 * * *", (3, 10), ["03:30-0400", "02:30-0400"]),
        ("0 30 1 * * *", (11, 3), ["01:30-0400", "01:30-0500"]),
        ("0 30 * * * *", (3, 10), ["00:30-0500", "01:30-0500", "03:30-0400", "04:30-0400"]),
        ("0 30 * * * *", (11, 3), ["00:30-0400", "01:30-0400", "01:30-0500", "02:30-0500"]),
    ],
)
def test_schedules_when_the_clocks_change(schedule, day, expected):
    midnight = datetime(2030, *day, tzinfo=NEW_YORK).astimezone(UTC)
    times = occurrences(schedule, len(expected), midnight, NEW_YORK)
    assert [f"{time.astimezone(NEW_YORK):%H:%M%z}" for time in times] == expected
    assert times[1] - times[0] >= timedelta(hours=23 if schedule[5] != "*" else 1)


@pytest.mark.parametrize(
    ("day", "expected"),
    [
        ((10, 6), ["01:15+1030", "01:35+1030", "02:35+1100", "03:15+1100"]),
        ((4, 7), ["01:15+1100", "01:35+1100", "01:35+1030", "02:15+1030"]),
    ],
)
def test_a_schedule_keeps_every_time_that_exists_when_clocks_change_by_half_an_hour(day, expected):
    zone = ZoneInfo("Australia/Lord_Howe")
    times = occurrences("15,35 * * * *", 4, datetime(2030, *day, 1, tzinfo=zone), zone)
    assert [f"{time.astimezone(zone):%H:%M%z}" for time in times] == expected


def values(low, high):
    return st.sets(st.integers(low, high), min_size=1, max_size=3) | st.just(range(low, high + 1))


@given(
    st.tuples(values(0, 59), values(0, 23), values(1, 28), values(0, 6)),
    st.datetimes(datetime(2000, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)),
)
def test_the_next_occurrence_is_the_first_minute_that_matches(fields, after):
    minutes, hours, days, weekdays = fields
    expected = after.replace(second=0, microsecond=0) + timedelta(minutes=1)
    while True:
        if expected.day not in days or expected.isoweekday() % 7 not in weekdays:
            expected = expected.replace(hour=0, minute=0) + timedelta(days=1)
        elif expected.hour not in hours or expected.minute not in minutes:
            expected += timedelta(minutes=1)
        else:
            break
    text = "{} {} {} * {}".format(*(",".join(map(str, field)) for field in fields))
    assert occurrences(text, 1, after) == [expected]


@given(
    st.sampled_from([1, 5, 15, 30, 60]),
    st.sampled_from([datetime(2030, 3, 10, 4, tzinfo=UTC), datetime(2030, 11, 3, 3, tzinfo=UTC)]),
    st.integers(0, 5 * 3600),
)
def test_a_schedule_for_every_hour_keeps_its_pace_when_the_clocks_change(step, night, seconds):
    after = night + timedelta(seconds=seconds)
    expected = night + timedelta(minutes=(seconds // (step * 60) + 1) * step)
    assert occurrences(f"*/{step} * * * *", 1, after, NEW_YORK) == [expected]


@given(st.lists(built_of(*"*/-,0123456789:.", "Jan", "mon", most=4), max_size=7))
def test_any_schedule_is_refused_or_moves_forward(fields):
    try:
        plan = parse_schedule(" ".join(fields), NEW_YORK)
    except ValueError as error:
        assert "not a valid cron expression" in str(error)  # noqa: PT017
    else:
        assert (plan.next(NOW) or datetime.max.replace(tzinfo=UTC)) > NOW


@given(st.lists(st.text("ab./{", max_size=2), min_size=1, max_size=5), st.data())
def test_a_blob_pattern_captures_what_a_greedy_regex_would(literals, data):
    template = "".join(f"{{c{n}}}{text.replace('{', '{{')}" for n, text in enumerate(literals))[4:]
    filler = st.text("ab./{", max_size=4)
    path = "".join(text + data.draw(filler) for text in literals[:-1]) + literals[-1]
    for candidate in (path, path[1:], path[:-1], data.draw(filler)):
        match = re.fullmatch("(.*)".join(map(re.escape, literals)), candidate)
        expected = match and {f"c{n}": text for n, text in enumerate(match.groups(), 1)}
        assert Pattern(template).match(candidate) == expected


def test_a_blob_pattern_does_not_backtrack():
    assert Pattern("{a}a" * 200 + "{b}b{c}").match("a" * 1000) is None


@given(st.text())
def test_doubled_braces_are_text(text):
    assert parse(text.replace("{", "{{").replace("}", "}}")) == (text,)


@given(built_of(*"{}{}%.:-'\\", "a", "b", "{a", "{DateTime:", "{rand-guid", "sys.", "yyyy", "K"))
def test_any_expression_gives_text_or_a_binding_error(template):
    data = {"a": {"b": 1, "a": None}, "b": datetime(2030, 1, 2)}
    with suppress(BindingError):
        for part in parse(resolve_settings(template, {"a": "{b}"}.get)):
            text = expand(part, data, NOW, "f") if isinstance(part, Token) else part
            assert isinstance(text, str | None)


@pytest.mark.parametrize("template", ["{", "}", "{}", "{a-b}", "{a.}", "{a[0]}", "{1}", "{a b}"])
def test_what_is_no_expression(template):
    with pytest.raises(BindingError, match="not a valid binding expression"):
        parse(template)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{rand-guid:Q}", "must be N, D, B or P"),
        ("{DateTime:g}", "Spell it out"),
        ("{a.b}", "none"),
    ],
)
def test_what_cannot_be_expanded(template, message):
    with pytest.raises(BindingError, match=message):
        expand(parse(template)[1], {"a": "text"}, NOW, "f")


def test_binding_data_beats_a_built_in_and_only_a_zoneless_date_has_text():
    data = {"datetime": "mine", "Naive": NOW.replace(tzinfo=None), "Zoned": NOW}
    tokens = parse("{DateTime}{naive:yyyy}{zoned}")[1::2]
    assert [expand(token, data, NOW, "f") for token in tokens] == ["mine", "2030", None]


@pytest.mark.parametrize(
    ("connection", "name"),
    [
        (None, "devstoreaccount1"),
        ("UseDevelopmentStorage=true", "devstoreaccount1"),
        ("BlobEndpoint=http://127.0.0.1:10000/second;SharedAccessSignature=s", "second"),
        ("AccountKey=a2V5==; accountname=Shop", "shop"),
        ({"blobServiceUri": "https://shop.blob.core.windows.net"}, "shop"),
        ({"fullyQualifiedNamespace": "bus.servicebus.windows.net"}, "bus"),
        ("Endpoint=sb://bus.servicebus.windows.net/;SharedAccessKey=k", "bus"),
        ("AccountEndpoint=https://localhost:8081/;AccountKey=k", "localhost:8081"),
    ],
)
def test_connections_are_known_by_their_account(connection, name):
    assert account_name(connection) == name


def test_a_placeholder_connection_is_an_account_that_does_not_show_its_value():
    assert account_name("secret-a") == account_name("secret-a") != account_name("secret-b")
    assert "secret" not in account_name("secret-a")


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("", "2030-01-02T15-04-05Z"),
        ("o", "2030-01-02T15:04:05.1200000Z"),
        ("yy-M-d h tt", "30-1-2 3 PM"),
        ("ddd dddd MMM MMMM", "Wed Wednesday Jan January"),
        ("'day'_dd\\h.fff.FFF zzz", "day_02h.120.12 +00:00"),
    ],
)
def test_date_formats(format, text):
    assert format_date(NOW.replace(hour=15, microsecond=120000), format) == text


@given(st.datetimes(timezones=st.none() | st.sampled_from([UTC, timezone(timedelta(hours=-9.5))])))
def test_a_date_in_json_keeps_its_moment(time):
    if isinstance(date := read_dates(time.isoformat()), JsonDate):
        assert date.time == time.replace(tzinfo=time.tzinfo or UTC)
        assert read_dates(date) == date
    else:
        assert time.year == 9999  # It has no UTC form.


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("n eq 2 or n eq 3 and s eq 'x'", True),
        ("(n eq 2 or n eq 3) and s eq 'x'", False),
        ("not (n lt 2L) and n lt 2.5", True),
        ("s eq 'it''s' and on eq true", True),
        ("n eq '2' or on eq 1 or missing ne 1", False),
        ("at gt datetime'2030-01-01T00:00:00Z' and raw eq X'ff'", True),
    ],
)
def test_table_filters(text, passes):
    entity = {"n": 2, "s": "it's", "on": True, "at": NOW, "raw": b"\xff"}
    assert parse_filter(text).passes(entity) is passes


@given(built_of("(", ")", "not ", " and ", " or ", "n eq ", "n lt ", "1", "'", "guid'", "true"))
def test_any_filter_is_refused_or_decides(text):
    with suppress(FilterError):
        assert parse_filter(text).passes({"n": 1}) in (True, False)


KEY = st.sampled_from(["", "a", "ab", "b"])
COMPARISON = st.builds(
    "{} {} '{}'".format,
    st.sampled_from(["PartitionKey", "RowKey"]),
    st.sampled_from(["eq", "eq", "ne", "gt"]),
    KEY,
)


def joined(terms):
    pairs = st.builds("({} {} {})".format, terms, st.sampled_from(["and", "or"]), terms)
    return pairs | terms.map("not ({})".format)


@given(st.lists(st.tuples(KEY, KEY)), st.recursive(COMPARISON, joined, max_leaves=4), KEY, KEY)
def test_a_query_by_key_finds_what_a_search_of_the_whole_table_would(keys, text, partition, row):
    tables = MemoryTables(Clock(NOW))
    tables.ensure("rows")
    entities = {key: {"PartitionKey": key[0], "RowKey": key[1]} for key in keys}
    for entity in entities.values():
        tables.put("rows", entity, "insert")
    for key in list(entities)[::4]:
        tables.delete("rows", *key)
        del entities[key]
    later = [entities[key] for key in sorted(entities) if key >= (partition, row)]
    found = [found.entity for found in tables.query("rows", text, (partition, row))]
    assert found == list(filter(parse_filter(text).passes, later))


def test_a_deeply_nested_filter_is_refused():
    with pytest.raises(FilterError, match="nested more than 32 deep"):
        parse_filter("(" * 10_000)


@given(st.lists(st.tuples(st.sampled_from(["add", "hide", "remove", "wait"]), st.integers(0, 3))))
def test_a_mailbox_agrees_with_a_plain_list(steps):
    clock = Clock(NOW)
    mailbox, model = Mailbox(clock), {}
    for number, (action, amount) in enumerate(steps):
        time = clock.now + timedelta(seconds=amount)
        key = str(number) if action == "add" or not model else list(model)[number % len(model)]
        if action == "wait":
            clock.move_to(time)
        elif action == "remove" and model:
            del model[key]
            mailbox.remove(key)
        else:
            model[key] = time
            mailbox.put(key, key, time)
        visible = [key for key, time in model.items() if time <= clock.now]
        assert (list(mailbox.visible()), mailbox.count_visible()) == (visible, len(visible))
        assert mailbox.first() == next(iter(visible), None)
