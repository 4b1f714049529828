import unittest


class Base(unittest.TestCase):
    def test_inherited(self):
        assert isinstance(self, Base)


class Derived(Base):
    def test_same_name(self):
        assert type(self) is Derived

    def test_subtests(self):
        for number in range(3):
            with self.subTest(number=number):
                assert number < 3


class Outer:
    class Inner(unittest.IsolatedAsyncioTestCase):
        async def test_same_name(self):
            assert type(self) is Outer.Inner


# unittest finds only the classes that a module names.
Inner = Outer.Inner
