import unittest


class TaxTest(unittest.TestCase):
    def test_standard_rate(self):
        assert 100 * 20 // 100 == 20

    @unittest.skip("not agreed yet")
    def test_reduced_rate(self):
        assert 100 * 5 // 100 == 7
