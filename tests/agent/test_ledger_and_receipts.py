"""The models here are scripted: these tests prove the plumbing, not the summaries."""

import json
import re

import pytest

from hermesish.agent import receipts
from hermesish.cli.line_frontend import LineFrontend
from hermesish.commands import desktop, dispatch
from hermesish.context.compression.strategies import STRATEGIES
from hermesish.context.conversation import Conversation
from hermesish.context.receipt import receipt_lines
from hermesish.errors import HermesishError, UsageError
from hermesish.llm import model_table
from hermesish.llm.types import ModelInfo
from hermesish.schema.events import Message, ToolCall
from tests.support import chatter, files_holding
from tests.support.server import Say

DECISION = "Let's use SQLite on host db-07."
COMMAND = 'make check ARGS="-k tides"'
CORRECTION = "The launch is on 9 May, not in April."


def say(agent, text):
    agent.session.record(Message(role="user", text=text))
    agent.session.record(Message(role="assistant", text="Noted."))


def work(agent, name, output, **arguments):
    record, id = agent.session.record, f"c{len(agent.conversation.messages)}"
    call = ToolCall(id, name, json.dumps(arguments))
    record(Message(role="user", text="Go on."))
    record(Message(role="assistant", text="", tool_calls=(call,)))
    record(Message(role="tool", text=output, name=name, tool_call_id=id))
    record(Message(role="assistant", text="Done."))


def start_work(agent):
    say(agent, DECISION)
    work(agent, "edit_file", "Edited.", path="src/tides.py", old="a", new="b")
    work(agent, "shell", f"{chatter(1, 200)} NEEDLE", command=COMMAND)


async def compress(agent, seed=0):
    for number in range(6):
        say(agent, chatter(seed * 10 + number, 300))
    assert await agent.compress()


async def compress_unasked(agent, strategy):
    agent.session.refresh_context(await agent.models.prepare(lambda _: None))
    assert await agent.compressor.compress_now(STRATEGIES[strategy])


def request(agent):
    return "\n".join(message["content"] for message in agent.session.layout().request.messages)


@pytest.fixture
def edit(monkeypatch):
    """Runs /summary with an editor that applies a function to the text."""

    async def edit(agent, change, encoding="utf-8"):
        def editor(path):
            path.write_bytes(change(path.read_text()).encode(encoding))

        monkeypatch.setattr(desktop, "run_editor", editor)
        await dispatch.submit(agent, LineFrontend(agent, as_json=False, one_turn=False), "/summary")

    return edit


async def test_the_ledger_survives_twenty_compressions_without_growing(open_agent):
    agent = open_agent(compression={"strategy": "extractive"})
    start_work(agent)
    sizes = []
    for number in range(20):
        for part in range(5):
            work(agent, "read_file", "x", path=f"docs/chapter-{number}/part-{part}.md")
        await compress(agent, number)
        sizes.append(agent.session.layout().ledger_tokens)
        assert all(text in request(agent) for text in (DECISION, "src/tides.py", COMMAND))
    assert max(sizes[10:]) <= max(sizes[:10]) + 10


async def test_a_models_summary_has_the_ledger_beside_it_and_a_clear_ends_it(agent):
    start_work(agent)
    await compress(agent)
    assert all(text in request(agent) for text in ("SCRIPTED", DECISION, "src/tides.py", COMMAND))
    agent.clear()
    await compress(agent)
    assert agent.conversation.ledger() == []


async def test_an_undone_turn_leaves_the_ledger(agent):
    for number in range(6):
        say(agent, chatter(number, 300))
    work(agent, "shell", "ok", command="make clean")
    await compress_unasked(agent, "extractive")
    assert "`make clean`" in request(agent)
    agent.undo()
    assert agent.conversation.compression and "make clean" not in request(agent)


@pytest.mark.parametrize("incognito", [False, True])
@pytest.mark.parametrize("strategy", ["summary", "mask"])
async def test_old_output_can_be_read_as_its_line_says(open_agent, server, strategy, incognito):
    agent = open_agent(incognito=incognito)
    start_work(agent)
    for number in range(6):
        say(agent, chatter(number, 300))
    await compress_unasked(agent, strategy)
    assert "NEEDLE" not in request(agent) and "call search_sessions with" in request(agent)
    (id,) = re.findall(r"\bid ([0-9a-f]{12})", request(agent))
    server.script(Say(calls=[("search_sessions", {"id": id})]))
    await agent.send("What did it print?")
    assert "NEEDLE" in agent.conversation.last("tool").text


async def test_the_bulky_output_of_the_last_turn_is_left_out(agent):
    say(agent, chatter(9, 1000))
    work(agent, "shell", chatter(2, 1000), command="make logs")
    await agent.compress()
    event = agent.conversation.compression
    assert event.receipt.masked_outputs == 1 and "Entry 2." not in request(agent)


async def test_forget_reaches_the_ledger_the_receipt_and_an_edit(agent, workspace, home, edit):
    start_work(agent)
    await compress(agent)
    await edit(agent, lambda text: f"{text}Ask about db-07.")
    for text in ("db-07", "tides"):
        workspace.forget(text)
        assert files_holding(home, text) == []
    agent.reload_if_erased()
    assert "SCRIPTED" in request(agent) and agent.conversation.ledger() == []


async def test_the_receipt_says_what_was_kept_moved_and_spent(agent, workspace):
    start_work(agent)
    await compress(agent)
    event = agent.conversation.compression
    receipt, fixed = event.receipt, agent.session.layout().fixed_tokens
    assert receipt.kept_messages + receipt.removed_messages == len(agent.conversation.messages)
    assert f"- {DECISION}" in (workspace.path / receipt.note_file).read_text()
    assert receipt.uncached_tokens == pytest.approx(event.tokens_after - fixed, abs=30)
    kept, notes, gone, cost = receipt_lines(event)
    assert "a summary, 1 decision, 1 file, 1 command" in kept
    assert "memory/2026-03-14.md" in notes and f"{receipt.removed_messages} messages" in gone
    assert re.match(r"Cost: [\d,]+ tokens to summarise.* uncached", cost)


async def test_the_lost_cache_is_priced_as_a_write_instead_of_a_read(agent):
    await compress(agent)
    event, name = agent.conversation.compression, "anthropic/claude-sonnet-5-5"
    agent.undo()
    receipt = receipts.measured(agent.session, event, ModelInfo(name, 8192)).receipt
    row = model_table.table_row(name)
    extra = row["cache_creation_input_token_cost"] - row["cache_read_input_token_cost"]
    assert receipt.cache_cost == pytest.approx(receipt.uncached_tokens * extra, abs=1e-6)


@pytest.mark.parametrize("strategy", ["summary", "extractive"])
async def test_an_edit_is_logged_used_and_carried_until_it_is_deleted(open_agent, edit, strategy):
    agent = open_agent(compression={"strategy": strategy})
    await compress(agent)
    await edit(agent, lambda text: f"{text}{CORRECTION}\n".replace("\n", "\r\n"), "utf-16")
    logged = Conversation(agent.workspace.logs.read(agent.session_id))
    assert logged.compression.user_lines == (CORRECTION,) and logged.compression_count == 1
    for seed in range(1, 4):
        await compress(agent, seed)
        assert request(agent).count(CORRECTION) == 1
    await edit(agent, lambda text: text.replace(CORRECTION, ""))
    await compress(agent, 5)
    assert CORRECTION not in request(agent)


async def test_what_an_edit_corrects_does_not_come_back_by_the_ledger(open_agent, edit):
    agent = open_agent(compression={"strategy": "extractive"})
    say(agent, DECISION)
    await compress(agent)
    await edit(agent, lambda text: text.replace("db-07", "db-08"))
    assert "db-07" not in request(agent)
    await compress(agent, 1)
    assert "db-08" in request(agent) and "db-07" not in request(agent)


async def test_an_edit_can_be_undone_and_a_key_in_it_is_masked(agent, edit):
    await compress(agent)
    before = request(agent)
    await edit(agent, lambda text: "The key is sk-proj-0123456789abcdefghijKLMNOP")
    assert agent.conversation.compression.summary == "The key is [secret]"
    agent.undo()
    assert request(agent) == before and not agent.conversation.compression_postponed


async def test_an_edit_that_cannot_be_used_changes_nothing(agent, workspace, edit):
    with pytest.raises(UsageError, match="no summary yet"):
        await edit(agent, str)
    await compress(agent)
    event = agent.conversation.compression
    await edit(agent, str)
    await edit(agent, lambda text: "")
    with pytest.raises(UsageError, match="there is room for"):
        await edit(agent, lambda text: chatter(0, 5000))
    with pytest.raises(HermesishError, match="erased while"):
        await edit(agent, lambda text: f"{text} {workspace.forget('Entry 1.')}")
    assert agent.conversation.compression == event
