def test_same_name():
    assert "foo[x]" in __file__


def test_größe():
    assert len("größe") == 5
