from ward import test


@test("one description")
def _():
    assert "foo[x]" in __file__
