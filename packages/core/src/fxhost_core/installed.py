"""Telling installed packages and the standard library from the user's own code."""

import os
import site
import sys
from functools import cache

PACKAGE_FOLDER_NAMES = frozenset({"site-packages", "dist-packages"})


def is_installed(path: str) -> bool:
    """Whether a file or folder is in the standard library or in any folder of packages.

    That includes a `.venv` or `.python_packages` inside the project. To ask about a project that
    may itself lie in a folder of packages, give the path relative to it.
    """
    folders = os.path.normcase(path).split(os.sep)
    return not PACKAGE_FOLDER_NAMES.isdisjoint(folders) or is_interpreters(path)


def is_interpreters(path: str) -> bool:
    """Whether a file or folder is in the standard library or in one of `package_folders()`."""
    return os.path.normcase(path + os.sep).startswith(_interpreter_prefixes())


@cache
def package_folders() -> tuple[str, ...]:
    """Return the folders of packages that this interpreter had on its path when first asked."""
    named = (entry for entry in sys.path if os.path.basename(entry) in PACKAGE_FOLDER_NAMES)
    # On Windows the first of these is the environment's root, which may be the project's too.
    known = (folder for folder in site.getsitepackages() if folder != sys.prefix)
    return tuple(dict.fromkeys((*named, *known)))


@cache
def _interpreter_prefixes() -> tuple[str, ...]:
    library = os.path.dirname(os.__file__), os.path.join(sys.base_prefix, "DLLs")
    folders = (*library, *package_folders())
    spellings = {*folders, *map(os.path.realpath, folders)}
    return tuple(os.path.normcase(folder + os.sep) for folder in spellings)
