"""What differs between POSIX and Windows."""

import os
import stat
import sys
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    import subprocess

    DETACHED: dict[str, Any] = {
        "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    }
    LONGEST_SOCKET_PATH = 0

    def private_folder() -> Path:
        folder = Path(os.environ.get("LOCALAPPDATA") or Path.home(), "fxhost", "hosts")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        return folder

    def limits() -> str:
        return ""

else:
    DETACHED: dict[str, Any] = {"start_new_session": True}
    """Arguments of `Popen` for a child that Ctrl+C in our terminal does not reach."""
    LONGEST_SOCKET_PATH = 100

    def private_folder() -> Path:
        """Return a folder that only this user can enter, or raise `OSError`."""
        base = os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("TMPDIR") or "/tmp"
        folder = Path(base, f"fxhost-{os.getuid()}").absolute()
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o77:
            raise PermissionError(f"{folder} is open to other users")
        return folder

    def limits() -> str:
        """Describe what else a child inherits that can change a test's outcome."""
        import resource

        umask = os.umask(0o77)
        os.umask(umask)
        kinds = (resource.RLIMIT_NOFILE, resource.RLIMIT_STACK, resource.RLIMIT_AS)
        return repr((umask, os.getgroups(), [resource.getrlimit(kind) for kind in kinds]))
