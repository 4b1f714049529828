"""Imports that work here, but not once `requirements.txt` and `.funcignore` have their say."""

import warnings

import pytest

from fxhost import AppWarning
from tests.functions.conftest import write_app

FUNCTION = "\n@app.route()\ndef f(req): return 'ok'"


@pytest.fixture
def complaints(start):
    def complaints(imports, files):
        with warnings.catch_warnings(record=True, action="always", category=AppWarning) as caught:
            start(imports + FUNCTION, files)
        return [f"{it.lineno}: {it.message}" for it in caught if it.category is AppWarning]

    return complaints


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_package_that_is_not_listed_is_reported(complaints, encoding):
    listed = "# Pinned\r\n--require-hashes\r\nFlask==3.0 \\\r\n  --hash=sha256:0  # für später\r\n"
    [complaint] = complaints(
        "import flask, pydantic", {"requirements.txt": listed.encode(encoding)}
    )
    assert complaint.startswith("4: Azure could not import 'pydantic'")


def test_the_parts_of_a_namespace_are_told_apart(complaints):
    imports = "import azure.core, azure.storage.blob\nfrom azure.storage.queue import QueueClient"
    [complaint] = complaints(imports, {"requirements.txt": "azure_storage_blob>=12"})
    assert complaint.startswith("5: Azure could not import 'azure.storage.queue'")


@pytest.mark.parametrize(("listed", "count"), [("azure-core", 1), ("azure-core[aio]", 0)])
def test_an_extra_counts_only_if_it_is_asked_for(complaints, listed, count):
    assert len(complaints("import aiohttp", {"requirements.txt": listed})) == count


@pytest.mark.parametrize(
    ("imports", "listed"),
    [
        ("import pydantic_core", "fastapi"),
        ("import dotenv", "Python.Dotenv\npywin32; sys_platform == 'win32'"),
        ("try:\n import pydantic\nexcept ImportError: pass", "azure-functions"),
        ("from contextlib import suppress\nwith suppress(ImportError): import pydantic", "flask"),
        ("import pydantic", ""),
        ("import pydantic", "-r base.txt"),
        ("import pydantic", "./libs/common"),
        ("import pydantic", "git+https://example.com/common.git"),
        ("import pydantic", "not-installed-here"),
    ],
)
def test_what_may_well_be_deployed_is_not(complaints, imports, listed):
    assert complaints(imports, {"requirements.txt": listed}) == []


@pytest.mark.parametrize(
    ("rules", "is_ignored"),
    [
        ("helpers", True),
        ("\ufeff# Not for Azure\r\nhelpers/\r\n", True),
        ("/shop/helpers", True),
        ("shop/helpers/*.py", True),
        ("**/helpers/data.py", True),
        ("dat?.*", True),
        ("/helpers", False),
        ("helpers/data.py", False),
        ("data.py/", False),
        ("help\n.git*\n.\n/", False),
        ("data.*\n!data.py", False),
    ],
)
def test_a_file_that_is_never_deployed_is_reported(complaints, rules, is_ignored):
    files = {".funcignore": rules.encode(), "shop/helpers/data.py": ""}
    found = complaints("import shop.helpers.data", files)
    assert ["keeps it from Azure" in complaint for complaint in found] == [True] * is_ignored


def test_what_only_tests_import_is_not_judged(project):
    files = {".funcignore": "fakes.py", "fakes.py": "import flask", "requirements.txt": "pydantic"}
    write_app(project.root, "import fastapi" + FUNCTION, files)
    project.write({"test_it.py": "import fakes, function_app\ndef test_it(function_host): ..."})
    shown = project.pytest().stdout
    assert "1 passed, 1 warning" in shown
    assert "could not import 'fastapi'" in shown
