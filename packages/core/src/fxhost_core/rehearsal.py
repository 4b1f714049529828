"""A throw-away run, which is the surest way to load all that an engine loads on a real one."""

import linecache
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import chdir
from pathlib import Path

from fxhost_core.provider import Provider, Suite
from fxhost_core.results import Result
from fxhost_core.tree import Leaf, Tree


def rehearse(provider: Provider, files: Mapping[str, str]) -> None:
    """Run a project made of `files` in a temporary folder, then forget that it was there."""
    path, tempdir = list(sys.path), tempfile.tempdir
    try:
        with tempfile.TemporaryDirectory() as name:
            root = Path(name).resolve()
            for file, text in files.items():
                (root / file).write_text(text, encoding="utf-8")
            with chdir(root):
                provider.run(Suite(root), _Unobserved())
    finally:
        # `tempfile` remembers its folder, but a project may yet set TMPDIR.
        sys.path[:], tempfile.tempdir = path, tempdir
        for file in files:
            sys.modules.pop(file.removesuffix(".py"), None)
        # The finder of a relative entry such as "." has settled on the temporary folder.
        for entry in [entry for entry in sys.path_importer_cache if not os.path.isabs(entry)]:
            del sys.path_importer_cache[entry]
        linecache.clearcache()


class _Unobserved:
    stopping = interactive = False

    def select(self, tree: Tree) -> Sequence[Leaf]:
        return tree.leaves

    def start(self, uid: str) -> None: ...
    def finish(self, result: Result) -> None: ...
    def write(self, text: str) -> None: ...
    def fail(self, message: str) -> None: ...
    def stop(self, reason: str) -> None: ...
