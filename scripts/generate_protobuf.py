"""Generate the Python for each `.proto` file. Run it with Python 3.11 or 3.12.

The compiler is old on purpose: its output loads in every protobuf from 4.25 on, and fxhost must
accept whichever the app under test has installed.
"""

import os
import subprocess
import tempfile
import venv
from pathlib import Path

TOOLS = ["grpcio-tools==1.59.3", "mypy-protobuf==3.5.0", "protobuf==4.25.0", "setuptools<70"]

with tempfile.TemporaryDirectory() as scratch:
    venv.create(scratch, with_pip=True)
    tools = Path(scratch, "Scripts" if os.name == "nt" else "bin")
    subprocess.run([tools / "python", "-m", "pip", "install", "-q", *TOOLS], check=True)
    for source in Path(__file__).resolve().parent.parent.glob("packages/*/src"):
        for proto in source.rglob("*.proto"):
            command = [tools / "python", "-m", "grpc_tools.protoc", "-I.", "--python_out=."]
            subprocess.run(
                [*command, "--mypy_out=quiet:.", proto.relative_to(source)],
                cwd=source,
                env={**os.environ, "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"},
                check=True,
            )
