"""Where editors and failure headings point."""

import json
import sys
from importlib.util import module_from_spec, spec_from_file_location

import pytest

from fxhost_core.building import locate
from fxhost_core.failures import failing_line

CLASSES = """\
class Cart:
    class Empty:
        def test(self): ...
class Till:
    class Empty:
        def test(self): ...
class Heir(Cart): ...
Made = type("Made", (), {})
"""


def test_a_class_is_located_on_every_python(tmp_path, monkeypatch):
    file = tmp_path / "shop.py"
    file.write_text(CLASSES)
    spec = spec_from_file_location("shop", file)
    shop = module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "shop", shop)
    spec.loader.exec_module(shop)
    classes = [shop.Cart, shop.Cart.Empty, shop.Till.Empty, shop.Heir]
    assert [locate(kind) for kind in classes] == [(str(file), n, n) for n in (1, 2, 5, 7)]
    assert locate(shop.Made) is None


@pytest.mark.parametrize("library", [json.loads, pytest.fail])
def test_a_failure_outside_the_tests_file_points_to_the_project_not_to_a_library(library):
    with pytest.raises((ValueError, pytest.fail.Exception)) as caught:
        library("{")
    assert failing_line(caught.tb, "test_other.py") == (
        __file__,
        caught.tb.tb_lineno,
        caught.tb.tb_lineno,
    )
    assert failing_line(caught.tb.tb_next, "test_other.py") is None
