"""The discovery JSON, which `docs/discovery.schema.json` describes.

It is laid out by templates: asked to indent, `json` falls back to an encoder written in Python,
which would add a tenth to the time of a large listing.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from json.encoder import encode_basestring

from fxhost_core.tree import Group, Leaf, Location, Pairs, Tree, TypeInfo

SCHEMA_VERSION = 1

_STILL_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def as_json(tree: Tree, project: str) -> Iterator[str]:
    """Yield the document in parts."""
    yield f'{{\n  "schemaVersion": {SCHEMA_VERSION},\n  "tests": '
    yield from _array(_test(leaf, project) for leaf in tree.leaves)
    yield ',\n  "groups": '
    yield from _array(map(_group, tree.groups))
    yield "\n}\n"


def _array(nodes: Iterable[dict[str, str | None]]) -> Iterator[str]:
    opening = "["
    for node in nodes:
        members = ",\n".join([f'      "{key}": {json}' for key, json in node.items() if json])
        yield f"{opening}\n    {{\n{members}\n    }}"
        opening = ","
    yield "[]" if opening == "[" else "\n  ]"


def _test(leaf: Leaf, project: str) -> dict[str, str | None]:
    return {
        "uid": _text(leaf.uid),
        "displayName": _text(leaf.display_name),
        "type": _type(leaf.type, project) if leaf.type else None,
        "location": _location(leaf.location),
        "traits": _pairs(leaf.traits),
        "properties": _pairs(leaf.properties),
        "parentUid": _text(leaf.parent_uid),
        "notRunnable": _text(leaf.not_runnable),
    }


def _group(group: Group) -> dict[str, str | None]:
    return {
        "uid": _text(group.uid),
        "displayName": _text(group.display_name),
        "kind": _text(group.kind),
        "parentUid": _text(group.parent_uid),
        "location": _location(group.location),
    }


def _type(names: TypeInfo, project: str) -> str:
    namespace = f'\n        "namespace": {_text(names.namespace)},' if names.namespace else ""
    return f"""{{
        "assemblyFullName": {_text(project)},{namespace}
        "typeName": {_text(names.type_name)},
        "methodName": {_text(names.method_name)},
        "methodArity": 0,
        "returnTypeFullName": "",
        "parameterTypeFullNames": []
      }}"""


def _location(location: Location | None) -> str | None:
    if location is None:
        return None
    return f"""{{
        "file": {_text(location.file)},
        "lineStart": {location.line_start},
        "lineEnd": {location.line_end}
      }}"""


def _pairs(pairs: Pairs) -> str | None:
    if not pairs:
        return None
    items = [
        f"""
        {{
          "key": {_text(key)},
          "value": {_text(value)}
        }}"""
        for key, value in pairs
    ]
    return f"[{','.join(items)}\n      ]"


@lru_cache(maxsize=64)  # Neighbors share their file, module and group.
def _text(text: str | None) -> str | None:
    if text is None:
        return None
    quoted = encode_basestring(text)
    if text.isprintable():
        return quoted
    return _STILL_UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)
