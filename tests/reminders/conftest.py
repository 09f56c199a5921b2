import json
import os
import time

import pytest

from hermesish import cli
from tests.support.server import Loopback


class Programs:
    """Stand-ins for the system's programs, which note their arguments."""

    def __init__(self, folder):
        self.folder = folder

    def add(self, name, script=""):
        notes = f"printf '%s\\036' \"$@\" >> '{self.folder}/{name}.calls'\n"
        notes += f"printf '\\035' >> '{self.folder}/{name}.calls'\n"
        (self.folder / name).write_text(f"#!/bin/sh\nPATH={os.defpath}\n{notes}{script}\n")
        (self.folder / name).chmod(0o755)

    def add_desktop(self, script=""):
        for name in ("notify-send", "osascript"):
            self.add(name, script)

    def calls(self, *names):
        text = "".join(f.read_text() for name in names for f in self.folder.glob(f"{name}.calls"))
        return [call.split("\x1e")[:-1] for call in text.split("\x1d")[:-1]]

    @property
    def desktop(self):
        return self.calls("notify-send", "osascript")


@pytest.fixture(autouse=True)
def programs(home, tmp_path, monkeypatch):
    """They are all that is on PATH, so no test can reach a real timer or desktop."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return Programs(folder)


class Ntfy(Loopback):
    def __init__(self):
        super().__init__()
        self.status = 200
        self.messages = []

    def parse(self, data):
        return data.decode()

    def answer(self, http, text):
        if self.status == 200:
            self.messages.append(f"{http.headers['Title']}: {text}")
        http.send_json({}, self.status)


@pytest.fixture
def ntfy(monkeypatch):
    with Ntfy() as server:
        monkeypatch.setenv("HERMESISH_REMINDERS__NTFY", f"{server.root}/secret-topic")
        yield server


@pytest.fixture
def move_to(monkeypatch):
    def move_to(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    return move_to


@pytest.fixture
def write(workspace):
    def write(text):
        workspace.reminders.path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return workspace.reminders.agenda.entries(workspace.clock())

    return write


@pytest.fixture
def reminders(capsys):
    """Runs `hermesish reminders` in this process. Returns its status, output and errors."""

    def reminders(*arguments):
        status = cli._run(["reminders", *arguments])
        out, errors = capsys.readouterr()
        if "--json" in arguments:
            out = [json.loads(line) for line in out.splitlines()]
        return status, out, errors

    return reminders
