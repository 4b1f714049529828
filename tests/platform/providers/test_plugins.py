"""Choosing a provider, and what is said when that cannot be done."""

import ast
import os

import pytest

from fxhost_core.errors import ConfigError
from tests.platform.providers.bench import Bench
from tests.project import REPOSITORY


def refusal(folder, engine, installed):
    bench = Bench(folder, engine, {f"site/{name}": text for name, text in installed.items()})
    bench.env["PYTHONPATH"] = os.fspath(bench.root / "site")
    error = bench.list().error
    assert isinstance(error, ConfigError)
    return str(error)


def test_c1_pytest_is_the_default(project):
    project.write({"test_a.py": "def test_a(): pass"})
    assert [test["uid"] for test in project.listing()["tests"]] == ["test_a.py::test_a"]


def test_c1_an_unknown_engine_comes_back_with_the_nearest_name(tmp_path):
    assert "Did you mean 'unittest'" in refusal(tmp_path, "unitest", {})


@pytest.mark.parametrize(
    "installed",
    [
        {"sitecustomize.py": "import sys; sys.modules['ward'] = None"},
        {"ward.py": "__version__ = '0.67.0b0'"},
    ],
    ids=["missing", "another release"],
)
def test_c1_a_ward_that_cannot_be_used_says_what_to_install(tmp_path, installed):
    assert "pip install ward==0.68.0b0" in refusal(tmp_path, "ward", installed)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "does not implement fxhost_provider"),
        ("import its_engine", "No module named 'its_engine'"),
        (
            "from fxhost_core.hookspec import hookimpl\n@hookimpl\ndef fxhost_provide(): ...",
            "fxhost_provide",
        ),
    ],
)
def test_a_faulty_provider_is_refused_by_name(tmp_path, source, cause):
    installed = {
        "mine-1.dist-info/METADATA": "Name: mine\nVersion: 1",
        "mine-1.dist-info/entry_points.txt": "[fxhost.providers]\nmine = mine",
        "mine.py": source,
    }
    message = refusal(tmp_path, "mine", installed)
    assert "'mine'" in message
    assert cause in message


@pytest.mark.parametrize(
    "package", ["core", "provider-pytest", "provider-unittest", "provider-ward"]
)
def test_c3_core_and_providers_import_nothing_of_fxhost_but_core(package):
    imported = {
        name.partition(".")[0]
        for file in (REPOSITORY / "packages" / package / "src").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([node.module] if hasattr(node, "module") else [a.name for a in node.names])
    }
    allowed = {"fxhost_core", f"fxhost_{package.replace('-', '_')}"}
    assert {name for name in imported if name.startswith(("fxhost", "grpc"))} <= allowed
    if package == "core":
        assert not imported & {"pytest", "_pytest", "unittest", "xmlrunner", "ward"}
