import pytest


class TestBase:
    def test_inherited(self):
        assert isinstance(self, TestBase)


class TestDerived(TestBase):
    def test_same_name(self):
        assert type(self) is TestDerived


class TestOuter:
    def test_same_name(self):
        assert type(self) is TestOuter

    class TestInner:
        def test_same_name(self):
            assert type(self) is TestOuter.TestInner

        @pytest.mark.parametrize("number", [1, 1.5])
        def test_cases(self, number):
            assert number >= 1
