"""The `[app]` table, under ward's own command."""

from pathlib import Path

import pluggy

from fxhost._startup import project
from fxhost_core.config import find_config


@pluggy.HookimplMarker("ward")(tryfirst=True)
def before_session() -> None:
    if not project.is_prepared():
        config = find_config(Path.cwd())
        project.prepare(config.root, config)
