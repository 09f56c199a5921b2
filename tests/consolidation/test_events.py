"""The extractor here is scripted: these prove how tellings are filed, not a model's skill."""

import json
from datetime import UTC, date, datetime

import pytest

from hermesish.errors import UsageError
from tests.support import files_holding, json_lines, run
from tests.support.server import all_text

COUNT = "3 times: 2026-02-02, 2026-02-19, 2026-03-01"


def telling(quote, day, status="happened", text="migraine"):
    return {"quote": quote, "text": text, "status": status, "date": day}


@pytest.fixture
def tell(agent, server, workspace):
    async def tell(said_on, message, *events):
        time = datetime.fromisoformat(f"{said_on}T12:00")
        workspace.record(said_on, "user", message, time=time)
        server.script(json.dumps({"memories": [], "events": events}), model="extract")
        return await agent.consolidate()

    return tell


@pytest.fixture
async def migraine(tell, workspace):
    for said_on, said, day, name in [
        ("2026-02-02", "My head is splitting and I see zigzags", "2026-02-02", "migraine"),
        (
            "2026-02-20",
            "Spent yesterday in a darkened bedroom",
            "2026-02-19",
            "Migraines yesterday",
        ),
        ("2026-03-01", "また片頭痛で会議を休んだ", "", "migraine"),
    ]:
        await tell(said_on, said, telling(said, day, text=name))
    (memory,) = workspace.memories()
    return memory


async def test_tellings_in_any_words_are_one_memory_with_dates(migraine, server):
    assert (migraine.text, migraine.namespace, migraine.times) == ("migraine", "/events", 3)
    assert migraine.occasions == (date(2026, 2, 2), date(2026, 2, 19), date(2026, 3, 1))
    assert '"migraine": 2 times: 2026-02-02, 2026-02-19' in all_text(server.sent("extract")[-1])
    assert "yesterday = 2026-02-19" in all_text(server.sent("extract")[1])


@pytest.mark.parametrize(
    ("status", "day"),
    [("retold", "2026-03-01"), ("planned", ""), ("denied", ""), ("happened", "2026-03-09")],
)
async def test_only_a_new_past_occasion_counts(migraine, tell, workspace, status, day):
    said = "Thinking about those headaches"
    result = await tell("2026-03-05", said, telling(said, day, status))
    assert [memory.times for memory in workspace.memories()] == [3]
    assert [topic.times for topic in workspace.recurring()] == [3]
    assert bool(result.dropped) == (status == "happened")


async def test_one_message_may_tell_of_two_days_but_not_of_one_twice(tell, workspace):
    said = "The boiler cut out on Monday and on Tuesday"
    days = ("2026-03-02", "2026-03-03", "2026-03-03")
    await tell("2026-03-04", said, *(telling(said, day, text="boiler cut out") for day in days))
    assert [memory.times for memory in workspace.memories()] == [2]


async def test_the_count_and_dates_are_recalled_and_shown(migraine, agent, server, workspace):
    await agent.send("My head is splitting and I see zigzags")
    assert server.last.count(f"has happened {COUNT}") == 1
    (earlier,) = workspace.recall("splitting head, zigzags", now=datetime(2026, 2, 25, tzinfo=UTC))
    assert (earlier.event, earlier.times) == ("migraine", 2)
    for command in (["list"], ["show", migraine.id], ["events"]):
        assert COUNT in run("memory", *command).stdout
    assert COUNT in run("search", "darkened").stdout


async def test_the_user_corrects_the_count_and_a_new_name_keeps_it(migraine, workspace, tell):
    run("memory", "remove-occasion", "migr", "2026-02-19")
    run("memory", "correct", migraine.id, "bad headache")
    (shown,) = json_lines(run("memory", "add-occasion", "headache", "2026-01-05", "--json").stdout)
    assert shown["occasions"] == ["2026-01-05", "2026-02-02", "2026-03-01"]
    await tell("2026-03-08", "Zigzags once more", telling("Zigzags once more", "2026-03-08"))
    assert [(memory.text, memory.times) for memory in workspace.memories()] == [("bad headache", 4)]


@pytest.mark.parametrize(
    ("name", "day", "error"),
    [
        ("migrane", "today", "Did you mean"),
        ("migraine", "2026-02-30", "is not a day"),
        ("migraine", "2031-01-01", "in the future"),
        ("migraine", "yesterday", f"no occasion on 2026-03-13. It has {COUNT}"),
    ],
)
async def test_a_wrong_correction_names_its_cause(migraine, workspace, name, day, error):
    with pytest.raises(UsageError, match=error):
        workspace.remove_occasion(name, day)


async def test_forgetting_a_telling_removes_its_date(migraine, workspace):
    workspace.forget("darkened bedroom")
    assert [memory.times for memory in workspace.memories()] == [2]
    assert files_holding(workspace.path / "journal", "2026-02-19") == []


async def test_undoing_a_turn_takes_back_its_occasion(migraine, agent, server, workspace):
    await agent.send("Zigzags once more")
    server.script(json.dumps([telling("Zigzags once more", "")]), model="extract")
    await agent.consolidate()
    assert workspace.memories()[0].times == 4
    agent.undo()
    assert workspace.memories()[0].times == 3


async def test_the_count_is_corrected_in_the_chat(migraine):
    lines = "/events add migraine 2026-01-05\n/events remove migraine 2026-03-01\n/events\n"
    shown = run("--plain", stdin=lines).stdout
    assert "migraine, 3 times: 2026-01-05, 2026-02-02, 2026-02-19" in shown


async def test_a_general_question_is_no_event(tell, workspace):
    said = "How long does basmati keep in the fridge?"
    result = await tell("2026-03-04", said, telling(said, "", text="basmati storage"))
    assert (workspace.memories(), len(result.dropped)) == ([], 1)
