"""A use of each feature, `size` times over."""

from datetime import timedelta


def http(host, size):
    for number in range(size):
        assert host.http.post("/api/parcels", json={"id": number, "grams": 5}).status_code == 202


def chained_triggers(host, size):
    for number in range(size):
        host.queue("parcels").send({"id": number, "grams": 5})
    assert len(host.drain()) == 3 * size


def timers(host, size):
    assert len(host.clock.advance(timedelta(hours=size))) == size


def sdk_clients(host, size):
    host.blobs["files/readme"] = b""
    for number in range(size):
        assert host.http.put(f"/api/files/{number}", content=b"text").status_code == 201
    assert len(host.table("files").items) == size


def orchestrations(host, size):
    assert host.durable.start("weigh_all", size).result() == size


FEATURES = [http, chained_triggers, timers, sdk_clients, orchestrations]
