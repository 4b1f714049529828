import time
from pathlib import Path

import pytest


@pytest.fixture
def warehouse():
    yield Path("warehouse-opened")
    Path("warehouse-closed").touch()


@pytest.mark.slow
def test_stocktaking(warehouse):
    warehouse.touch()
    time.sleep(600)
