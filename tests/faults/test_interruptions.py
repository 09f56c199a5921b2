"""What is cut short, stuck or skipped says so, and what has happened already is kept."""

import errno
import os
import resource
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pexpect
import psutil
import pytest

from hermesish import HermesishError
from hermesish.agent import agent as agent_module
from hermesish.llm.types import Delta, Notice
from hermesish.tools.mcp import client, connection
from tests.support import HERMESISH, files_holding, json_lines, run, until
from tests.support.server import Endless, Say, sse

line_modes = pytest.mark.parametrize("mode", [["-p", "Go"], ["--plain"]], ids=["-p", "--plain"])
AUTO = {"HERMESISH_TOOLS__APPROVAL": "auto"}


def logged(workspace):
    [session] = workspace.sessions()
    return [event for event in workspace.logs.read(session.id) if hasattr(event, "role")]


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@line_modes
def test_a_reply_at_the_length_limit_is_printed_and_called_unfinished(server, mode):
    server.script(Say("まず鍋に水を", finish="length"))
    done = run(*mode, stdin="Go\n")
    assert (done.returncode, done.stdout) == (1, "まず鍋に水を\n")
    assert done.stderr.count("length limit") == 1


def test_json_marks_only_the_unfinished_reply(server):
    server.script(Say("First, boil", finish="length"), "the water.")
    cut, whole = json_lines(run("--plain", "--json", stdin="Go\nGo on\n").stdout)
    assert (cut["reply"], cut["ending"], "ending" in whole) == ("First, boil", "length", False)
    assert cut.keys() > whole.keys()


def test_the_start_of_an_endless_reply_is_kept_and_the_chat_goes_on(server):
    server.script(Endless(sse({"content": "and so on " * 5000}), seconds_apart=0.001))
    stopped, after = json_lines(run("--plain", "--json", stdin="Go\nAnd?\n").stdout)
    assert "1,000,000 characters" in stopped["error"] and stopped["reply"].startswith("and so on")
    assert after["reply"] == "Noted."


@pytest.mark.parametrize("start", [b"", b"/remember "], ids=["message", "command"])
@pytest.mark.parametrize("size", [10_000_001, 45_000_000])
def test_a_line_over_the_limit_is_refused_and_the_next_is_read(server, start, size):
    done = run("--plain", "--json", stdin=start + b"x" * size + b"\nHello\n")
    refused, answered = json_lines(done.stdout)
    assert "10,000,000 characters" in refused["error"] and done.returncode == 2
    assert (answered["reply"], len(server.sent())) == ("Noted.", 1)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp932"])
def test_lines_are_read_in_any_encoding_with_or_without_a_last_line_end(server, encoding):
    lines = ["今日は上野の美術館へ行きました。", "明日は雨が降るそうですね。"]
    assert run("--plain", stdin="\r\n".join(lines).encode(encoding)).stdout == "Noted.\n" * 2
    assert all(line in server.last for line in lines)


def in_terminal(mode):
    child = pexpect.spawn(
        HERMESISH[0],
        [*HERMESISH[1:], *mode],
        env=os.environ | AUTO,
        timeout=90,
        # The tests themselves may be running under nohup.
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    if "--plain" in mode:
        child.sendline("Go")
    return child


def close_terminal(child):
    child.ptyproc.fileobj.close()
    wait_for(lambda: not child.isalive())
    return child.exitstatus


async def test_a_reply_that_cannot_be_printed_is_logged_as_stopped(server, agent, workspace):
    def print_to_closed_terminal(event):
        if isinstance(event, Delta):
            raise OSError(errno.EIO, "Input/output error")

    server.script(Say("The tide turns at", pause=threading.Event()))
    agent.on_update = print_to_closed_terminal
    with pytest.raises(OSError):
        await agent.send("Go")
    assert logged(workspace)[-1].ending == "stopped"


@line_modes
def test_the_reply_so_far_is_kept_when_the_terminal_closes(server, workspace, mode):
    server.script(Say("The tide turns at", pause=threading.Event()))
    child = in_terminal(mode)
    child.expect("turns at")
    assert close_terminal(child) == 128 + signal.SIGHUP
    assert (logged(workspace)[-1].text, logged(workspace)[-1].ending) == (
        "The tide turns at",
        "stopped",
    )


@line_modes
def test_a_command_is_stopped_when_the_terminal_closes(server, mode):
    server.script(Say(calls=[("shell", {"command": "echo $$ >p; mv p pid; exec sleep 100"})]))
    child = in_terminal(mode)
    wait_for(Path("pid").exists)
    close_terminal(child)
    assert not psutil.pid_exists(int(Path("pid").read_text()))


def test_under_nohup_the_turn_goes_on(server):
    server.script(Say("All of it.", gate=(gate := threading.Event())))
    command = ["nohup", *HERMESISH, "-p", "Go"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        wait_for(server.sent)
        process.send_signal(signal.SIGHUP)
        gate.set()
        assert process.stdout.read() == b"All of it.\n"


# A limit of zero on the size of files makes every write fail, as a full disk does.
FILL = "import resource as r, sys; r.prlimit(int(sys.argv[1]), r.RLIMIT_FSIZE, (0, -1))"
FILL_DISK = f"{shlex.join([sys.executable, '-c', FILL])} $PPID"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="It needs prlimit.")


@contextmanager
def space_freed_afterwards():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@linux_only
@line_modes
def test_with_a_full_disk_the_result_and_the_reply_reach_their_readers(server, mode):
    server.script(Say(calls=[("shell", {"command": f"{FILL_DISK}; seq 20000"})]), "It ran.")
    done = run(*mode, stdin="Go\n", env=os.environ | AUTO)
    result = server.sent()[-1]["messages"][-1]["content"]
    assert result.startswith("1\n2\n") and result.endswith("20000") and "not saved" in result
    assert (done.returncode, done.stdout) == (1, "It ran.\n")
    assert "not in its log yet" in done.stderr


@linux_only
def test_with_a_full_disk_the_users_own_command_shows_its_output(server):
    done = run("--plain", stdin=f"!{FILL_DISK}; echo plums\n")
    assert (done.stdout, "not in its log yet" in done.stderr) == ("plums\n", True)


async def fill_disk_in_a_turn(agent, server, *steps):
    server.script(Say(calls=[("shell", {"command": f"{FILL_DISK}; echo $((6 * 7))"})]), *steps)
    with space_freed_afterwards(), pytest.raises(HermesishError, match="not in its log yet"):
        await agent.send("Go")


@linux_only
async def test_what_was_held_is_logged_once_there_is_room(open_agent, server, workspace):
    agent = open_agent(tools={"approval": "auto"})
    await fill_disk_in_a_turn(agent, server, "It ran.")
    await agent.send("Again")
    assert [message.text for message in logged(workspace)[2:]] == [
        "42",
        "It ran.",
        "Again",
        "Noted.",
    ]
    assert workspace.logs.read(agent.session_id) == agent.session.log.events


@linux_only
async def test_a_call_that_cannot_be_logged_is_not_run(open_agent, server):
    again = Say(calls=[("shell", {"command": "mkdir ran"})])
    await fill_disk_in_a_turn(open_agent(tools={"approval": "auto"}), server, again)
    assert not Path("ran").exists()


@linux_only
async def test_what_was_held_does_not_undo_an_erase(open_agent, server, workspace):
    workspace.remember("The code is swordfish")
    agent = open_agent(tools={"approval": "auto"})
    await fill_disk_in_a_turn(agent, server, "It is swordfish.")
    workspace.forget("swordfish")
    await agent.close()
    assert files_holding(workspace.path, "swordfish") == []


async def test_a_file_that_was_written_but_not_listed_is_not_called_unwritten(
    open_agent, server, workspace
):
    (workspace.path / "journal").touch()  # In the way of the folder.
    server.script(Say(calls=[("write_file", {"path": "list.txt", "content": "plums"})]))
    await open_agent(tools={"approval": "auto"}).send("Go")
    assert Path("list.txt").read_text() == "plums"
    assert "list.txt was changed, but that cannot be undone" in server.last


async def test_an_mcp_server_that_hangs_is_named_at_each_stage(open_agent, updates, monkeypatch):
    monkeypatch.setattr(client, "_QUIET_SECONDS", 0.05)
    monkeypatch.setattr(agent_module, "MCP_SECONDS", 0.2)
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 3)
    silent = {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}
    agent = open_agent(mcp={"tides": silent})
    assert await agent.send("Hello") == await agent.send("Again") == "Noted."
    await until(lambda: agent.mcp.connections["tides"].problem)
    waiting, late, failed = (update.text for update in updates if isinstance(update, Notice))
    assert waiting == "Waiting up to 0.2 s for the MCP server tides to start."
    assert "tides has not answered yet" in late
    assert "tides is not available (it did not answer within 3 s)" in failed


def test_one_turn_with_nobody_to_ask_announces_a_download(hub):
    hub.files["Qwen3.5-4B-Q4_K_M.gguf"] = hub.files["Qwen3.5-2B-Q4_K_M.gguf"] = Path(__file__)
    assert " GB) to " in run("-p", "Hello").stderr.partition("Downloading builtin/")[2]
