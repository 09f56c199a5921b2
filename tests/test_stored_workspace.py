"""A stored workspace with pages, rules, reminders and a picture opens as it was left."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from hermesish import Agent, Workspace
from hermesish.reminders.delivery import deliver

FIXTURE = Path(__file__).parent / "fixtures" / "workspace-v1-extended"
NOW = datetime(2026, 12, 6, tzinfo=UTC)


@pytest.fixture
def stored(tmp_path, server):
    shutil.copytree(FIXTURE, path := tmp_path / "stored")
    warnings = []
    settings = {"model": {"vision": True}}
    with Workspace.open(
        path, settings=settings, clock=lambda: NOW, on_warning=warnings.append
    ) as workspace:
        yield workspace
    assert [warning for warning in warnings if "began on another machine" not in warning] == []


def test_opening_and_searching_changes_no_file(stored):
    assert stored.search("健太")[0].text == "息子の健太は卵アレルギー"
    for file in filter(Path.is_file, FIXTURE.rglob("*")):
        assert (stored.path / file.relative_to(FIXTURE)).read_bytes() == file.read_bytes(), file


def test_a_page_keeps_its_earlier_edit_and_takes_another(stored):
    page = stored.path / "topics" / "facts.md"
    page.write_text(page.read_text().replace("tomatoes", "beans"))
    assert stored.search("beans", kind="memory")
    assert {memory.text for memory in stored.memories()} == {
        "Grows beans on the balcony",
        "Waters the plants at dawn",
        "息子の健太は卵アレルギー",
    }
    assert "My own prose stays here." in page.read_text()


def test_only_the_reminder_that_was_not_delivered_comes(stored):
    sent = []
    deliver(stored.reminders.agenda, stored.logs, NOW, {"desktop": sent.append})
    assert [notification.text for notification in sent] == ["種をまく"]


async def test_the_session_resumes_with_its_picture_and_the_rules(stored, server):
    async with Agent(stored) as agent:
        agent.resume(stored.sessions()[0].id)
        await agent.send("Still there?")
    request = str(server.requests[-1])
    for part in ("What grows in this bed?", "data:image/png;base64,", "いつも日本語で答える"):
        assert part in request
