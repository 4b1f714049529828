import pytest

AWKWARD = ["a]b", "a::b", "a/b", 'say "hi"', "it's", "a b", "a.b", "é", "a\0b", ""]


@pytest.mark.parametrize("text", AWKWARD)
def test_id(text):
    assert text in AWKWARD


@pytest.mark.parametrize("number", [1, 2], ids=["same", "same"])
def test_repeated_id(number):
    assert number > 0


@pytest.mark.parametrize("price", [pytest.param(0, id="free"), pytest.param(9, id="dear")])
def test_named_case(price):
    assert price >= 0


@pytest.mark.parametrize("value", [])
def test_no_values(value):
    raise AssertionError("pytest skips this")


@pytest.mark.kind("slow")
def test_same_name():
    assert __name__ == "test_cases"
