"""Installs plugins as distributions in a folder on sys.path."""

import re
import textwrap
import tomllib

from hermesish.commands.dispatch import COMMANDS
from hermesish.context.compression.strategies import STRATEGIES
from hermesish.importers import IMPORTERS
from hermesish.tools.registry import TOOLS
from tests.support import ROOT

TABLES = (TOOLS, COMMANDS, IMPORTERS, STRATEGIES)


def tutorial_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.S)


class Installer:
    def __init__(self, folder):
        self.folder = folder

    def tutorial(self):
        project = tomllib.loads(tutorial_blocks("toml")[0])["project"]
        ((name, target),) = project["entry-points"]["hermesish"].items()
        self.module("\n".join(tutorial_blocks("python")), name, target)

    def register(self, body, name="sample"):
        body = textwrap.indent(textwrap.dedent(body), "    ")
        self.module(f"def register(hermesish):\n{body}", name)

    def module(self, source, name="sample", target=None):
        target = target or f"hermesish_{name}:register"
        (self.folder / f"{target.partition(':')[0]}.py").write_text(source)
        (info := self.folder / f"hermesish_{name}-0.1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: hermesish-{name}\nVersion: 0.1\n")
        (info / "entry_points.txt").write_text(f"[hermesish]\n{name} = {target}\n")
