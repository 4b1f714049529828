def test_a_name_is_greeted(function_host):
    function_host.patch("shared_code.greetings.for_now", return_value="Hello")

    assert function_host.http.get("/api/greet/Ada").text == "Hello, Ada!"


def test_a_number_is_not_a_name(function_host):
    assert function_host.http.get("/api/greet/42").status_code == 404
