"""The examples in the manual run.

Each page is one project. A fenced block with `title="path"` is a file of it, and a `$ ` line in a
`console` block is a command that must succeed. A page with tests and no command is run by
`python -m fxhost`. `<!-- project: samples/todo -->` starts the project as a copy of a sample.

An `sh` block holds what installs software or never ends. Its fxhost commands must be accepted.
"""

import re
import shlex
import shutil
from functools import reduce
from textwrap import dedent

import pytest
from ruamel.yaml import YAML

from tests.project import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r'^ *```(\w+)(?: title="([^"]+)")?\n(.*?)^ *```$', re.MULTILINE | re.DOTALL)


@pytest.fixture(params=PAGES, ids=lambda page: page.name)
def page(request):
    return request.param


def set_up(page, project):
    """Write the files of a page, and return its blocks."""
    text = page.read_text(encoding="utf-8")
    blocks = BLOCK.findall(text)
    if sample := re.search(r"<!-- project: (\S+) -->", text):
        shutil.copytree(REPOSITORY / sample[1], project.root, dirs_exist_ok=True)
    project.write({title: body for _, title, body in blocks if title})
    return blocks


def lines_of(blocks, language, pattern):
    text = "".join(dedent(body) for kind, _, body in blocks if kind == language)
    return re.findall(pattern, text, re.MULTILINE)


def run(command, project):
    program, *arguments = shlex.split(command, comments=True)
    outcome = project.python(*([] if program == "python" else ["-m", program]), *arguments)
    assert outcome.returncode == 0, f"$ {command}\n{outcome.stdout}{outcome.stderr}"


def test_the_examples_of_a_page_run(page, project):
    blocks = set_up(page, project)
    assert not [body for language, title, body in blocks if language == "python" and not title]
    commands = lines_of(blocks, "console", r"^\$ (.*)")
    if not commands and any("test_" in title for _, title, _ in blocks):
        commands = ["python -m fxhost"]
    for command in commands:
        run(command, project)
    for options in lines_of(blocks, "sh", r"^python -m fxhost (.*)"):
        run(f"python -m fxhost --help {options}", project)


@pytest.mark.parametrize(
    ("file", "schema", "key", "report"),
    [
        (".github/workflows/test.yml", "github-workflows", "run", "*.xml"),
        ("azure-pipelines.yml", "azure-pipelines", "script", "*.trx"),
    ],
)
def test_a_pipeline_is_valid_and_its_two_jobs_each_leave_a_report(
    project, file, schema, key, report
):
    set_up(REPOSITORY / "docs/ci.md", project)
    run(f"check_jsonschema --builtin-schema vendor.{schema} {file}", project)
    jobs = YAML(typ="safe").load(project.root / file)["jobs"]
    steps = (jobs["test"] if isinstance(jobs, dict) else jobs[0])["steps"]
    (command,) = [step[key] for step in steps if "fxhost" in step.get(key, "")]
    for job in "12":
        variables = {
            "${{ matrix.shard }}": job,
            "$(System.JobPositionInPhase)": job,
            "$(System.TotalJobsInPhase)": "2",
        }
        run(reduce(lambda text, pair: text.replace(*pair), variables.items(), command), project)
    assert len(list(project.root.glob(f"TestResults/{report}"))) == 2


def test_the_links_of_a_page_lead_somewhere(page):
    links = re.findall(
        r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text(encoding="utf-8"))
    )
    assert [link for link in links if not (page.parent / link).exists()] == []
