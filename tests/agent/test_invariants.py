"""Whatever a user and a provider do: requests replay, extend one another, and are valid."""

import asyncio
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from hermesish import Agent, Workspace
from hermesish.context.request import replay
from hermesish.errors import HermesishError
from hermesish.schema import events as ev
from hermesish.store.blobs import BlobStore
from tests.support import Clock, chatter
from tests.support.prefix import PREFIX_CHANGING_EVENTS
from tests.support.server import Say, refuse

REPLIES = {
    "short": [Say("Fine.")],
    "long": [Say(chatter("reply", 900))],
    "tools": [Say("Looking.", calls=[("search_sessions", {"query": "garden"})] * 2)] * 3,
    "broken call": [Say(calls=[("search_sessions", "{oops")])],
    "cut": [Say("Half a", cut=True)],
    "refused": [refuse(401, "no")],
}
MESSAGE_STEPS = st.tuples(st.sampled_from([10, 300, 1500, 6000]), st.sampled_from(list(REPLIES)))
OTHER_STEPS = st.sampled_from(
    [
        "undo",
        "undo compression",
        "retry",
        "clear",
        "compress",
        "edit",
        "pin",
        "drop",
        "fork",
        "crash",
    ]
)


async def run_step(agent, server, number, step):
    server.scripts.clear()
    if isinstance(step, tuple):
        server.script(*REPLIES[step[1]])
        await agent.send(f"Never forget item {number}. {chatter(number, step[0])}")
    elif step.startswith("undo"):
        agent.undo(compression=step != "undo")
    elif step == "retry":
        await agent.retry()
    elif step == "clear":
        agent.clear()
    elif step == "compress":
        await agent.compress()
    elif step == "edit":
        (agent.workspace.path / "USER.md").write_text(chatter(number, 100))
    elif step == "pin":
        agent.session.record(ev.Pin(text=f"Pin {number}"))
    elif step == "drop":
        agent.session.record(
            ev.Drop(text=next(iter(agent.conversation.carried_instructions()), ""))
        )
    elif step == "fork":
        agent.resume(agent.session_id, fork=True)
    else:
        agent.session.record(ev.Message(role="user", text="Then the process died."))
        call = ev.ToolCall(f"lost{number}", "search_sessions", "{}")
        agent.session.record(ev.Message(role="assistant", text="", tool_calls=(call,)))


async def run_steps(server, folder, strategy, steps):
    """Each reply's id, with the request that the server really got for it."""
    answered = {}

    def record_request(update):
        if isinstance(update, ev.Message) and update.model:
            answered[update.id] = server.sent()[-1]

    overrides = {"model": {"context_window": 4096}, "compression": {"strategy": strategy}}
    with Workspace.open(folder, clock=Clock()) as workspace:
        async with Agent(workspace, overrides, on_update=record_request) as agent:
            for number, step in enumerate(steps):
                with suppress(HermesishError):
                    await run_step(agent, server, number, step)
            server.scripts.clear()
            assert await agent.send("Last of all.") == "Noted."
        return answered, workspace.logs.read(agent.session_id)


@settings(max_examples=25)
@given(
    strategy=st.sampled_from(["summary", "extractive", "mask", "truncate"]),
    steps=st.lists(MESSAGE_STEPS | OTHER_STEPS, min_size=6, max_size=20),
)
def test_requests_replay_extend_and_are_valid(server, tmp_path, strategy, steps):
    server.windows["chat"] = 4096
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    answered, events = asyncio.run(run_steps(server, folder, strategy, steps))
    assert (server.violations, server.overflows) == ([], 0)

    requests = replay(events, BlobStore(folder / ".history" / "context").get)
    before = []
    for event in events:
        if isinstance(event, PREFIX_CHANGING_EVENTS):
            before = []
        elif isinstance(event, ev.Message) and event.role == "assistant":
            request = next(requests)
            if sent := answered.get(event.id):
                assert (request.messages, request.tools) == (sent["messages"], sent["tools"])
                assert request.messages[: len(before)] == before
                before = request.messages
