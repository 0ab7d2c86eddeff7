"""The docs' links lead somewhere, and their examples work."""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest
import typer

from hpes.cli.main import app
from hpes.config.files import make_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return [code for found, code in FENCED.findall(page.read_text()) if found == language]


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for link in re.findall(r"]\(((?!https?:)[^)]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if page.name not in PAGES[0].read_text()] == []


@each_page
def test_configs_are_valid(page):
    for text in blocks(page, "toml"):
        make_config({"task": "binding"} | tomllib.loads(text), study="example")


@each_page
def test_commands_and_their_options_exist(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    lines += re.findall(r"`((?:hpes|make) [^`\n]+)`", prose(page))
    commands = typer.main.get_command(app).commands
    for line in (line for line in lines if re.match(r"(hpes|make) [a-z]", line)):
        program, name, *words = shlex.split(line, comments=True)
        if program == "make":
            subprocess.run(["make", "-n", name], cwd=ROOT, check=True, capture_output=True)
        else:
            known = {o for each in commands[name].params for o in each.opts + each.secondary_opts}
            assert {word for word in words if word.startswith("--")} <= known, line


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") and p != TUTORIAL], ids=lambda page: page.stem
)
def test_python_examples_run_in_order(lab, page):
    lab.write({"page.py": "\n".join(blocks(page, "python"))})
    lab.python("page.py")


def test_the_tutorial_runs_in_a_notebook_and_its_export_repeats_the_score(lab):
    assert "This repeats the recorded score." in lab.python(ROOT / "make/tutorial.py").out


def test_the_api_reference_is_that_of_the_docstrings(lab):
    assert lab.python(ROOT / "make/api_reference.py").out == (ROOT / "docs/api.md").read_text()
