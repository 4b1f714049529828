"""What a loaded app imports that its deployment would lack, by its own two lists."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path, PurePosixPath

from fxhost._isolation.borrowed import imported_names, needed_imports
from fxhost._isolation.modules import imported_from, loaded_modules
from fxhost._worker.channel import Finding
from fxhost_core.installed import PACKAGE_FOLDER_NAMES

_REQUIREMENT = re.compile(r"(\w[\w.-]*) *(?:\[(.*?)\])? *(?:[<>=!~;@(\\]|$)")
_INSTALLS_NOTHING = re.compile(r"-[cif]|--(?!requirement|editable)")
_EXTRA = re.compile(r"""extra *== *['"](.*?)['"]""")
_IN_THE_WORKER = "azure-functions"

undeployed: dict[Path, list[Finding]] = {}
"""For each app that has been checked."""


def check_deployment(folder: Path) -> None:
    """Judge the modules of an app that has just started cold, unless that has been done."""
    if folder not in undeployed:
        undeployed[folder] = [*_ignored_files(folder), *_unlisted_packages(folder)]


def _ignored_files(folder: Path) -> Iterator[Finding]:
    patterns = _entries(folder / ".funcignore")
    files = {getattr(module, "__file__", None) for module in loaded_modules(folder).values()}
    for file in sorted(filter(None, files)) if patterns else ():
        path = _from(folder, file)
        rule = next((it for it in reversed(patterns) if _covers(it.lstrip("!"), path)), "!")
        if not rule.startswith("!"):
            problem = f"The app imports this file, but {rule!r} in .funcignore keeps it from Azure."
            yield Finding(problem, file, 1)


def _covers(pattern: str, file: PurePosixPath) -> bool:
    paths = file.parents[:-1] if pattern.endswith("/") else (file, *file.parents[:-1])
    name = pattern.removeprefix("**/").rstrip("/")
    if "/" in name and not pattern.startswith(("/", "**/")):
        name = f"/{name}"
    return name.strip("./") != "" and any(path.match(name) for path in paths)


def _unlisted_packages(folder: Path) -> Iterator[Finding]:
    listed = [it for it in _entries(folder / "requirements.txt") if not _INSTALLS_NOTHING.match(it)]
    if not listed:
        return
    imports = {module: imported_names(module) for module in loaded_modules(folder).values()}
    missing = {name: it for names in imports.values() for name in names if (it := _recorded(name))}
    for distribution in _installed_for([_IN_THE_WORKER, *listed]):
        record = f"\n{distribution.read_text('RECORD')}"
        if not (missing := {name: it for name, it in missing.items() if it not in record}):
            return
    # What a path, a URL or a package that is not here would bring cannot be told.
    if not all(";" in it or _has_record(it) for it in listed):
        return
    for module, names in imports.items():
        for name, line in needed_imports(module) if names & missing.keys() else ():
            if missing.pop(name, None):
                problem = (
                    f"Azure could not import {name!r}: it is installed here, but nothing in "
                    "requirements.txt brings it. Add its package to that file."
                )
                yield Finding(problem, str(module.__file__), line)


def _recorded(name: str) -> str | None:
    """Return the start of an installed module's line, in the RECORD of its distribution."""
    top = name.partition(".")[0]
    place = imported_from(top, sys.modules.get(top))
    file = getattr(sys.modules.get(name), "__file__", None)
    if place and isinstance(file, str) and os.path.basename(place) in PACKAGE_FOLDER_NAMES:
        return f"\n{_from(place, file).relative_to('/')},"
    return None


def _installed_for(requirements: Iterable[str]) -> Iterator[metadata.Distribution]:
    """Yield what pip would install, the nearest first: reading what each requires is slow."""
    batches, seen = [requirements], set()
    for batch in batches:
        for match in filter(None, map(_REQUIREMENT.match, batch)):
            name, extras = wanted = _normal(match[1]), _normal(match[2] or "")
            if wanted not in seen:
                seen.add(wanted)
                for distribution in metadata.distributions(name=name):
                    batches.append(_requires(distribution, extras.split(",")))
                    yield distribution


def _requires(distribution: metadata.Distribution, extras: list[str]) -> Iterator[str]:
    for requirement in distribution.requires or ():
        needs = _EXTRA.findall(requirement)
        if not needs or any(_normal(extra) in extras for extra in needs):
            yield requirement


def _has_record(requirement: str) -> bool:
    found = next(_installed_for([requirement]), None)
    return bool(found and found.read_text("RECORD"))


def _normal(name: str) -> str:
    return re.sub(r"[._]", "-", name.lower().replace(" ", ""))


def _from(folder: str | Path, file: str) -> PurePosixPath:
    return PurePosixPath("/", os.path.relpath(os.path.realpath(file), folder).replace(os.sep, "/"))


def _entries(file: Path) -> list[str]:
    """Return a list's lines, less its comments. PowerShell's `pip freeze >` writes UTF-16."""
    data = file.read_bytes() if file.is_file() else b""
    lines = data.decode(json.detect_encoding(data), "replace").splitlines()
    return list(filter(None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines)))
