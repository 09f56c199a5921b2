import json
import os
import shlex
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from tests.support import HERMESISH, run

FACT = "My bicycle lock combination is 4417"
QUESTION = "What was my bicycle lock combination?"


def hook(event, session="one", **fields):
    done = run("hook", stdin=json.dumps({"hook_event_name": event, "session_id": session} | fields))
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout and json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


async def test_a_fact_stored_through_mcp_is_recalled_in_an_open_chat_and_by_the_hook(agent, server):
    await agent.send("Hello")
    command = StdioServerParameters(
        command=HERMESISH[0], args=[*HERMESISH[1:], "mcp"], env=dict(os.environ)
    )
    async with Client(command) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            return result.is_error, result.content[0].text

        tags = {"emotions": {"fear": 0.7}, "scenes": ["daily"], "entities": ["Bicycle"]}
        assert (
            json.loads((await call("remember", text=FACT, **tags))[1])["tags"]["emotions"]["fear"]
            == 0.7
        )
        for tool, arguments in (
            ("search", {"query": "lock"}),
            ("recall", {"text": QUESTION}),
            ("graph", {"name": "bicycle"}),
        ):
            assert FACT in (await call(tool, **arguments))[1]
        failed, message = await call("remember", text="x", scenes=["office"])
        assert (failed, "one of the scenes" in message) == (True, True)
        await call("pin", text="Feed the walrus")
        await call("note", text="Likes oolong", target="user")
        assert "walrus" in (await call("list_pins"))[1]
        assert all(word in hook("SessionStart") for word in ("walrus", "oolong"))
        assert "walrus" not in (await call("unpin", id="Feed the walrus"))[1]
        assert json.loads((await call("stats"))[1])["messages"] == 2
        assert (
            "oolong" in (await client.read_resource("hermesish://files/USER.md")).contents[0].text
        )
    await agent.send(QUESTION)
    assert FACT in server.last
    assert FACT in hook("UserPromptSubmit", prompt=QUESTION)


def test_the_hook_logs_turns_and_recalls_only_from_other_sessions_once(workspace):
    assert hook("UserPromptSubmit", prompt=FACT) == ""
    for _ in range(2):
        assert hook("Stop", last_assistant_message="Noted.") == ""
    assert workspace.sessions()[0].messages == 2
    assert hook("UserPromptSubmit", prompt=QUESTION) == ""
    assert FACT in hook("UserPromptSubmit", "two", prompt=QUESTION)
    assert FACT not in hook("UserPromptSubmit", "two", prompt=QUESTION)


def test_claude_code_is_told_the_rules_for_its_folder(workspace, tmp_path):
    workspace.rules.add("Answer in British English")
    workspace.rules.add("Use pnpm", tmp_path / "project")
    workspace.rules.add("Use cargo", tmp_path / "other")
    told = hook("SessionStart", cwd=str(tmp_path / "project"))
    assert ("British" in told, "pnpm" in told, "cargo" in told) == (True, True, False)


def test_the_profile_fits_claude_codes_limit(workspace):
    for name in ("USER.md", "MEMORY.md", "RULES.md"):
        (workspace.path / name).write_text("猫 " * 20_000)
    assert 9000 < len(hook("SessionStart")) <= 10_000


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        (["hook", "--nonsense"], "{}"),
        (["hook"], "not json"),
        (["hook"], "[1]"),
        (["-w", "", "hook"], "{}"),
    ],
)
def test_the_hook_always_exits_with_zero(arguments, stdin):
    done = run(*arguments, stdin=stdin)
    assert (done.returncode, done.stdout, bool(done.stderr)) == (0, "", True)


def test_the_printed_config_runs(workspace):
    workspace.long_term.pin_text("Feed the walrus")
    hooks = json.loads(run("hook", "--print-config").stdout)["hooks"]
    assert list(hooks) == ["SessionStart", "UserPromptSubmit", "Stop"]
    command = shlex.split(hooks["Stop"][0]["hooks"][0]["command"])
    assert b"walrus" in subprocess.check_output(
        command, input=b'{"hook_event_name": "SessionStart"}'
    )
