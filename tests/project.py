"""A tiny project on disk, and the commands that a user would run in it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

REPOSITORY = Path(__file__).parent.parent


class Project:
    def __init__(self, root):
        self.root = root
        # With CI set no test host outlives its command. Tests of the resident host remove it.
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
            "CI": "true",
            "NO_COLOR": "1",
            "PYTEST_ADDOPTS": "-p no:hypothesispytest",
        }

    def write(self, files):
        for name, content in files.items():
            file = self.root / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())

    def python(self, *args, cwd="."):
        return subprocess.run(
            [sys.executable, *args],
            cwd=self.root / cwd,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=180,
        )

    def fxhost(self, *args, cwd="."):
        return self.python("-m", "fxhost", *args, cwd=cwd)

    def pytest(self, *args, cwd="."):
        return self.python("-m", "pytest", *args, cwd=cwd)

    def listing(self, *args):
        return json.loads(self.fxhost("--list-tests", "json", *args).stdout)
