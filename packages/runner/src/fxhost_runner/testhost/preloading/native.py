"""Which variables a native library may read. That cannot be observed, but it takes their names."""

import mmap
import os
import re
import struct
from collections.abc import Iterable
from contextlib import suppress

_PREFIXES = (
    *("ARROW_", "CUDA_", "GOTO_", "GRPC_", "KMP_", "LANG", "LC_", "MKL_", "NPY_", "OMP_"),
    *("OPENBLAS_", "OPENSSL_", "POLARS_", "RAYON_", "RUST_", "SSL_", "TF_", "TZ", "VECLIB_"),
)
"""Starts of names that libraries put together as they run, or leave to the system's to read."""


class Libraries:
    """The native libraries that one import loaded."""

    def __init__(self, files: Iterable[str]) -> None:
        self._texts = [text for text in map(_constants, files) if text]

    def may_read(self, variable: str) -> bool:
        # C ends a name with a zero and Rust does not, but a lone word is in many a longer text.
        name = os.fsencode(variable if "_" in variable else f"\0{variable}\0")
        return variable.startswith(_PREFIXES) or any(text.find(name) >= 0 for text in self._texts)


def loaded_libraries() -> set[str]:
    """Return the files of this process's native libraries, where the system lists them."""
    with suppress(OSError), open("/proc/self/maps", "rb") as maps:
        return set(map(os.fsdecode, re.findall(rb" r-xp [^/\n]*(/.*)", maps.read())))
    return set()


def _constants(file: str) -> bytes:
    """Return the part of a library that has its strings, if it reads any variable."""
    with (
        suppress(OSError, ValueError, struct.error),
        open(file, "rb") as opened,
        mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as library,
    ):
        if library.find(b"getenv") < 0 and library.find(b"GetEnvironmentVariable") < 0:
            return b""
        if library[:6] != b"\x7fELF\x02\x01":
            return library[:]
        table, size, count, names = struct.unpack_from("<40xQ10xHHH", library)
        sections = [struct.unpack_from("<I20xQQ", library, table + n * size) for n in range(count)]
        for name, start, length in sections:
            if library[(at := sections[names][1] + name) : at + 8] == b".rodata\0":
                return b"\0" + library[start : start + length]
    return b""
