# ruff: noqa: B008
from ward import each, skip, test


@test("a]b, a::b and a/b")
def _():
    assert "::" in "a::b"


@test("""say "hi", it's é.\0""")
def _():
    assert len("é") == 1


@test("")
def nameless():
    assert len("") == 0


@test("one description")
def _(which=1):
    assert which == 1


@test("one description")
def _(which=2):
    assert which == 2


@test("{a} + 1 is {b}", tags=["sums"])
def _(a=each(1, 2, 2), b=each(2, 3, 3)):
    assert a + 1 == b


@test("{a} + 1 is {b}")
def _(a=each(7, 8), b=each(8, 9)):
    assert a + 1 == b


@test("looks like a case[0]")
def _():
    assert "[0]".startswith("[")


@test("looks like a case")
def _(number=each(1, 2)):
    assert number > 0


@skip("not today")
@test("skipped")
def _():
    raise AssertionError("ward skips this")
