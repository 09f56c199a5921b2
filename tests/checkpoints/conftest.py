import os
import stat
import subprocess
from pathlib import Path

import pytest

from hermesish.commands import dispatch
from tests.support.server import Say


class Chat:
    """Has the scripted model run tools, and is the front end of the slash commands."""

    def __init__(self, open_agent, server):
        self.questions = []
        self.answer = False
        self._open_agent = open_agent
        self._server = server
        self.open()

    def open(self, incognito=False, **tools):
        self.agent = self._open_agent(incognito, tools={"approval": "auto"} | tools)
        return self

    async def turn(self, *calls, text="Go on"):
        """A string is a shell command."""
        calls = [("shell", {"command": call}) if isinstance(call, str) else call for call in calls]
        self._server.script(*(Say(calls=[call]) for call in calls), "Done.")
        await self.agent.send(text)

    async def enter(self, line):
        self._shown = []
        await dispatch.submit(self.agent, self, line)
        return "\n".join(self._shown)

    def show(self, text):
        self._shown.append(text)

    async def show_diff(self, diff):
        self.show(diff.as_text())

    def offer_draft(self, text):
        pass

    async def ask(self, question):
        self.questions.append(question)
        return self.answer() if callable(self.answer) else self.answer


@pytest.fixture
def chat(open_agent, server):
    return Chat(open_agent, server)


@pytest.fixture
def sh():
    def sh(script):
        author = {
            f"GIT_{role}_{key}": "a"
            for role in ("AUTHOR", "COMMITTER")
            for key in ("NAME", "EMAIL")
        }
        subprocess.run(["bash", "-ec", script], check=True, env=os.environ | author)

    return sh


@pytest.fixture
def tree():
    """Every name under a folder, with its mode and its bytes or target."""

    def tree(folder="."):
        found = {}
        for path in Path(folder).rglob("*"):
            mode = path.lstat().st_mode
            content = path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path)] = (mode, path.readlink() if stat.S_ISLNK(mode) else content)
        return found

    return tree
