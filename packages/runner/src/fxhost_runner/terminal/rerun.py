"""The command that runs some tests again, quoted for the user's shell."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from functools import cache


def rerun_command(context: Sequence[str], engine_args: Sequence[str], uids: Sequence[str]) -> str:
    # On its own, such a uid would be taken for an option or a response file.
    awkward = [uid for uid in uids if uid.startswith(("-", "@"))]
    ordinary = [uid for uid in uids if uid not in awkward]
    words = [
        *(_python(), "-m", "fxhost", *context),
        *(["--filter-uid", *ordinary] if ordinary else []),
        *(f"--filter-uid={uid}" for uid in awkward),
        *(["--", *engine_args] if engine_args else []),
    ]
    return " ".join(map(quote_for_windows if os.name == "nt" else quote_for_posix, words))


@cache
def _python() -> str:
    from shutil import which

    return "python" if which("python") == sys.executable else sys.orig_argv[0]


def quote_for_posix(word: str) -> str:
    """Quote for sh. What cannot be printed is spelled in `$'...'`, which bash and zsh read."""
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        character
        if character.isprintable() and character not in "'\\"
        else "".join(f"\\{byte:03o}" for byte in character.encode(errors="surrogatepass"))
        for character in word
    )
    return f"$'{''.join(spelled)}'"


def quote_for_windows(word: str) -> str:
    """Quote for both cmd and PowerShell where one spelling can, and else for PowerShell."""
    if re.fullmatch(r"[\w./\\:=-]+", word):
        return word
    if not word.isprintable():
        spelled = (c if c.isascii() and c.isalnum() else f"`u{{{ord(c):x}}}" for c in word)
        return f'"{"".join(spelled)}"'
    # PowerShell also takes curly quotes for quotes.
    if not re.search('["$`%\u201c-\u201e]|\\\\$', word):
        return f'"{word}"'
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
