"""Properties of the readers of an app's JSON and of its connections."""

import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from fxhost._app.connections import account_name, storage_settings
from fxhost._app.dotnet import parse_json

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(VALUES, st.booleans())
def test_comments_change_no_value(value, ensure_ascii):
    text = json.dumps(value, indent=1, ensure_ascii=ensure_ascii)
    assert parse_json(text.replace("\n", " // \"C:\\data\r\n/* ' */")) == value


@given(st.text("{}[]\\\"'/*:,u1 \n"))
def test_text_is_read_as_json_reads_it_or_refused(text):
    with suppress(ValueError):
        assert parse_json(text) == json.loads(text)


@given(st.from_regex(r"[a-z0-9]{3,24}", fullmatch=True), st.permutations(range(3)), st.booleans())
def test_a_connection_keeps_its_account_and_loses_its_key_and_host(account, order, shouts):
    parts = [f"AccountName={account}", "AccountKey=SECRET==", "EndpointSuffix=example.com"]
    pairs = (parts[n].upper() if shouts else parts[n] for n in order)
    rewritten = storage_settings({"Store": "; ".join(pairs)}, "embedded")["Store"]
    assert account_name(rewritten) == account
    assert "SECRET" not in rewritten
    assert rewritten.endswith(".invalid")
