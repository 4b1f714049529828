import hashlib
from itertools import islice


def test_an_endless_response_is_read_as_it_comes(function_host):
    with function_host.http.stream("GET", "/api/ticks") as response:
        events = list(islice(filter(None, response.iter_lines()), 3))

    assert events == ["data: 1", "data: 2", "data: 3"]


def test_an_upload_arrives_in_chunks(function_host):
    chunks = [b"x" * 1024] * 100

    response = function_host.http.put("/api/uploads/big", content=iter(chunks))

    assert response.json() == {"name": "big", "sha256": hashlib.sha256(b"x" * 102400).hexdigest()}
