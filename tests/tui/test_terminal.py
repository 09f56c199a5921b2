"""The real program in a real pty, because Pilot bypasses the terminal's parser."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pexpect
import pyte
import pytest

from tests.support import HERMESISH, run
from tests.support.server import Say, refuse


class Terminal:
    def __init__(self, *arguments):
        self.raw = b""
        self._screen = pyte.Screen(80, 24)
        self._stream = pyte.ByteStream(self._screen)
        environment = os.environ | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
        self.child = pexpect.spawn(
            HERMESISH[0], [*HERMESISH[1:], *arguments], env=environment, dimensions=(24, 80)
        )

    def type(self, text):
        self.child.send(text.encode())

    def see(self, text):
        deadline = time.monotonic() + 90
        while text not in (shown := "\n".join(self._screen.display)):
            assert time.monotonic() < deadline, shown
            with suppress(pexpect.TIMEOUT):
                data = self.child.read_nonblocking(65536, 0.1)
                self.raw += data
                self._stream.feed(data)

    def exit_code(self):
        self.child.expect(pexpect.EOF)
        self.child.close()
        return self.child.exitstatus


@pytest.fixture
def terminal():
    opened = []
    yield lambda *arguments: opened.append(Terminal(*arguments)) or opened[-1]
    for terminal in opened:
        terminal.child.close(force=True)


def test_japanese_paste_and_the_editor_in_a_real_terminal(server, terminal, monkeypatch):
    Path("ed.py").write_text("import sys; open(sys.argv[1], 'a').write('- I keep bees')")
    monkeypatch.setenv("EDITOR", f"{sys.executable} ed.py")
    server.script("Reply one.", "Reply two.", "Reply three.")
    committed = "きょうは京都へ行って紅葉を見てきましたよ"
    pasted = [f"line {n}" for n in range(200)]
    screen = terminal()
    screen.see("% of 8")
    screen.type(f"{committed}\nsecond line\r")
    screen.see("Reply one.")
    assert server.last.endswith(f"{committed}\nsecond line")
    assert b"\x1b[>" not in screen.raw, "the kitty keyboard protocol is on"
    screen.type("\x1b[200~" + "\r".join(pasted) + "\x1b[201~")
    screen.see("line 199")
    screen.type("\r")
    screen.see("Reply two.")
    assert server.last.endswith("\n".join(pasted))
    screen.type("/edit user\r")
    screen.see("USER.md changed")
    screen.type("and now?\r")
    screen.see("Reply three.")
    assert "I keep bees" in server.last
    screen.type("/quit\r")
    assert screen.exit_code() == 0
    assert committed in run("search", "紅葉").stdout


def test_one_turn_asks_before_a_download(hub, terminal):
    hub.files["Qwen3.5-4B-Q4_K_M.gguf"] = hub.files["Qwen3.5-2B-Q4_K_M.gguf"] = Path(__file__)
    screen = terminal("-p", "hello")
    screen.see("Download builtin/")
    screen.type("n\r")
    assert screen.exit_code() == 1
    assert [method for method, _ in hub.asked] == ["HEAD"]


def test_line_mode_takes_a_key_without_echo(server, terminal):
    server.script(refuse(401, "Unauthorized"), "OK", "Welcome.")
    screen = terminal("--plain")
    screen.type("/key set\r")
    screen.see("Paste your key")
    screen.type("hidden-wrong-key\r")
    screen.see("still active.")
    assert screen.child.waitnoecho()
    screen.type("hidden-right-key\r")
    screen.see("The key works")
    screen.type("Hello\r")
    screen.see("Welcome.")
    assert server.headers[-1]["Authorization"] == "Bearer hidden-right-key"
    assert (b"hidden-" in screen.raw, b"Hello" in screen.raw) == (False, True)
    screen.type("/key set\r")
    assert screen.child.waitnoecho()
    screen.child.sendintr()
    screen.type("/key\r")
    screen.see("/key remove")
    assert screen.child.getecho()


def test_line_mode_steers_with_a_line_typed_before_a_question(server, terminal):
    thinking = threading.Event()
    server.script(Say("Let me look.", [("shell", {"command": "ls"})], pause=thinking), "Kept it.")
    screen = terminal("--plain")
    screen.type("Tidy the shed\r")
    screen.see("Let me look.")
    screen.type("Keep the ladder\r")
    screen.see("Keep the ladder")
    thinking.set()
    screen.see("Allow shell?")
    screen.type("y\r")
    screen.see("Kept it.")
    assert len(server.sent()) == 2 and server.last.endswith("otherwise.]\nKeep the ladder")
