import ast
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, reference

PAGES = [*sorted(ROOT.glob("docs/*.md")), ROOT / "README.md", ROOT / "CONTRIBUTING.md"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def test_the_reference_is_up_to_date():
    assert reference.PAGE.read_text() == reference.page(), "Run: make reference"


def test_the_python_examples_run(server):
    memory, chat = (
        subprocess.check_output([sys.executable, "-c", code], text=True)
        for code in blocks("python.md", "python")
    )
    assert re.fullmatch("2 The boiler is banging.*\nPrefers short answers\n", memory)
    assert chat == "2 sessions read\nNoted.\n"


def mask_variable_parts(output):
    """Ids, scores and today's date differ on every run. The sample chat's dates do not."""
    output = re.sub(r"\b[0-9a-f]{8,12}\b", "ID", output)
    output = re.sub(r"score \d.*", "score", output)
    return re.sub(r"(?!2026-0[123])\d{4}-\d\d-\d\d( \d\d:\d\d)?", "TODAY", output).strip()


def test_the_walk_through_prints_what_it_shows():
    Path("chat.jsonl").write_text(blocks("getting-started.md", "json")[0])
    steps = re.split(r"^\$ ", "".join(blocks("getting-started.md", "console")), flags=re.M)[1:]
    assert steps
    for step in steps:
        command, _, shown = step.partition("\n")
        printed = subprocess.check_output(
            [sys.executable, "-u", "-m", *shlex.split(command)], stderr=subprocess.STDOUT, text=True
        )
        assert mask_variable_parts(printed) == mask_variable_parts(shown), command


def test_troubleshooting_quotes_real_messages():
    strings = "\n".join(
        node.value
        for file in (ROOT / "hermesish").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    quoted = re.findall(r"^\| `(.*?)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    parts = [part.strip() for message in quoted for part in message.split("…")]
    assert parts
    assert [part for part in parts if part not in strings] == []


@pytest.mark.parametrize("recipe", re.findall(r"^\w.*", blocks("log-format.md", "sh")[0], re.M))
def test_the_recipes_find_something(recipe):
    if not shutil.which(program := recipe.split()[0]):
        pytest.skip(f"{program} is not installed")
    folder = ROOT / "tests" / "fixtures" / "workspace-v1"
    assert subprocess.check_output(recipe, shell=True, cwd=folder).strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_a_target(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]
