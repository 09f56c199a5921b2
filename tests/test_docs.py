import re
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, reference

PAGES = [*sorted(ROOT.glob("docs/*.md")), ROOT / "README.md", ROOT / "CONTRIBUTING.md"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def test_the_reference_has_not_drifted():
    assert reference.PAGE.read_text() == reference.page(), "Run: make reference"


def test_the_python_examples_run(server):
    memory, chat = (
        subprocess.check_output([sys.executable, "-c", code], text=True)
        for code in blocks("python.md", "python")
    )
    assert re.fullmatch("2 The boiler is banging.*\nPrefers short answers\n", memory)
    assert chat == "2 sessions read\nNoted.\n"


@pytest.mark.parametrize("recipe", re.findall(r"^\w.*", blocks("log-format.md", "sh")[0], re.M))
def test_the_recipes_find_something(recipe):
    if not shutil.which(program := recipe.split()[0]):
        pytest.skip(f"{program} is not installed")
    folder = ROOT / "tests" / "fixtures" / "workspace-v1"
    assert subprocess.check_output(recipe, shell=True, cwd=folder).strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (target := page.parent / file).exists(), file
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower()
