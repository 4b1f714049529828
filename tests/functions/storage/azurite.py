"""Running Azurite, whose executable the environment variable AZURITE names."""

import os
import re
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import islice

from fxhost._app.connections import DEVELOPMENT_ACCOUNT, DEVELOPMENT_KEY

EXECUTABLE = os.environ.get("AZURITE")
SERVICES = ("blob", "queue", "table")


def connection_string(ports):
    endpoints = "".join(
        f";{service.title()}Endpoint=http://127.0.0.1:{port}/{DEVELOPMENT_ACCOUNT}"
        for service, port in zip(SERVICES, ports, strict=True)
    )
    return (
        f"DefaultEndpointsProtocol=http;AccountName={DEVELOPMENT_ACCOUNT};"
        f"AccountKey={DEVELOPMENT_KEY}{endpoints}"
    )


@contextmanager
def running():
    """Start it on free loopback ports, and give its connection string."""
    command = [EXECUTABLE, "--disableTelemetry", "--skipApiVersionCheck"]
    command += ["--silent", "--inMemoryPersistence"]
    for service in SERVICES:
        command += [f"--{service}Host", "127.0.0.1", f"--{service}Port", "0"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process,
    ):
        try:
            lines = (re.search(r"(\w+) service is successfully.*:(\d+)", x) for x in process.stdout)
            ports = {found[1].lower(): found[2] for found in islice(filter(None, lines), 3)}
            yield connection_string(ports[service] for service in SERVICES)
        finally:
            process.kill()
