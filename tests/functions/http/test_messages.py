"""How requests reach a function, and how its results come back."""

import pytest

from fxhost import AppWarning, BindingError, FunctionHost, FxhostError
from tests.functions.conftest import write_app

APP = """
    @app.route("echo")
    def echo(req, context):
        seen = dict(method=req.method, url=req.url, headers={**req.headers}, query={**req.params})
        seen.update(body=req.get_body().hex(), trace=context.trace_context.trace_parent)
        return func.HttpResponse(json.dumps(seen))

    @app.route("text")
    def text(req) -> str:
        return req.get_body().decode()

    @app.route("custom")
    def custom(req):
        response = func.HttpResponse(b"\\xff", status_code=int(req.params.get("status", 200)))
        for name, value in req.get_json():
            response.headers.add_header(name, value)
        return response

    @app.route("named", binding_arg_name="out")
    def named(req, out: func.Out[func.HttpResponse]):
        if req.params:
            out.set(func.HttpResponse("set", status_code=202))

    @app.route("wrong/{what}")
    def wrong(req):
        return {"none": None, "dict": {"a": 1}, "bytes": b"x"}[req.route_params["what"]]
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with FunctionHost(write_app(tmp_path_factory.mktemp("app"), APP)) as host:
        yield host


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
def test_a_route_without_methods_takes_all(host, method):
    assert host.http.request(method, "/api/echo").json()["method"] == method


def test_a_query_is_decoded_joined_and_loses_empty_values(host):
    seen = host.http.get("/api/echo?a=1&A=2&b=&c&d=x+%C3%A9").json()
    assert seen["query"] == {"a": "1,2", "d": "x é"}
    assert seen["url"] == "http://localhost/api/echo?a=1&A=2&b=&c&d=x+%C3%A9"


def test_headers_are_lower_cased_and_joined_without_a_space(host):
    headers = [("X-A", "1"), ("x-a", "2"), ("X-Empty", ""), ("traceparent", "00-1-2-01")]
    seen = host.http.get("/api/echo", headers=headers).json()
    assert seen["headers"].items() >= {("x-a", "1,2"), ("x-empty", ""), ("host", "localhost")}
    assert seen["trace"] == "00-1-2-01"


def test_a_body_arrives_untouched_unless_it_is_chunked(host):
    assert host.http.post("/api/echo", content=b"\x00\xff").json()["body"] == "00ff"
    with pytest.warns(AppWarning, match="chunked request reaches 'echo' with an empty body"):
        assert host.http.post("/api/echo", content=iter([b"x"])).json()["body"] == ""


@pytest.mark.parametrize(
    ("returned", "status", "body"),
    [
        ("plain", 200, "plain"),
        ("+15551234567", 200, "+15551234567"),
        ("1_000", 200, "1_000"),
        ('{"a":[1],"status":404}', 200, '{\n  "a": [\n    1\n  ],\n  "status": 404\n}'),
        ('"hi"', 200, "hi"),
        ("true", 200, "True"),
        ("null", 200, ""),
        ('{"Body": "made", "status": "201", "other": 1}', 201, "made"),
        ('{"body": {"a": 1}, "statusCode": 404, "status": 1}', 404, '{"a":1}'),
    ],
)
def test_a_str_result_is_first_tried_as_json(host, returned, status, body):
    response = host.http.post("/api/text", content=returned)
    assert (response.status_code, response.text) == (status, body)
    assert response.headers["content-type"] == "text/plain; charset=utf-8"


def test_a_repeated_header_keeps_its_last_value(host):
    response = host.http.post("/api/custom", json=[["X-A", "1"], ["X-A", "2"]])
    assert (response.headers["x-a"], response.content) == ("2", b"\xff")


def test_head_and_204_carry_no_body(host):
    assert host.http.post("/api/custom?status=204", json=[]).content == b""
    assert host.http.head("/api/echo").content == b""


@pytest.mark.parametrize("value", ["a\r\nSet-Cookie: b=c", "é"])
def test_a_header_that_cannot_be_sent_fails_the_request(host, value):
    with pytest.raises((BindingError, ValueError), match=r"[Hh]eader"):
        host.http.post("/api/custom", json=[["X-A", value]])


@pytest.mark.parametrize(
    ("cookie", "received"),
    [
        ("foo=bar", ["foo=bar; domain=; path="]),
        ("a=x/y=; SameSite=None", ["a=x%2Fy%3D; domain=; path=; samesite=none"]),
        ("", []),
        (
            "foo3=42; Domain=example.com; Expires=Thu, 12 Jan 2017 13:55:08 GMT; Path=/; "
            "Max-Age=10000000; Secure; HttpOnly",
            [
                "foo3=42; expires=Thu, 12 Jan 2017 13:55:08 GMT; max-age=10000000; "
                "domain=example.com; path=/; secure; httponly"
            ],
        ),
    ],
)
def test_cookies_are_rebuilt_by_the_host(host, cookie, received):
    response = host.client().post("/api/custom", json=[["Set-Cookie", cookie]])
    assert response.headers.get_list("set-cookie") == received


def test_a_client_sends_cookies_back(host):
    client = host.client()
    client.post("/api/custom", json=[["Set-Cookie", "a=1"], ["Set-Cookie", "b=2; Path=/"]])
    assert set(client.get("/api/echo").json()["headers"]["cookie"].split("; ")) == {"a=1", "b=2"}


def test_a_secure_cookie_is_sent_back_as_a_browser_sends_it_to_localhost(host):
    client = host.client()
    response = client.post("/api/custom", json=[["Set-Cookie", "session=1; Path=/; Secure"]])
    assert response.headers["set-cookie"].endswith("; secure")
    assert client.get("/api/echo").json()["headers"]["cookie"] == "session=1"


@pytest.mark.parametrize("length", ["0", "2", "one"])
def test_a_content_length_that_is_not_the_bodys_fails_the_request(host, length):
    headers = [["Content-Length", length]]
    with pytest.raises(BindingError, match=f"says {length}, and the body has 1 bytes"):
        host.http.post("/api/custom", json=headers)
    assert host.http.request("HEAD", "/api/custom", json=headers).status_code == 200
    assert host.http.post("/api/custom?status=304", json=headers).status_code == 304
    assert host.http.post("/api/custom", json=[["Content-Length", "1"]]).content == b"\xff"


def test_a_redirect_is_followed_only_within_the_app(host):
    def redirect(location, **options):
        headers = [["Location", location]]
        client = host.client(follow_redirects=True, **options)
        return client.post("/api/custom?status=303", json=headers)

    assert redirect("https://localhost/api/echo").json()["method"] == "GET"
    assert redirect("http://shop.test/api/echo", headers={"host": "shop.test"}).status_code == 200
    with pytest.raises(FxhostError, match=r"redirects to login\.test"):
        redirect("https://login.test/api/echo")


def test_a_named_output_is_the_response_and_unset_it_is_204(host):
    assert host.http.get("/api/named?go=1").text == "set"
    assert host.http.get("/api/named").status_code == 204


@pytest.mark.parametrize("what", ["none", "dict", "bytes"])
def test_returning_anything_else_fails_with_the_place_and_the_fix(host, what):
    with pytest.raises(TypeError, match=r"function_app.py:\d+: Azure answers 500 .*HttpResponse"):
        host.http.get(f"/api/wrong/{what}")
    response = host.client(raise_errors=False).get(f"/api/wrong/{what}")
    assert (response.status_code, response.content) == (500, b"")


def test_oversized_requests_are_refused(start):
    host = start(APP, settings={"FUNCTIONS_REQUEST_BODY_SIZE_LIMIT": 4})
    assert host.http.post("/api/text", content="1234").status_code == 200
    assert host.http.post("/api/text", content="12345").status_code == 413
    assert host.http.get("/api/text?" + "x" * 9000).status_code == 414
    assert host.http.get("/api/text", headers={"x": "x" * 33000}).status_code == 431
    assert len(host.invocations) == 1


def test_custom_headers_go_on_every_response_but_yield_to_the_function(start):
    host = start(APP, host_json={"extensions": {"http": {"customHeaders": {"X-A": "host"}}}})
    assert host.http.get("/nowhere").headers["x-a"] == "host"
    assert host.http.post("/api/custom", json=[["x-a", "own"]]).headers["x-a"] == "own"


def test_cors_is_off_until_local_settings_lists_origins(start, host):
    preflight = {"origin": "http://a.test", "access-control-request-method": "PUT"}
    assert (
        "access-control-allow-origin"
        not in host.http.options("/api/echo", headers=preflight).headers
    )

    local = '{"Host": {"CORS": "http://a.test,http://b.test", "CORSCredentials": true}}'
    client = start(APP, {"local.settings.json": local}).client(key=None)
    response = client.options("/anywhere", headers=preflight)
    assert response.status_code == 204
    assert dict(response.headers) == {
        "access-control-allow-origin": "http://a.test",
        "access-control-allow-credentials": "true",
        "access-control-allow-methods": "PUT",
    }
    assert not client.get("/api/echo", headers={"origin": "http://c.test"}).headers
