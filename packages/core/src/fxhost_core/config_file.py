"""Where `testconfig.toml` is. This stands apart from reading it, which few pytest runs need."""

import os
from pathlib import Path

FILE_NAME = "testconfig.toml"


def nearest_config_file(start: Path) -> Path | None:
    files = (folder / FILE_NAME for folder in (start, *start.parents))
    return next((file for file in files if os.path.isfile(file)), None)
