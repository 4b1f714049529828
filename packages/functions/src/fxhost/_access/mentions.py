"""The names that an app could give to an SDK client: those in its strings and its settings."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from fxhost._app.app import App
from fxhost._app.folder import walk

_QUOTED = re.compile(r"""(?<=["'])[^\s"']+(?=["'])""")
_WORD = re.compile(r"[\w$-]+")
_TESTS = re.compile(r"tests?|(?:conftest|tests?|test_.*|.*_test)\.py")


def mentions(app: App, name: str) -> bool:
    """Whether a name is there whole, or could be made from a part such as `f"tenant-{id}"`."""
    name = name.lower()
    cuts = [place for place, letter in enumerate(name) if letter == "-"]
    parts = {name, *(name[: cut + 1] for cut in cuts), *(name[cut:] for cut in cuts)}
    values = (value for value in app.environment.values() if " " not in value)
    return bool(parts & _words_in_source(app.folder) or parts & _words(values))


@lru_cache(maxsize=16)
def _words_in_source(app_folder: Path) -> set[str]:
    """Tests are left out: they may be in the app's folder, and are where the misspelling is."""
    strings: list[str] = []
    for folder, folders, files in walk(app_folder):
        folders[:] = [name for name in folders if not _TESTS.fullmatch(name)]
        for name in files:
            if name.endswith((".py", "function.json")) and not _TESTS.fullmatch(name):
                with suppress(OSError):
                    strings += _QUOTED.findall((folder / name).read_text("utf-8", "replace"))
    return _words(strings)


def _words(texts: Iterable[str]) -> set[str]:
    return set(_WORD.findall(" ".join(texts).lower()))
