"""Records a release's data. It is not collected with the tests; see README.md."""

import asyncio
import json
import shutil

import pytest

from tests.compatibility.harness import RELEASE, output_of
from tests.compatibility.scenario import FACT, fill_workspace, listings, next_requests
from tests.compatibility.surface import AREAS


def write_json(name, value):
    (RELEASE / name).parent.mkdir(exist_ok=True)
    with (RELEASE / name).open("x", encoding="utf-8") as file:
        file.write(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def test_record_the_workspace(server, home):
    fill_workspace(server)
    caches = shutil.ignore_patterns(".cache", ".gitignore", "*.lock")
    shutil.copytree(home / "workspace", RELEASE / "workspace", ignore=caches)
    write_json("listings.json", listings())
    write_json("next-requests.json", asyncio.run(next_requests(server)))
    assert server.overflows == 0


def test_record_a_backup():
    output_of("memory", "add", FACT)
    assert "Saved" in output_of("backup", RELEASE / "backup.zip")


@pytest.mark.parametrize("describe", AREAS)
def test_record_the_surface(describe, server):
    surface = {subject: sorted(facts) for subject, facts in describe(server).items()}
    assert surface
    (RELEASE / "surface").mkdir(exist_ok=True)
    lines = (f" {json.dumps(name)}: {json.dumps(facts)}" for name, facts in surface.items())
    with (RELEASE / "surface" / f"{describe.__name__}.json").open("x") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")
