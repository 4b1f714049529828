import tempfile

import pytest

from tests.platform.host.resident import Resident


@pytest.fixture
def resident(tmp_path):
    # pytest's own temporary folders are too deep for a socket.
    with tempfile.TemporaryDirectory() as endpoints:
        project = Resident(tmp_path, endpoints)
        yield project
        project.close()


@pytest.fixture(params=["fork", "no-fork"])
def either_way(request, resident):
    resident.configure(fork=request.param == "fork")
    return resident
