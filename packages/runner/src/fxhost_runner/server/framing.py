"""Cutting a byte stream into frames: header lines, an empty line, then a body of stated length."""

import re
from collections.abc import Iterator

from fxhost_core.errors import FxhostError

MAX_HEADER_BYTES = 8 * 1024
MAX_BODY_BYTES = 64 * 1024 * 1024

_HEADER_LINE = re.compile(rb"([\w-]+):([\t -~]*)\r\n")
_START_OF_HEADER_LINE = re.compile(rb"(?:[\w-]+(?::[\t -~]*\r?)?|\r)?")


class FrameError(FxhostError):
    """The stream is not made of frames, so nothing after this point can be read."""


def frame(body: bytes) -> bytes:
    header = b"Content-Length: %d\r\nContent-Type: application/testingplatform\r\n\r\n"
    return header % len(body) + body


class FrameParser:
    """Takes bytes in pieces of any size, and refuses them once no frame could start that way."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._header_bytes = 0
        self._body_bytes: int | None = None
        self._in_body = False

    @property
    def in_frame(self) -> bool:
        """Whether a frame has begun and not ended."""
        return bool(self._buffer or self._header_bytes)

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Yield the bodies that `data` completes, or raise `FrameError`."""
        self._buffer += data
        while True:
            if not self._in_body:
                if not self._read_header_line():
                    return
            elif self._body_bytes is None:
                raise FrameError("A frame has no Content-Length header.")
            elif len(self._buffer) < self._body_bytes:
                return
            else:
                body = self._take(self._body_bytes)
                self._header_bytes, self._body_bytes, self._in_body = 0, None, False
                yield body

    def _read_header_line(self) -> bool:
        """Consume one line of the header, and return whether a whole one had arrived."""
        room = MAX_HEADER_BYTES - self._header_bytes
        end = self._buffer.find(b"\n", 0, room) + 1
        line = bytes(self._buffer[: end or room])
        if line == b"\r\n":
            self._in_body = True
        elif header := _HEADER_LINE.fullmatch(line):
            if header[1].lower() == b"content-length":
                self._set_length(header[2].strip())
        elif not _START_OF_HEADER_LINE.fullmatch(line):
            raise FrameError(rf"Expected a header, as in Content-Length: 2\r\n, not {line[:40]!r}.")
        elif len(line) == room:
            raise FrameError(f"A frame's header is over the limit of {MAX_HEADER_BYTES} bytes.")
        self._header_bytes += len(self._take(end))
        return end > 0

    def _set_length(self, text: bytes) -> None:
        if self._body_bytes is not None:
            raise FrameError("A frame has two Content-Length headers.")
        if not text.isdigit():
            raise FrameError(f"Content-Length must be a number of bytes, not {text[:40]!r}.")
        # `int` refuses thousands of digits, and `float` does not.
        if float(text) > MAX_BODY_BYTES:
            raise FrameError(f"A frame's body is over the limit of {MAX_BODY_BYTES} bytes.")
        self._body_bytes = int(float(text))

    def _take(self, count: int) -> bytes:
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        return taken
