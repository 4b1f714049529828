import json

import jsonschema
from hypothesis import given
from hypothesis import strategies as st

from fxhost_core.runs import Selected
from fxhost_core.tree import Group, Leaf, Location, Tree, TypeInfo
from fxhost_runner.listing import as_json
from tests.platform.cli.scripts import HOSTILE, selected
from tests.project import REPOSITORY

SCHEMA = json.loads((REPOSITORY / "docs/discovery.schema.json").read_text(encoding="utf-8"))


def test_keys_come_in_order_and_absent_ones_are_left_out(fxhost, host):
    where = Location("/p/t.py", 3, 4)
    leaves = (
        Leaf("t::é", "é", "t", TypeInfo("m", "C", "f"), where, (("slow", ""), ("slow", "x"))),
        Leaf("u", "u", None, TypeInfo("", "C", "f"), properties=(("k", "v"),), not_runnable="why"),
    )
    host.script = [Selected(Tree(leaves, (Group("t", "t.py", "file", location=where),)))]
    project = {"assemblyFullName": "project"}
    names = {"typeName": "C", "methodName": "f", "methodArity": 0, "returnTypeFullName": ""}
    names["parameterTypeFullNames"] = []
    location = {"file": "/p/t.py", "lineStart": 3, "lineEnd": 4}
    expected = {
        "schemaVersion": 1,
        "tests": [
            {
                "uid": "t::é",
                "displayName": "é",
                "type": {**project, "namespace": "m", **names},
                "location": location,
                "traits": [{"key": "slow", "value": ""}, {"key": "slow", "value": "x"}],
                "parentUid": "t",
            },
            {
                "uid": "u",
                "displayName": "u",
                "type": {**project, **names},
                "properties": [{"key": "k", "value": "v"}],
                "notRunnable": "why",
            },
        ],
        "groups": [{"uid": "t", "displayName": "t.py", "kind": "file", "location": location}],
    }
    text = json.dumps(expected, indent=2, ensure_ascii=False) + "\n"
    assert fxhost("--list-tests", "JSON") == (0, text, "")
    jsonschema.validate(expected, SCHEMA)


def test_listing_nothing_gives_a_document_and_exit_code_8(fxhost, host):
    host.script = [selected(unmatched=("gone",))]
    code, out, err = fxhost("--list-tests", "json")
    assert (code, json.loads(out)) == (8, {"schemaVersion": 1, "tests": [], "groups": []})
    assert "'gone'" in err


@given(st.text() | st.just(HOSTILE))
def test_any_name_survives(name):
    document = "".join(as_json(Tree((Leaf(name, name),)), name))
    assert json.loads(document.encode())["tests"] == [{"uid": name, "displayName": name}]
    assert not set(document) & set("\x1b\x9b\u2028\u2029")
