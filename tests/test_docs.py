"""The examples in the manual run.

Each page is one project. A fenced block with `title="path"` is a file of it, and a `$ ` line in a
`console` block is a command that must succeed. A page with tests and no command is run by
`python -m fxhost`. `<!-- project: samples/todo -->` starts the project as a copy of a sample.
"""

import re
import shlex
import shutil
from textwrap import dedent

import pytest

from tests.project import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r'^ *```(\w+)(?: title="([^"]+)")?\n(.*?)^ *```$', re.MULTILINE | re.DOTALL)


@pytest.fixture(params=PAGES, ids=lambda page: page.name)
def page(request):
    return request.param


def test_the_examples_of_a_page_run(page, project):
    text = page.read_text(encoding="utf-8")
    blocks = BLOCK.findall(text)
    assert not [body for language, title, body in blocks if language == "python" and not title]
    if sample := re.search(r"<!-- project: (\S+) -->", text):
        shutil.copytree(REPOSITORY / sample[1], project.root, dirs_exist_ok=True)
    project.write({title: body for _, title, body in blocks if title})
    console = "".join(dedent(body) for language, _, body in blocks if language == "console")
    commands = re.findall(r"^\$ (.*)", console, re.MULTILINE)
    if not commands and any("test_" in title for _, title, _ in blocks):
        commands = ["python -m fxhost"]
    for command in commands:
        program, *arguments = shlex.split(command, comments=True)
        outcome = project.python(*([] if program == "python" else ["-m", program]), *arguments)
        assert outcome.returncode == 0, f"$ {command}\n{outcome.stdout}{outcome.stderr}"


def test_the_links_of_a_page_lead_somewhere(page):
    links = re.findall(
        r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text(encoding="utf-8"))
    )
    assert [link for link in links if not (page.parent / link).exists()] == []
