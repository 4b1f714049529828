"""Cases made by `load_tests`, and a doctest.

>>> 1 + 1
2
"""

import doctest
import unittest

# Importing a test class loads its tests once more, under the same id.
from tests.test_classes import Base  # noqa: F401

AWKWARD = ["a]b", "a::b/c", 'say "hi"', "é.\0", "same", "same"]


class Named(unittest.TestCase):
    text = ""

    def id(self):
        return f"{super().id()}[{self.text}]"

    def check(self):
        assert self.text in AWKWARD


def load_tests(loader, tests, pattern):
    for text in AWKWARD:
        case = Named("check")
        case.text = text
        tests.addTest(case)
    tests.addTest(doctest.DocTestSuite(__name__))
    return tests
