import subprocess
import sys
import zipfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def doctest_site(tmp_path_factory):
    """A folder with the doctest provider's wheel installed in it."""
    folder = tmp_path_factory.mktemp("doctest-provider")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder],
        cwd=Path(__file__).with_name("doctest_provider"),
        capture_output=True,
        check=True,
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"
