"""Each limit that docs/architecture.md states: what is over it is refused by name."""

import os
from pathlib import Path

import pytest

from hermesish import HermesishError, Workspace
from hermesish.config import ModelSettings
from hermesish.context.transcript import TranscriptEntry
from hermesish.llm.key_check import verify_key
from hermesish.tools.builtin import shell
from hermesish.tui.render import DARK, render
from tests.support import ROOT, run

DEPTH = 100_000


def sparse_file(path, size):
    """Sparse, so that it takes neither time nor room."""
    path.touch()
    os.truncate(path, size)
    return path


@pytest.mark.parametrize(
    ("name", "text", "command", "cause"),
    [
        ("deep.json", "[" * 100_000, ["import", "chat"], "not valid JSON"),
        ("deep.jsonl", '{"a":' * 100_000, ["import", "chat"], "line 1"),
        ("long.txt", "x" * 10_001, ["memory", "add"], "10,000 characters"),
    ],
    ids=["array", "line", "memory"],
)
def test_input_over_a_limit_is_refused_with_the_cause(tmp_path, name, text, command, cause):
    (tmp_path / name).write_text(text)
    done = run(*command, text if command[0] == "memory" else tmp_path / name)
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_a_chat_file_is_refused_by_its_size_alone(tmp_path):
    done = run("import", "chat", sparse_file(tmp_path / "huge.json", 500_000_001))
    assert (done.returncode > 0, "500 MB" in done.stderr) == (True, True)


def test_a_deep_probe_file_names_its_line(tmp_path):
    (tmp_path / "deep.jsonl").write_text('{"query":' * DEPTH)
    chat = ROOT / "hermesish" / "lab" / "samples" / "en.chat.jsonl"
    done = run("lab", "compress", chat, "--probes", tmp_path / "deep.jsonl")
    assert (done.returncode, "deep.jsonl, line 1" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x" * 10_000_001, "10,000,000 characters"), ("See @big.txt", "5 MB")],
    ids=["message", "attachment"],
)
async def test_a_message_over_a_limit_is_neither_sent_nor_logged(agent, server, text, cause):
    sparse_file(Path("big.txt"), 5_000_001)
    with pytest.raises(HermesishError, match=cause):
        await agent.send(text)
    assert (server.sent(), agent.conversation.messages) == ([], [])


async def test_a_markdown_file_over_the_limit_is_left_out(agent, workspace, warnings):
    (workspace.path / "SOUL.md").write_text("walrus " * 3_000_000)
    assert await agent.send("Hello") == "Noted."
    assert workspace.search("walrus") == []
    assert {"SOUL.md is over the limit of 20 MB" in warning for warning in warnings} == {True}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("#" * 20_000_001, "20 MB"), ("a = " + "[" * DEPTH, "not valid TOML")],
    ids=["size", "nesting"],
)
def test_a_config_over_a_limit(write_config, text, cause):
    write_config(text)
    with Workspace.open() as workspace, pytest.raises(HermesishError, match=cause):
        assert workspace.settings


async def test_endless_output_stops_its_command(agent, monkeypatch):
    monkeypatch.setattr(shell, "_MAX_OUTPUT_BYTES", 100_000)
    assert "stopped after 100,000 bytes" in await agent.run_command("yes")


def test_a_memory_that_is_too_long_is_not_pinned(workspace):
    memory = workspace.remember("walrus " * 80)
    with pytest.raises(HermesishError, match="at most 500"):
        workspace.long_term.pin(memory.id)
    assert [memory.pinned for memory in workspace.memories()] == [False]


def test_skills_that_are_nested_too_deeply(workspace, warnings):
    for folder, description in (("a/b/c/near", "Fine"), ("yaml", "[" * 9000)):
        (path := workspace.path / "skills" / folder).mkdir(parents=True)
        (path / "SKILL.md").write_text(f"---\ndescription: {description}\n---\nSteps")
    assert list(workspace.skills.all()) == ["near"]
    assert ["yaml/SKILL.md is left out" in warning for warning in warnings] == [True]


def test_only_the_deeply_nested_line_of_a_log_is_skipped(workspace, store, warnings):
    path = store("a walrus").path
    path.write_text(path.read_text() + '{"a":' * DEPTH + "1" + "}" * DEPTH + "\n")
    assert (len(workspace.search("walrus")), "line 3" in warnings[0]) == (1, True)


@pytest.mark.parametrize("mark", ["> ", "- ", "[", "*", "1. "])
@pytest.mark.parametrize("depth", [15, 2000])
def test_a_deeply_nested_reply_is_still_shown(mark, depth):
    lines = render(TranscriptEntry("assistant", f"{mark * depth}walrus"), 80, DARK, expanded=False)
    assert "walrus" in "".join(line.text.strip() for line in lines)


@pytest.mark.parametrize("name", ["RULES.md", "REMINDERS.md"])
async def test_a_list_over_its_limit_is_left_out(agent, workspace, warnings, name):
    (workspace.path / name).write_text("- 2099-01-01 09:00: Feed the walrus\n" * 30_000)
    assert await agent.send("Hello") == "Noted."
    assert workspace.search("walrus") == []
    assert {f"{name} is over the limit of 1 MB" in warning for warning in warnings} == {True}


async def test_a_paste_that_is_too_long_for_a_key_is_not_sent(server):
    with pytest.raises(HermesishError, match="at most 10,000 characters"):
        await verify_key(ModelSettings(name="openai/chat", api_base=server.url), "k" * 10_001)
    assert server.requests == []
