"""Programs written from the released docs/python.md."""

import json
from datetime import UTC, date, datetime
from types import MappingProxyType

import pytest

import hermesish
from hermesish import Agent, HermesishError, Hit, Memory, Tags, Workspace
from tests.support import SUMMARY, chatter
from tests.support.server import Say, refuse

MONDAY, FRIDAY, SUNDAY = (datetime(2026, 3, day, 9, tzinfo=UTC) for day in (2, 6, 8))


@pytest.fixture
def workspace():
    with Workspace.open(clock=lambda: SUNDAY) as workspace:
        workspace.record("monday", "user", "The boiler is banging", time=MONDAY, name="Mika")
        workspace.record("monday", "assistant", "Have the boiler serviced.", time=MONDAY)
        workspace.record(
            session="friday", role="user", text="The boiler is banging again", time=FRIDAY
        )
        yield workspace


def texts(records):
    return [record.text for record in records]


def test_the_package_gives_its_version():
    assert hermesish.__version__[0].isdigit()


def test_open_takes_nothing_a_name_or_a_path(home, tmp_path):
    folders = {
        None: home / "workspace",
        "work": home / "workspace-work",
        "./here": tmp_path / "project" / "here",
        tmp_path / "there": tmp_path / "there",
    }
    for name, folder in folders.items():
        with Workspace.open(name) as workspace:
            workspace.record("one", "user", "Hello")
        assert (folder / "sessions" / "one.jsonl").is_file()


def test_open_uses_the_given_settings_clock_and_warning_handler(home):
    warnings, settings = [], {"recall": {"hits": 1, "gate": False}}
    with Workspace.open(
        name="work", settings=settings, clock=lambda: MONDAY, on_warning=warnings.append
    ) as workspace:
        workspace.record("one", "user", "The boiler is banging")
        workspace.record("two", "user", "A plumber quoted for a new boiler and radiators")
        with (home / "workspace-work" / "sessions" / "one.jsonl").open("a") as log:
            log.write("not JSON\n")
        assert [hit.time for hit in workspace.recall("boiler")] == [MONDAY]
    assert "one.jsonl" in warnings[0]


def test_search_applies_each_filter(workspace):
    workspace.remember("Wants a quiet boiler", namespace="/preferences/home")

    def found(**filters):
        return set(texts(workspace.search("boiler", **filters)))

    assert len(found(meaning=False)) == 4
    assert len(workspace.search("boiler", 2)) == len(workspace.search(query="boiler", k=2)) == 2
    assert found(until=date(2026, 3, 2)) == found(session="monday")
    assert found(since=FRIDAY, until=FRIDAY) == {"The boiler is banging again"}
    assert found(role="assistant") == {"Have the boiler serviced."}
    assert found(kind="memory") == found(namespace="/preferences") == {"Wants a quiet boiler"}


def test_a_hit_describes_the_message_that_matched(workspace):
    (hit,) = workspace.search("serviced", role="assistant")
    assert isinstance(hit, Hit) and isinstance(hit.id, str) and "serviced" in hit.snippet
    assert (hit.kind, hit.session, hit.source) == ("message", "monday", "sessions/monday.jsonl")
    assert hit.time == hit.first_seen == hit.last_seen == MONDAY
    assert (hit.times, hit.emotion, hit.superseded_by) == (1, None, None)
    assert hit.score == pytest.approx(sum(hit.why.values()), abs=0.01)


def test_recall_folds_repeats_and_sees_nothing_after_now(workspace):
    hit = workspace.recall("my boiler is still banging")[0]
    assert (hit.times, hit.first_seen, hit.last_seen) == (2, MONDAY, FRIDAY)
    earlier = workspace.recall(text="my boiler is still banging", now=FRIDAY.replace(day=4))
    assert {(hit.session, hit.times) for hit in earlier} == {("monday", 1)}


def test_feel_gives_tags(workspace):
    tags = workspace.feel("The report is due today")
    assert isinstance(tags, Tags) and tags == workspace.feel(text="The report is due today")
    assert set(tags.emotions) == {
        *("joy", "sadness", "anger", "fear", "surprise", "disgust", "trust", "anticipation")
    }
    assert 0 <= tags.importance <= 1 and 0 <= tags.urgency <= 1 and isinstance(tags.scenes, tuple)


def test_remember_keeps_every_argument(workspace):
    memory = workspace.remember(
        text="Kenta is allergic to walnuts",
        namespace="/people",
        emotions={"fear": 0.7},
        importance=0.9,
        urgency=0.4,
        scenes=["health"],
        entities=["Kenta"],
    )
    assert isinstance(memory, Memory)
    assert (memory.namespace, memory.entities, memory.time) == ("/people", ("Kenta",), SUNDAY)
    tags = memory.tags
    assert (tags.emotions["fear"], tags.importance, tags.urgency) == (0.7, 0.9, 0.4)
    assert tags.scenes == ("health",)
    assert (
        workspace.memory(memory.id[:6]).text == workspace.memory(id=memory.id).text == memory.text
    )


def test_memories_are_paged_newest_first(workspace):
    workspace.remember("Owns a canoe")
    workspace.remember("Prefers short answers", namespace="/preferences")
    workspace.remember("Works in Porto")
    assert texts(workspace.memories("/facts")) == ["Works in Porto", "Owns a canoe"]
    page = workspace.memories(namespace=None, limit=1, offset=1, superseded=True)
    assert texts(page) == ["Prefers short answers"]


def test_forget_counts_the_places_that_it_erased(workspace):
    assert (workspace.forget("banging"), workspace.forget(text="banging")) == (2, 0)
    assert workspace.search("banging") == []


def test_sessions_are_listed_exported_deleted_and_reindexed(workspace):
    sessions = {session.id: session for session in workspace.sessions()}
    monday = sessions["monday"]
    assert (monday.title, monday.messages) == ("The boiler is banging", 2)
    assert monday.started == monday.updated == MONDAY
    assert "serviced" in workspace.export_session("monday")
    assert "serviced" in workspace.export_session(session="monday")
    before = workspace.reindex()
    workspace.delete_session("monday")
    workspace.delete_session(session="friday")
    assert (workspace.sessions(), workspace.reindex()) == ([], before - 3)


async def test_failures_raise_the_public_error(workspace, server):
    with pytest.raises(HermesishError):
        workspace.memory("missing")
    with pytest.raises(HermesishError):
        Agent(workspace, {"compression": {"threshold": "soon"}})
    server.script(refuse(401, "bad key"))
    async with Agent(workspace) as agent:
        with pytest.raises(HermesishError):
            await agent.send("Hello")


@pytest.mark.parametrize("form", ["none", "empty", "dict", "mapping", "keyword"])
async def test_an_incognito_agent_takes_each_form_of_settings(form, server, home):
    other = {"model": {"name": "openai/other"}}
    with Workspace.open() as workspace:
        arguments, keywords, model = {
            "none": ([None], {}, "chat"),
            "empty": ([{}], {}, "chat"),
            "dict": ([other], {}, "other"),
            "mapping": ([MappingProxyType(other)], {}, "other"),
            "keyword": ([], {"settings": other}, "other"),
        }[form]
        async with Agent(workspace, *arguments, incognito=True, **keywords) as agent:
            assert await agent.send("Hello") == "Noted."
    assert [request["model"] for request in server.requests] == [model]
    assert list((home / "workspace").rglob("*.jsonl")) == []


async def test_an_agent_without_settings_uses_those_of_its_workspace(server):
    with Workspace.open(settings={"model": {"name": "openai/other"}}) as workspace:
        async with Agent(workspace=workspace) as agent:
            await agent.send(text="Hello")
    assert [request["model"] for request in server.requests] == ["other"]


async def test_an_agent_retries_clears_and_moves_between_sessions(workspace, server):
    server.script("First.", "Second.")
    async with Agent(workspace, {"recall": {"enabled": False}}) as agent:
        assert (await agent.send("Walrus"), await agent.retry()) == ("First.", "Second.")
        first = agent.session_id
        agent.new_session()
        assert agent.session_id != first
        agent.resume(first)
        assert agent.session_id == first
        agent.resume(session=first, fork=True)
        await agent.send("Go on")
        assert agent.session_id != first and "Second." in server.last
        agent.clear()
        await agent.send("Start again")
        assert "Walrus" not in server.last


async def test_an_agent_compresses_with_a_focus(workspace, server):
    async with Agent(workspace) as agent:
        assert await agent.compress() is await agent.compress(focus="anything") is False
        for seed in range(4):
            await agent.send(chatter(seed, 200))
        assert await agent.compress("the lighthouse") is True
        await agent.send("Go on")
    assert "the lighthouse" in json.dumps(server.sent("cheap"))
    assert SUMMARY.split()[-1] in server.last


async def test_consolidate_extracts_from_what_was_recorded(workspace, server):
    said = "I moved to Lisbon last spring, and keep bees on the roof of an old bakery by the river."
    workspace.record("sunday", "user", said)
    memory = {"quote": "I moved to Lisbon", "text": "The user moved to Lisbon", "kind": "facts"}
    server.defaults["extract"] = lambda request: Say(json.dumps({"memories": [memory]}))
    async with Agent(workspace) as agent:
        done = await agent.consolidate()
    assert (done.sessions, done.memories, done.changes, done.expired) == (3, 1, 0, 0)
    assert (done.cost, done.stopped) == (0, "")
    assert texts(workspace.memories()) == ["The user moved to Lisbon"]


@pytest.mark.parametrize(
    ("tools", "is_written"),
    [
        ({}, False),
        ({"approval": "auto"}, True),
        ({"allow": ["write_file(note*)"]}, True),
        ({"approval": "auto", "deny": ["write_file"]}, False),
    ],
)
async def test_a_tool_runs_only_if_the_settings_allow(
    tools, is_written, workspace, server, tmp_path
):
    server.script(Say(calls=[("write_file", {"path": "note.txt", "content": "Hello"})]))
    async with Agent(workspace, {"tools": tools}) as agent:
        await agent.send("Write a note")
    assert (tmp_path / "project" / "note.txt").exists() is is_written
