import os

import pytest


@pytest.mark.parametrize("source", [os.environ.get("INTERPRETER")])
def test_interpreter(source):
    assert source
