"""Where `testconfig.toml` is. This stands apart from reading it, which few pytest runs need."""

import os
from collections.abc import Iterable
from pathlib import Path

FILE_NAME = "testconfig.toml"


def nearest_config_file(start: Path) -> Path | None:
    files = (folder / FILE_NAME for folder in (start, *start.parents))
    return next((file for file in files if os.path.isfile(file)), None)


def config_file_for(paths: Iterable[Path], here: Path) -> Path | None:
    """Return the nearest file of some test paths if they share one, else the nearest to `here`."""
    first, *others = {nearest_config_file(Path(os.path.abspath(it))) for it in paths} or {None}
    return first if first and not others else nearest_config_file(here)
