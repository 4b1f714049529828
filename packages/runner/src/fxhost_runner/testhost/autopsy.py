"""Results for leaves whose process hung or died, from the stacks that `faulthandler` printed."""

import re

from fxhost_core.results import Result
from fxhost_core.tree import Leaf, Location

DUMP = re.compile(r"Fatal Python error: |Windows fatal exception: |(Current t|T)hread 0x")
"""How a dump starts. It is written in pieces, which can arrive apart: this is only the first."""
_FRAME = re.compile(r'  File "(.*)", line (\d+) in ')


def with_stack(result: Result, dump: str, leaf: Leaf | None) -> Result:
    """Add the stacks to a result, without the engine's frames beneath the test's own."""
    file = leaf.location.file if leaf and leaf.location else None
    printed_as = file and file.encode("ascii", "backslashreplace").decode()
    stacks, failed_at = [], None
    for stack in dump.partition("\nExtension modules: ")[0].strip().split("\n\n"):
        lines = stack.splitlines()
        own = [
            (index, int(frame[2]))
            for index, line in enumerate(lines)
            if (frame := _FRAME.match(line)) and frame[1] == printed_as
        ]
        if file and own:
            failed_at = Location(file, own[0][1], own[0][1])
            del lines[own[-1][0] + 1 :]
        if " in _listen" not in stack:  # That thread is ours.
            stacks.append("\n".join(lines))
    return result._replace(detail="\n\n".join(stacks), failed_at=failed_at)
