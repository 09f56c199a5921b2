import asyncio
from datetime import timedelta

import pytest

from hermesish import chat_reminders
from hermesish.cli.line_frontend import LineFrontend
from hermesish.cli.line_reminders import LineReminders
from tests.support import run, until


@pytest.fixture
def open_chat(ntfy, server, open_agent, monkeypatch):
    monkeypatch.setattr(chat_reminders, "POLL_SECONDS", 0.01)
    return lambda: LineReminders(
        LineFrontend(open_agent(), as_json=False, one_turn=False), offers_keys=False
    )


def test_plain_delivers_sets_and_cues(server, workspace):
    workspace.reminders.path.write_text("- 2020-01-01 09:00: Stretch\n- sometime: Relax\n")
    lines = ["d", "/remind when Kenta comes up: Ladder", "Kenta rang", "Kenta again", "d"]
    done = run("--plain", stdin="\n".join(lines))
    assert done.stderr.count("days late): Stretch") == done.stderr.count("Reminder: Ladder") == 1
    assert "Done: Stretch" in done.stderr and "REMINDERS.md, line 2" in done.stderr
    assert len(server.sent()) == 3  # The second d was a message.


async def test_an_open_chat_delivers_once_and_calls_no_model(
    open_chat, write, clock, capsys, server, ntfy
):
    write("- 2026-03-14 12:05: Stretch\n")
    async with open_chat() as first, open_chat() as second:
        clock.now += timedelta(minutes=5)
        await until(lambda: first.shown or second.shown)
        await asyncio.sleep(0.1)
    assert capsys.readouterr().err.count("Stretch") == 1
    assert server.requests == ntfy.messages == []


async def test_a_chat_left_open_also_sends_to_the_phone(open_chat, write, clock, ntfy):
    write("- 2026-03-14 15:00: Stretch\n")
    async with open_chat() as chat:
        clock.now += timedelta(hours=3)
        await until(lambda: ntfy.messages)
        assert len(chat.shown) == len(ntfy.messages) == 1


async def test_an_open_chat_runs_a_job(open_chat, write, server):
    write("- 2026-03-14 11:00, run: Sum up my week\n")
    server.script("A quiet week.")
    async with open_chat() as chat:
        await until(lambda: chat.shown)
        assert chat.shown[0].text == "Sum up my week\nA quiet week."
