"""The `[app]` table, under ward's own command."""

from pathlib import Path
from typing import Any

import pluggy

from fxhost._startup import project
from fxhost_core.errors import FxhostError


@pluggy.HookimplMarker("ward")(tryfirst=True)
def before_session(config: Any) -> None:
    if not project.is_prepared():
        try:
            project.prepare_for(config.path, Path.cwd())
        except FxhostError as error:
            raise SystemExit(f"error: {error}") from None
