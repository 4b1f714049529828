import payment_gateway


def test_refund():
    assert payment_gateway.refund(1)
