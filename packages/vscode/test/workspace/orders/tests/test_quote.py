import pytest


def test_one_item(function_host):
    assert function_host.http.get("/api/quote/tea").text == "tea: 3"


@pytest.mark.parametrize("count", [2, 10])
def test_several_items(function_host, count):
    response = function_host.http.get(f"/api/quote/tea?count={count}")
    assert response.text == f"tea: {3 * count}"


class TestDiscounts:
    def test_a_dozen_costs_ten(self, function_host):
        print("asking for a dozen")
        response = function_host.http.get("/api/quote/cake?count=12")
        assert response.text == "cake: 50"
