"""Writing XML a piece at a time, as a tree of 100,000 results would take hundreds of megabytes."""

import re
from html import escape

DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'

_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def opening(tag: str, /, **attributes: object) -> str:
    """A start tag. Attributes that are `None` are left out."""
    return f"<{tag}{_attributes(attributes)}>\n"


def element(tag: str, /, *children: str, **attributes: object) -> str:
    """An element around markup."""
    if content := "".join(children):
        return f"{opening(tag, **attributes)}{content}</{tag}>\n"
    return f"<{tag}{_attributes(attributes)}/>\n"


def text_element(tag: str, text: str, /, **attributes: object) -> str:
    """An element around text, or nothing if it would say nothing."""
    if not text and not attributes:
        return ""
    return f"<{tag}{_attributes(attributes)}>{_escape(text)}</{tag}>\n"


def _attributes(attributes: dict[str, object]) -> str:
    pairs = [f' {name}="{_escape(str(it))}"' for name, it in attributes.items() if it is not None]
    # A parser reads these as spaces unless they are references.
    return "".join(pairs).replace("\n", "&#10;").replace("\t", "&#9;")


def _escape(text: str) -> str:
    if text.isprintable():
        return escape(text)
    return escape(_FORBIDDEN.sub("\ufffd", text)).replace("\r", "&#13;")
