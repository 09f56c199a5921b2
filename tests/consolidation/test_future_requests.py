"""The model here is scripted: these prove what is asked and stored, not a model's skill."""

import json
from datetime import timedelta

import pytest

from hermesish.consolidation.budgeted_model import OverBudget
from tests.support import files_holding
from tests.support.server import all_text


def requests_by_text(workspace):
    memories = workspace.long_term.memory_state.current()
    return {memory.stored.text: memory.stored.future_requests for memory in memories}


def answer(*lists):
    items = [{"number": number, "requests": texts} for number, texts in enumerate(lists, 1)]
    return json.dumps({"memories": items})


async def test_extracted_and_added_memories_get_requests_once(agent, server, workspace):
    workspace.remember("My locker is number 12")
    await agent.send("I can't do dairy, sadly")
    memory = {"text": "The user can't do dairy", "quote": "I can't do dairy"}
    server.script(json.dumps([memory]), model="extract")
    server.script(answer(["Plan a dinner", "Plan a dinner", 7, " "]), model="requests")
    for _ in range(2):
        await agent.consolidate()
    assert requests_by_text(workspace) == {
        "The user can't do dairy": ("Plan a dinner",),
        "My locker is number 12": (),
    }
    (request,) = server.sent("requests")
    assert "2. My locker" in all_text(request)


async def test_many_memories_are_done_over_several_days(open_agent, server, workspace, clock):
    for number in range(20):
        workspace.remember(f"Shelf {number} holds jam")
    agent = open_agent(memory={"daily_calls": 2, "review": False})
    with pytest.raises(OverBudget):
        await agent.consolidate()
    clock.now += timedelta(days=1)
    await agent.consolidate()
    assert len(server.sent("requests")) == 3


async def test_an_unusable_answer_is_retried_and_requests_go_with_their_memory(
    agent, server, workspace
):
    workspace.remember("I am afraid of heights")
    server.script("Let me think.", answer(["Suggest a viewpoint"]), model="requests")
    assert (await agent.consolidate()).postponed == 1
    await agent.consolidate()
    assert files_holding(workspace.path, "viewpoint")
    workspace.forget("afraid of heights")
    assert files_holding(workspace.path, "viewpoint") == []


async def test_a_written_request_recalls_its_memory(agent, server, workspace):
    memory = workspace.remember("Lactose disagrees with me")
    server.script(answer(["Plan a birthday dinner"]), model="requests")
    assert workspace.recall("Plan a birthday dinner") == []
    await agent.consolidate()
    assert [hit.id for hit in workspace.recall("Plan a birthday dinner")] == [memory.id]
