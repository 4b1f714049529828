import subprocess
import sys

from tests.project import REPOSITORY


def test_a_short_soak_gives_no_false_pass_stale_result_or_orphan():
    sizes = ["--cycles=4", "--kills=4", "--workers=2", "--crowd=3", "--flood=4"]
    command = [sys.executable, "-m", "benchmarks.soak", *sizes]
    soak = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert soak.returncode == 0, soak.stdout + soak.stderr
    assert soak.stdout.count("no orphan") == 6
