from catalogue import api, price_list


def test_the_api_is_served_under_the_prefix(function_host):
    assert function_host.http.get("/shop/v1/prices/tea").json() == {"tea": 4}
    assert function_host.http.get("/api/prices/tea").status_code == 404


def test_a_dependency_can_be_overridden(function_host, monkeypatch):
    monkeypatch.setitem(api.dependency_overrides, price_list, lambda: {"cocoa": 9})

    assert function_host.http.get("/shop/v1/prices/cocoa").json() == {"cocoa": 9}
