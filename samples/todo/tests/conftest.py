import pytest
from todo import store


@pytest.fixture(autouse=True)
def empty_list():
    """The host runs the very modules that tests import, so their state is ours to reset."""
    store.todos.clear()
