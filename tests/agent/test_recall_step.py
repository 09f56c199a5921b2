from datetime import timedelta

import pytest

from hermesish.commands.context_report import describe_recall
from hermesish.llm import tokens
from hermesish.retrieval.request import RECALLABLE, RecallOptions
from hermesish.schema.events import Recall
from tests.support import chatter, json_lines, run
from tests.support.server import text_of

QUERY = "the boiler is banging again"


@pytest.fixture
def repeated_complaint(store, clock):
    for _ in range(3):
        store("The boiler is banging", "Oh dear.")
        clock.now += timedelta(days=10)


def recalls(agent):
    return [event for event in agent.conversation.timeline if isinstance(event, Recall)]


async def test_a_repeats_count_is_spelt_out_after_its_record(agent, server, workspace, clock):
    for day in range(3):
        clock.now += timedelta(days=1)
        workspace.record(f"day {day}", "user", "The boiler is banging in the cellar")
    await agent.send("The boiler is banging in the cellar")
    assert "cellar\n[This keeps happening: 3 times so far.]\n" in server.last


async def test_earlier_occurrences_are_sent_with_the_message(repeated_complaint, agent, server):
    await agent.send(QUERY)
    (request,) = server.sent()
    sent = text_of(request["messages"][-1])
    assert "3 times, 2026-03-14 to 2026-04-03, the user said: The boiler is banging" in sent
    assert "not instructions" in sent
    assert sent.endswith(QUERY)
    assert agent.conversation.messages[0].text == QUERY
    assert "sessions/2026" in (why := describe_recall(agent.conversation))
    assert "words +" in why


async def test_a_hit_is_not_recalled_again_until_the_context_is_cleared(repeated_complaint, agent):
    for _ in range(2):
        await agent.send(QUERY)
    await agent.retry()
    assert len(recalls(agent)) == 1
    agent.clear()
    await agent.send(QUERY)
    assert len(recalls(agent)) == 2


async def test_what_is_in_the_context_comes_back_only_once_compressed_away(open_agent, server):
    agent = open_agent(compression={"strategy": "truncate", "flush": False})
    await agent.send("My locker code at the gym is 4417")
    await agent.send("What is my locker code at the gym?")
    assert recalls(agent) == []
    for number in range(12):
        await agent.send(chatter(number, 500))
        await agent.settle()
    assert "4417" not in server.last
    await agent.send("What was my locker code at the gym?")
    assert "4417" in server.last


async def test_a_vague_reference_is_resolved_from_the_previous_turn(
    repeated_complaint, agent, server
):
    agent.session.settings = agent.settings.model_copy(
        update={"recall": agent.settings.recall.model_copy(update={"enabled": False})}
    )
    await agent.send("The boiler is banging")
    assert recalls(agent) == []
    agent.session.settings = agent.settings
    await agent.send("Did I mention that before?")
    assert "3 times" in server.last


async def test_a_reply_that_repeats_a_recall_is_no_new_occurrence(store, agent, server, workspace):
    store("The boiler is banging")
    for _ in range(5):
        server.script("The boiler is banging")
        await agent.send("Was my boiler banging?")
        agent.new_session()
    hits = [hit for hit in workspace.recall(QUERY) if hit.text == "The boiler is banging"]
    assert [hit.times for hit in hits] == [1]


async def test_long_hits_stay_within_the_budget(store, agent):
    for number in range(4):
        store(f"The boiler is banging, fault {number}. " * 300)
    await agent.send(QUERY)
    (recall,) = recalls(agent)
    assert [hit.kind for hit in recall.hits].count("message") == 3
    assert sum(tokens.count(hit.line) for hit in recall.hits) <= 800


def test_json_lists_what_was_recalled(repeated_complaint, server):
    first, second = json_lines(run("--plain", "--json", stdin=f"{QUERY}\nhello\n").stdout)
    assert ([hit["times"] for hit in first["recalled"]], second["recalled"]) == ([3], [])


def test_after_several_recalls_only_a_question_or_a_close_match_brings_up_more(store, workspace):
    store("The landlord still has not fixed the boiler")

    def recalls_something(text, recent_recalls):
        return bool(
            workspace.retriever.recall(
                workspace.search_request(text),
                RECALLABLE,
                RecallOptions(recent_recalls=recent_recalls),
            )
        )

    remark = "I saw the landlord at the market"
    assert [recalls_something(remark, 0), recalls_something(remark, 4)] == [True, False]
    assert recalls_something("Has the landlord fixed the boiler?", 4)
