"""Inputs from the stores and from the test."""

import pytest

from fxhost import AppWarning, BindingError, FxhostError
from tests.functions.bindings.conftest import seen

APP = """
COSMOS = dict(connection="Db", database_name="shop", container_name="items")

@when("in-1")
@app.blob_input("text", path="prices/{sku}.json", connection="")
def read_text(msg: func.QueueMessage, text: bytes):
    see(text=text)

@when("in-2")
@app.blob_input("data", path="prices/{queueTrigger}", connection="", data_type="binary")
@app.blob_input("stream", path="prices/{queueTrigger}", connection="", data_type="binary")
def read_binary(msg: func.QueueMessage, data: bytes, stream: func.InputStream):
    see(data=data, stream=stream and [stream.read(), stream.name, stream.length])

@when("in-3")
@app.table_input("rows", connection="", table_name="People", partition_key="{team}",
                 filter="Age ge {age} and Name ne '{name}'", take=2)
def read_table(msg: func.QueueMessage, rows: str):
    see(rows=json.loads(rows))

@when("in-4")
@app.table_input("rows", connection="", table_name="People", partition_key="a", row_key="{row}")
def read_row(msg: func.QueueMessage, rows: str):
    see(rows=[row["RowKey"] for row in json.loads(rows)])

@when("in-5")
@app.cosmos_db_input("one", **COSMOS, id="{key}", partition_key="{tenant}")
@app.cosmos_db_input("every", **COSMOS)
@app.cosmos_db_input("star", **COSMOS, sql_query="SELECT * FROM c")
def read_cosmos(msg: func.QueueMessage, one: func.DocumentList, every: func.DocumentList,
                star: func.DocumentList):
    see(one=one and [dict(d) for d in one], every=len(every), star=len(star))

@when("in-6")
@app.cosmos_db_input("docs", **COSMOS, sql_query="SELECT * FROM c WHERE c.n > 1")
def query_cosmos(msg: func.QueueMessage, docs: func.DocumentList):
    see(docs=docs and [dict(d) for d in docs])

@app.route("prices/{cost}")
@app.sql_input("rows", command_text='''SELECT {"a": {}}, {{b}}, 5% ''',
               parameters="@c={cost},@d={day}", connection_string_setting="Sql")
def query_with_parameters(req: func.HttpRequest, rows: func.SqlRowList):
    return "found"

@app.event_grid_trigger("event")
@app.blob_input("text", path="{data.url}", connection="")
def read_url(event, text: str):
    see(text=text)

@app.route("rows")
@app.sql_input("rows", command_text="SELECT 1", connection_string_setting="Sql")
def query_sql(req: func.HttpRequest, rows: func.SqlRowList):
    return json.dumps([dict(row) for row in rows])
"""


def test_a_blob_input_is_text_unless_declared_binary(host):
    host.blobs["prices/A.json"] = b"\xef\xbb\xbf5"
    assert seen(host.invoke("read_text", {"sku": "A"})) == {"text": "5"}
    facts = seen(host.invoke("read_binary", "A.json"))
    assert facts == {"data": repr(b"\xef\xbb\xbf5"), "stream": [repr(b"\xef\xbb\xbf5"), None, None]}


def test_a_missing_blob_is_none(host):
    assert seen(host.invoke("read_text", {"sku": "A"})) == {"text": None}
    assert seen(host.invoke("read_binary", "A.json")) == {"data": None, "stream": None}


def test_a_binary_blob_is_corrupted_by_a_text_input(host):
    host.blobs["prices/A.json"] = b"\x89PNG"
    with pytest.warns(AppWarning, match=r"blob input 'text' of 'read_text' .* corrupts it"):
        assert seen(host.invoke("read_text", {"sku": "A"})) == {"text": "\ufffdPNG"}


def test_a_table_input_filters_and_takes(host):
    query = {"team": "a", "age": 30, "name": "O'Neil"}
    assert seen(host.invoke("read_table", query)) == {"rows": []}
    people = [("b", "0", 50, "Bo"), ("a", "5", 60, "Ed"), ("a", "4", 40, "Di")]
    people += [("a", "3", 30, "Cy"), ("a", "2", 45, "O'Neil"), ("a", "1", 29, "Al")]
    for row in people:
        host.table("people").add(
            dict(zip(["PartitionKey", "RowKey", "Age", "Name"], row, strict=True))
        )
    assert seen(host.invoke("read_table", query))["rows"] == [
        {"PartitionKey": "a", "RowKey": "3", "Age": 30, "Name": "Cy"},
        {"PartitionKey": "a", "RowKey": "4", "Age": 40, "Name": "Di"},
    ]
    with pytest.raises(BindingError, match=r"not understood.*set_input\('read_table', 'rows'"):
        host.invoke("read_table", query | {"age": "old"})


def test_a_table_is_not_seeded_with_what_it_cannot_hold(host):
    with pytest.raises(FxhostError, match="nested value 'tags'"):
        host.table("People").add({"PartitionKey": "a", "RowKey": "1", "tags": []})
    with pytest.raises(FxhostError, match="not a valid table name"):
        host.table("my-people").add({"PartitionKey": "a", "RowKey": "1"})


def test_a_table_input_is_a_list_that_ignores_the_row_key(host):
    host.table("People").add({"PartitionKey": "a", "RowKey": "2"})
    assert seen(host.invoke("read_row", {"row": 2})) == {"rows": ["2"]}
    host.table("People").add({"PartitionKey": "a", "RowKey": "1"})
    with pytest.warns(AppWarning, match="ignores rowKey"):
        assert seen(host.invoke("read_row", {"row": 2})) == {"rows": ["1", "2"]}


def test_a_cosmos_input_reads_by_id_or_the_whole_container(host):
    wanted = {"key": "1", "tenant": "eu"}
    assert seen(host.invoke("read_cosmos", wanted)) == {"one": None, "every": 0, "star": 0}
    host.cosmos("shop", "items").add({"id": "1", "tenant": "eu"})
    host.cosmos("shop", "items").add({"id": "2", "tenant": "eu"})
    facts = seen(host.invoke("read_cosmos", wanted))
    assert facts == {"one": [{"id": "1", "tenant": "eu"}], "every": 2, "star": 2}
    with pytest.warns(AppWarning, match="not in the partition 'us'"):
        assert seen(host.invoke("read_cosmos", wanted | {"tenant": "us"}))["one"] is None


def test_two_cosmos_partitions_can_share_an_id(host):
    items = host.cosmos("shop", "items")
    items.partition_key = "/tenant"
    items.add({"id": "1", "tenant": "eu", "was": "us"})
    items.add({"id": "1", "tenant": "us"})
    facts = seen(host.invoke("read_cosmos", {"key": "1", "tenant": "us"}))
    assert (facts["one"], facts["every"]) == ([{"id": "1", "tenant": "us"}], 2)


def test_an_input_that_no_store_can_answer_names_set_input(host):
    with pytest.raises(BindingError, match=r"host.set_input\('query_cosmos', 'docs', value\)"):
        host.invoke("query_cosmos", "a")
    with pytest.raises(BindingError, match=r"host.set_input\('query_sql', 'rows', value\)"):
        host.http.get("/api/rows")
    assert [(run.succeeded, run.logs) for run in host.invocations] == [(False, [])] * 2


def test_a_test_can_give_any_input(host):
    host.set_input("query_sql", "rows", [{"n": 1}])
    assert host.http.get("/api/rows").json() == [{"n": 1}]
    host.set_input("query_cosmos", "docs", [{"id": "set"}])
    assert seen(host.invoke("query_cosmos", "a"))["docs"] == [{"id": "set"}]
    assert seen(host.invoke("query_cosmos", "a", inputs={"docs": None}))["docs"] is None
    host.blobs["prices/A.json"] = "stored"
    assert (
        seen(host.invoke("read_text", {"sku": "A"}, inputs={"text": b"given"}))["text"] == "given"
    )


def test_an_input_that_the_test_gives_still_needs_its_expressions(host):
    host.set_input("query_with_parameters", "rows", [])
    assert host.http.get("/api/prices/1?day=2").text == "found"
    with pytest.raises(BindingError, match=r"does not supply \{day\}"):
        host.http.get("/api/prices/1")


def test_a_blob_input_takes_the_url_of_an_event(host):
    host.blobs["photos/a b.txt"] = "smile"
    event = {"url": "https://any.blob.core.windows.net/photos/a%20b.txt"}
    assert seen(host.invoke("read_url", event)) == {"text": "smile"}


def test_a_misspelt_input_is_refused(host):
    with pytest.raises(FxhostError, match=r"no input 'doc'. Did you mean 'docs'"):
        host.invoke("query_cosmos", "a", inputs={"doc": []})
    with pytest.raises(FxhostError, match="Did you mean 'query_sql'"):
        host.set_input("querysql", "rows", [])
