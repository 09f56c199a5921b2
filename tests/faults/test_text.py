"""Users' text is never interpreted as markup, stays private, and is counted once."""

import codecs
import stat

import pytest
from typer.testing import CliRunner

from hermesish import Agent
from hermesish.cli.app import build_app
from hermesish.context.transcript import TranscriptEntry
from hermesish.lab.probes import read_probes
from hermesish.tui.render import DARK, render
from tests.support import chatter, files_holding
from tests.support.scripted import Scripted
from tests.support.server import all_text

HOSTILE = "walrus [/] [@click=x] list[int] \x1b]0;title\x07\x1b[2J\x9b31m"
KEY = "sk-ant-api03-" + "Ab1" * 12
STYLES = [
    (encoding, newline)
    for encoding in ("utf-8-sig", "utf-16", "cp932", "euc_jp")
    for newline in ("\n", "\r\n")
]


@pytest.mark.parametrize(
    "command",
    [
        *("search walrus", "sessions list", "sessions show one", "sessions export one"),
        *("memory list", "memory show ID", "memory stats", "memory graph Walrus", "forget walrus"),
        *("recall WORDS", "skills list", "skills show odd", "history", "history show"),
    ],
)
def test_every_command_shows_markup_and_escapes_as_text(workspace, command):
    for session in ("one", "two"):
        workspace.record(session, "user", HOSTILE, name=f"Ann\x1b[2J{session}")
    memory = workspace.remember(HOSTILE, namespace="/a\x1b[2J", entities=["Walrus", HOSTILE])
    workspace.skills.create("odd", HOSTILE, HOSTILE, HOSTILE)
    words = [{"ID": memory.id, "WORDS": HOSTILE}.get(word, word) for word in command.split()]
    shown = CliRunner().invoke(build_app(), words, color=True).output
    assert "[/] [@click=x] list[int]" in shown.replace("\\", "")
    assert not set(shown) & set("\x1b\x07\x9b")


@pytest.mark.parametrize("name", ["../../outside", "/etc/x", "a\0b", "..", "猫" * 300, ""])
def test_a_sessions_name_never_leaves_its_folder(workspace, name):
    workspace.record(name, "user", "a walrus")
    assert [path.parent for path in files_holding(workspace.path.parent.parent, "a walrus")] == [
        workspace.path / "sessions"
    ]


def test_a_wrapped_row_continues_under_its_column():
    lines = render(
        TranscriptEntry("plain", "/pin  Keep it in every context"), 24, DARK, expanded=False
    )
    assert [line.text.rstrip() for line in lines] == ["  /pin  Keep it in every", "        context"]


@pytest.mark.parametrize("kind", ["assistant", "plain"])
def test_japanese_fills_its_lines_and_none_starts_with_a_stop(kind):
    lines = render(
        TranscriptEntry(kind, "Docker でデプロイした。「朝」は雨"), 22, DARK, expanded=False
    )
    assert [line.text.strip() for line in lines] == ["Docker でデプロイし", "た。「朝」は雨"]


@pytest.mark.parametrize(("encoding", "newline"), STYLES)
def test_skill_and_probe_files_are_read_in_common_encodings(workspace, tmp_path, encoding, newline):
    def save(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(codecs.encode(text.replace("\n", newline), encoding))
        return path

    skill = "---\nname: tea\ndescription: お茶をいれるとき\n---\nお湯をわかす。\n"
    save(workspace.path / "skills" / "tea" / "SKILL.md", skill)
    found = workspace.skills.get("tea")
    assert (found.description, found.body) == ("お茶をいれるとき", "お湯をわかす。")
    probes = save(tmp_path / "probes.jsonl", '{"query": "ねこの名前は？", "evidence": [3]}\n\n')
    assert [(probe.query, probe.evidence) for probe in read_probes(probes)] == [
        ("ねこの名前は？", (3,))
    ]


async def test_a_key_is_in_the_log_and_nowhere_else(open_agent, server, workspace):
    agent = open_agent()
    await agent.send(f"We decided that my walrus tracker uses the key {KEY}. {chatter(1, 900)}")
    await agent.send(chatter(2, 900))
    await agent.compress()
    workspace.note_writer.write("add", "memory", f"The tracker's key is {KEY}", "", "")
    workspace.remember(f"The walrus key is {KEY}")
    log = agent.session.log.path
    agent.new_session()
    await agent.send("Which key does my walrus tracker use?")
    await agent.consolidate()
    assert "[secret]" in server.sent()[-1]["messages"][-1]["content"]
    others = [server.sent()[-1], *server.sent("cheap"), *server.sent("extract")]
    assert KEY not in "".join(map(all_text, others))
    assert files_holding(workspace.path, KEY) == [log]


async def test_a_fact_recalled_fifty_times_is_one_memory_with_one_occurrence(workspace):
    model = Scripted(reply=lambda: "user: fact: My cat Miso has asthma")
    async with Agent(
        workspace, {"memory": {"daily_calls": 999}}, _models=model.as_models()
    ) as agent:
        await agent.send("fact: My cat Miso has asthma")
        for _ in range(50):
            agent.new_session()
            await agent.send("What is wrong with Miso? Is it asthma?")
            assert any("cat Miso has" in hit.text for hit in agent.session.recalled)
        await agent.consolidate()
    assert [(memory.text, memory.times) for memory in workspace.memories()] == [
        ("My cat Miso has asthma", 1)
    ]
    assert workspace.recall("My cat Miso has asthma")[0].times == 1


async def test_after_a_days_use_the_home_is_still_private(workspace, home):
    async with Agent(workspace, _models=Scripted().as_models()) as agent:
        await agent.send(f"fact: I keep bees. {chatter(1, 900)} note: bees")
        await agent.send(chatter(2, 900))
        await agent.compress()
        await agent.consolidate()
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    assert [path for path in files_holding(home, "bees") if path.stat().st_mode & 0o077] == []
