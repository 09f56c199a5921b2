from hermesish.schema.events import Message
from tests.support import chatter

FACT = "Mina borrowed the long ladder for painting her boathouse."
QUESTION = "Which neighbour took the ladder and never returned?"


def fill(agent, turns=6):
    for seed in range(turns):
        agent.session.record(Message(role="user", text=chatter(seed, 300)))
        agent.session.record(Message(role="assistant", text="Noted."))


async def test_a_question_finds_more_in_this_chat_than_in_another(open_agent, server):
    agent = open_agent(compression={"strategy": "truncate", "flush": False})
    await agent.send("Hello")
    agent.session.record(Message(role="user", text="Well?"))
    agent.session.record(Message(role="assistant", text=FACT))
    fill(agent)
    assert await agent.compress()
    await agent.send(QUESTION)
    assert FACT in server.last
    agent.undo()
    agent.new_session()
    await agent.send(QUESTION)
    assert FACT not in server.last


async def test_recalled_lines_leave_with_a_compression_and_return_for_retry(agent, server, store):
    store("My knee hurts again after the long run on Sunday.", "Rest it.")
    fill(agent)
    await agent.send("My knee hurts again after the long run.")
    assert "on Sunday" in server.last
    assert await agent.compress()
    texts = [message["content"] for message in agent.session.layout().request.messages]
    assert texts[-2].endswith("the long run.") and "on Sunday" not in "".join(texts)
    await agent.retry()
    assert "on Sunday" in server.last
