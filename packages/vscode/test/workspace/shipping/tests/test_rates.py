from ward import each, test


@test("a letter costs $(pound) 1")
def _():
    assert min(1, 4) == 1


@test("a parcel has a weight")
def _(kilos=each(1, 2)):  # noqa: B008
    assert kilos > 0
