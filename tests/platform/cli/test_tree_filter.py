import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxhost_core.errors import UsageError
from fxhost_core.treefilter import MAX_LENGTH, MAX_NESTING, TreeFilter


@pytest.mark.parametrize(
    ("text", "matched", "unmatched"),
    [
        ("/A|B", ["A", "b"], ["C", "A/x", "AB"]),
        ("/*/*/(t1|t2)", ["m/C/t2"], ["m/C/t3", "m/C"]),
        ("/(!A*&*Z)", ["BZ"], ["AZ", "B"]),
        ("/(!(A*|*Z))", ["ZA"], ["AB", "YZ"]),
        ("/A|B*&*C", ["A", "BC"], ["B", "AC"]),
        ("/m/**", ["m", "m/C/t"], ["n/C/t"]),
        ("/*/*/*/*", [], ["m/C/t"]),
        ("/a?. b", ["a?. b"], ["ax. b", "a?x b"]),
        ("/!a", ["!a"], ["b"]),
        (r"/test_x\[1\]", ["test_x[1]"], ["test_x"]),
        (r"/a\*", ["a*"], ["ab"]),
        ("/ab*ba", ["abba"], ["aba"]),
        ("", [], ["a"]),
    ],
)
def test_select_by_path(text, matched, unmatched):
    found = [it for it in matched + unmatched if TreeFilter(text).matches(it.split("/"), ())]
    assert found == matched


@pytest.mark.parametrize(
    ("text", "traits", "expected"),
    [
        ("/m/**[tag!=fast]", [], True),
        ("/m/**[tag!=fast]", [("tag", "slow"), ("Tag", "Fast")], False),
        ("/**[slow=*]", [("slow", "")], True),
        ("/**[slow=*]", [], False),
        ("/*/*/t[(a=1)&(b=2)]", [("a", "1"), ("b", "2")], True),
        ("/*/*/t[(a=1)&(b=2)]", [("a", "1"), ("b", "1")], False),
        ("/*/*/t[(a=1)|(b=2)]", [("b", "2")], True),
        ("/**[url=a/b]", [("url", "a/b")], True),
    ],
)
def test_select_by_trait(text, traits, expected):
    assert TreeFilter(text).matches(["m", "C", "t"], traits) is expected


def test_write_a_slash_in_a_name_as_2f():
    assert TreeFilter(r"/t\[a%2Fb\]").matches(["t[a/b]"], ())


@pytest.mark.parametrize(
    "text",
    [
        *["/**/x", "/a|**", "/(A/B)", "(/a/b)|(/c/d)", "/A(&B)", "/(a", "/a)", "/", "a", "/A\\"],
        *["/[k=v]", "/A[]", "/A[a=1][b=2]", "/A[a=[b=1]]", "/A[k]", "/A[a=1&b=2]", "/a=b"],
    ],
)
def test_a_wrong_filter_says_where(text):
    with pytest.raises(UsageError, match=r"is wrong at (character \d+|its end): "):
        TreeFilter(text)


def test_limits_are_refused_and_anything_within_them_works():
    assert TreeFilter("/" + "(" * MAX_NESTING + "a" + ")" * MAX_NESTING).matches(["a"], ())
    assert TreeFilter("/" + "b|" * 20_000 + "a").matches(["a"], ())
    assert not TreeFilter("/" + "*a" * 500 + "*b*").matches(["a" * 5000], ())
    with pytest.raises(UsageError, match="nest at most"):
        TreeFilter("/" + "(" * 5000)
    with pytest.raises(UsageError, match="characters long"):
        TreeFilter("/" + "a" * MAX_LENGTH)


@given(st.text("/ab*!=()[]&|\\", max_size=20))
def test_any_text_is_a_filter_or_a_usage_error(text):
    with suppress(UsageError):
        assert TreeFilter(f"/{text}").matches(["a", "b"], (("a", "b"),)) in (True, False)


@given(st.lists(st.text(min_size=1), min_size=1, max_size=3))
def test_any_path_can_be_spelled_exactly(path):
    text = "".join("/" + re.sub(r"([*()\[\]&|=\\/])", r"\\\1", name) for name in path)
    assert TreeFilter(text).matches(path, ())
    assert not TreeFilter(text).matches([*path[:-1], path[-1] + "x"], ())


patterns = st.text("ab*", min_size=1, max_size=4).filter(lambda it: it != "**")
# Each is a filter beside the Python expression that means the same.
expressions = st.recursive(
    patterns.map(lambda it: (it, f"bool(re.fullmatch({it.replace('*', '.*')!r}, name))")),
    lambda inner: (
        st.builds(lambda a: (f"({a[0]})", f"({a[1]})"), inner)
        | st.builds(lambda a: (f"((!{a[0]}))", f"(not {a[1]})"), inner)
        | st.builds(lambda a, b: (f"{a[0]}&{b[0]}", f"{a[1]} and {b[1]}"), inner, inner)
        | st.builds(lambda a, b: (f"{a[0]}|{b[0]}", f"{a[1]} or {b[1]}"), inner, inner)
    ),
    max_leaves=8,
)


@given(expressions, st.text("ab", max_size=4))
def test_operators_bind_as_pythons_do(expression, name):
    text, python = expression
    assert TreeFilter(f"/{text}").matches([name], ()) == eval(python, {"re": re, "name": name})
