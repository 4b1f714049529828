from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxhost import AppLoadError, AppWarning, FunctionHost
from fxhost._http.template import parse_template
from tests.functions.conftest import write_app

GUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
# A template, the paths that it takes with their route parameters, and paths that it refuses.
TEMPLATES = [
    ("Items/{Id}", {"items/AB": {"Id": "AB"}, "ITEMS/1/": {"Id": "1"}}, ["items", "items//1"]),
    ("{id}", {"a%20b%C3%A9": {"id": "a bé"}, "a%2Fb+c": {"id": "a%2Fb+c"}}, ["a/b", "a//"]),
    ("x/{id}", {"x/y/%2E%2E/z": {"id": "z"}}, []),
    ("{id?}", {"": {}, "7": {"id": "7"}}, ["7/8"]),
    ("{id=5}", {"": {"id": "5"}, "7": {"id": "7"}}, []),
    ("{*rest}", {"": {}, "a/b/": {"rest": "a/b/"}, "a//b": {"rest": "a//b"}}, ["/a"]),
    ("{**rest}", {"a/b": {"rest": "a/b"}}, []),
    ("{a}-{b}", {"x-y-z": {"a": "x-y", "b": "z"}, "x--": {"a": "x", "b": "-"}}, ["x-", "-y"]),
    ("v{n}.json", {"V2.JSON": {"n": "2"}}, ["v.json", "xv2.json", "v2.jsonx"]),
    ("{name}.{ext?}", {"a.b": {"name": "a", "ext": "b"}, "a": {"name": "a"}}, ["a."]),
    ("{{x}}", {"{x}": {}}, ["x"]),
    ("{v:int}", {"007": {"v": "007"}, "-3": {"v": "-3"}}, ["2147483648", "1.0", "x", "٣"]),
    ("{v:LONG}", {"2147483648": {"v": "2147483648"}}, ["9223372036854775808"]),
    ("{v:int:min(1)?}", {"": {}, "1": {"v": "1"}}, ["0"]),
    ("{v:bool}", {"TRUE": {"v": "TRUE"}}, ["1"]),
    ("{v:decimal}", {"-1,000.5": {"v": "-1,000.5"}}, ["1e3"]),
    ("{v:double}", {"1e3": {"v": "1e3"}}, ["e"]),
    ("{v:datetime}", {"2016-12-31 7:32pm": {"v": "2016-12-31 7:32pm"}}, ["2016-13-01", "5"]),
    ("{v:guid}", {GUID: {"v": GUID}, f"({GUID})": {"v": f"({GUID})"}}, [GUID[1:]]),
    ("{v:alpha}", {"aZ": {"v": "aZ"}}, ["a1", "é"]),
    ("{v:length(2)}", {"ab": {"v": "ab"}}, ["a", "abc"]),
    ("{v:length(1,2)}", {"a": {"v": "a"}}, ["abc"]),
    ("{v:minlength(2):maxlength(3)}", {"abc": {"v": "abc"}}, ["a", "abcd"]),
    ("{v:range(1,3):max(2)}", {"2": {"v": "2"}}, ["0", "3"]),
    (r"{v:regex(\d{{2}}(a|b))}", {"x12Ay": {"v": "x12Ay"}}, ["1a"]),
    ("{*v:required}", {"a": {"v": "a"}}, [""]),
    ("{*v:file}", {"a/b.txt": {"v": "a/b.txt"}}, ["a.b/c"]),
    ("{*v:nonfile}", {"a.b/c": {"v": "a.b/c"}}, ["b.txt"]),
]


def routed(*routes):
    return "".join(
        f"@app.route({route!r}, methods={methods and methods[0]!r} and {methods!r} or None)\n"
        f"def {name}(req):\n"
        f"    return func.HttpResponse(json.dumps([{name!r}, dict(req.route_params)]))\n"
        for name, route, *methods in routes
    )


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    routes = [(f"t{n}", f"t{n}/{template}") for n, (template, _, _) in enumerate(TEMPLATES)]
    with FunctionHost(write_app(tmp_path_factory.mktemp("app"), routed(*routes))) as host:
        yield host


@pytest.mark.parametrize("n", range(len(TEMPLATES)), ids=[row[0] for row in TEMPLATES])
def test_a_template_takes_its_paths_and_no_others(host, n):
    _, taken, refused = TEMPLATES[n]
    assert {path: host.http.get(f"/api/t{n}/{path}").json()[1] for path in taken} == taken
    assert [path for path in refused if host.http.get(f"/api/t{n}/{path}").is_success] == []


def test_the_first_function_by_name_wins_and_the_hidden_one_is_reported(start):
    with pytest.warns(AppWarning, match="/api/items/new never reaches 'b_new'.*'a_get'") as caught:
        host = start(routed(("b_new", "items/new"), ("a_get", "items/{id}")))
    assert (caught[0].filename, caught[0].lineno) == (host.functions["b_new"].file, 4)
    assert host.http.get("/api/items/new").json() == ["a_get", {"id": "new"}]


def test_names_are_ordered_in_upper_case_so_letters_precede_underscores(start):
    host = start(routed(("a_b", "{x}"), ("aB", "{y:alpha}")))
    assert host.http.get("/api/word").json()[0] == "aB"


@pytest.mark.filterwarnings("error")
def test_a_constraint_or_a_method_keeps_routes_apart(start):
    host = start(
        routed(("a", "i/{id:int}"), ("b", "i/{id}", "PUT"), ("c", "i/new", "GET"), ("d", "i/{*r}"))
    )
    assert [host.http.get(f"/api/i/{end}").json()[0] for end in ("1", "new", "x")] == list("acd")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("first", "second", "path"), [("i/{a?}/{b?}", "i/{*r}", "i/1/2/3"), ("i/{a}", "i/{b?}", "i")]
)
def test_a_route_that_keeps_some_of_its_paths_is_not_called_hidden(start, first, second, path):
    assert start(routed(("a", first), ("b", second))).http.get(f"/api/{path}").json()[0] == "b"


def test_a_wrong_method_is_404_and_head_is_not_implied(start):
    host = start(routed(("only", "", "GET")))
    assert host.http.get("/api/only").is_success
    for response in host.http.post("/api/only"), host.http.head("/api/only"):
        assert (response.status_code, response.content) == (404, b"")
    assert "takes only GET, not POST" in host.http.post("/api/only").extensions["fxhost"]
    assert "Did you mean '/api/only'" in host.http.get("/only").extensions["fxhost"]


@pytest.mark.parametrize("route", [("f", "administrators/{id}"), ("runtime_report", "")])
def test_a_reserved_route_drops_its_function(start, route):
    with pytest.raises(AppLoadError, match=r"function_app.py:4: .*built in routes"):
        start(routed(route))


def test_the_later_of_two_equal_routes_is_dropped(start):
    host = start(routed(("b", "X/"), ("a", "x", "GET")), strict=False)
    assert list(host.functions) == ["a"]
    assert "conflicts with the route of 'a'" in str(host.load_errors["b"])


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("/x", "consecutive '/'"),
        ("{id:string}", "'string' is not a route constraint"),
        ("{id:min}", "wrong arguments"),
        ("{id:regex([)}", "regular expression"),
        ("{a}/{A}", "same name"),
        ("{a}{b}", "nothing between"),
        ("{*a}/b", "catch-all"),
        ("{*a?}", "remove its '.'"),
        ("{a}-{b?}", "follow a '.'"),
        ("a?b=1", "query"),
        ("{a", "unpaired"),
        ("{}", "no valid name"),
        ("x" * 2001, "longer than 2000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_malformed_template_stops_the_whole_host(start, template, cause):
    with pytest.raises(AppLoadError, match=f"function_app.py:4: Azure would not start.*{cause}"):
        start(routed(("f", template)), strict=False)


def test_the_root_has_a_home_page_unless_it_is_turned_off(start):
    assert start(routed(("f", ""))).http.get("/").headers["content-type"] == "text/html"
    host = start(routed(("f", "")), settings={"AzureWebJobsDisableHomepage": "true"})
    assert host.http.get("/").status_code == 204


PIECES = [
    "{",
    "}",
    "/",
    "*",
    "?",
    ":",
    "=",
    "(",
    ")",
    ".",
    "-",
    "a",
    "İ",
    "int",
    "min(1)",
    "regex(",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.text("a1./-İ", max_size=8))
def test_any_template_is_refused_or_captures_only_text_of_the_path(template, path):
    values = None
    with suppress(ValueError):
        parsed = parse_template(f"/{template}")
        values = parsed.match(path.split("/"))
    assert all(value in path or value in template for value in (values or {}).values())


@given(st.lists(st.text("abc1", min_size=1), min_size=1, max_size=4), st.sampled_from("/-."))
def test_a_path_built_from_a_template_gives_its_values_back(values, separator):
    expected = {f"p{n}": value for n, value in enumerate(values)}
    template = parse_template("/" + separator.join(f"{{{name}}}" for name in expected))
    assert template.match(separator.join(values).split("/")) == expected
