"""Finding the project, and the app in it."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from fxhost._errors import AppLoadError
from fxhost_core.config import Config
from fxhost_core.installed import PACKAGE_FOLDER_NAMES, is_installed

DEFAULT_SCRIPT = "function_app.py"

_MARKS = (DEFAULT_SCRIPT, "host.json")
_NEVER_THE_APPS = {
    "__pycache__",
    "node_modules",
    "TestResults",
    "build",
    "dist",
    *PACKAGE_FOLDER_NAMES,
}


def locate_app(config: Config, path: str | os.PathLike[str] | None = None) -> Path:
    """Return the folder that `path` or `[app] path` names, else the project's only app."""
    source = "app"
    if path is None and config.app and config.app.path is not None:
        path, source = config.app.path, f"[app] path in {config.file}"
    if path is None:
        return _only_app(config.root)
    folder = (config.root / path).resolve()
    if is_app(folder) or any(folder.glob("*/function.json")):
        return folder
    if folder.is_file():
        problem = "is a file; name its folder"
    else:
        problem = f"has no {DEFAULT_SCRIPT} or host.json" if folder.is_dir() else "does not exist"
    apps_in.cache_clear()
    found = _names(apps_in(config.root), config.root)
    hint = f"Apps in {config.root}: {found}." if found else f"There is none in {config.root}."
    raise AppLoadError(f"The app folder {folder} (from {source}) {problem}. {hint}")


def is_app(folder: str | Path) -> bool:
    return any(os.path.isfile(os.path.join(folder, mark)) for mark in _MARKS)


def has_module(folder: Path, name: str) -> bool:
    return (folder / name).is_dir() or (folder / f"{name}.py").is_file()


@lru_cache(maxsize=4096)
def is_apps_own(file: str, folder: Path) -> bool:
    """Whether a source file is in an app's folder, by any spelling, and not in a package there."""
    for path in (Path(file), Path(os.path.realpath(file))) if os.path.isabs(file) else ():
        if path.is_relative_to(folder):
            return not is_installed(str(path.relative_to(folder)))
    return False


def walk(folder: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Walk a project as `os.walk` does, without its environments and hidden folders."""
    for parent, folders, files in os.walk(folder):
        if "pyvenv.cfg" in files or "conda-meta" in folders:
            folders.clear()
            continue
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _NEVER_THE_APPS)
        yield Path(parent), folders, files


def _only_app(root: Path) -> Path:
    # An IDE may start the tests from their own folder, which lies inside the app's.
    apps = apps_in(root) or [folder for folder in root.parents if is_app(folder)][:1]
    if len(apps) == 1:
        return apps[0].resolve()
    fix = (
        'Name one with FunctionHost("folder"), with @pytest.mark.fxhost(app="folder"), or with '
        "`path` under [app] in testconfig.toml."
    )
    apps_in.cache_clear()  # A test may yet write the app.
    if apps:
        raise AppLoadError(f"{root} holds several function apps: {_names(apps, root)}. {fix}")
    raise AppLoadError(f"No {DEFAULT_SCRIPT} or host.json was found in or below {root}. {fix}")


@lru_cache(maxsize=16)
def apps_in(root: Path) -> list[Path]:
    """Return the apps at or below a folder, as they were when it was first asked."""
    apps = []
    for folder, folders, files in walk(root):
        if any(mark in files for mark in _MARKS):
            apps.append(folder)
            folders.clear()
        elif "function.json" in files and folder != root and folder.parent not in apps:
            apps.append(folder.parent)
    return apps


def _names(apps: list[Path], root: Path) -> str:
    return ", ".join(repr(app.relative_to(root).as_posix()) for app in apps)
