import pytest

from hermesish import Agent
from hermesish.agent import pins
from hermesish.llm.types import Notice
from tests.support import chatter, json_lines, run


@pytest.mark.parametrize(
    ("said", "pinned"),
    [
        ("Remember this: the gate code is 4417", "the gate code is 4417"),
        ("please remember that I take no sugar", "I take no sugar"),
        ("The gate code is 4417. Remember this.", "The gate code is 4417"),
        ("鍵は植木鉢の下にあるって覚えといて", "鍵は植木鉢の下にある"),
        ("覚えといて：会議は三時から", "会議は三時から"),
        ("Remember this!", ""),
        ("Do you remember that restaurant", None),
        ("Remember that trip to Rome?", None),
        ("I can never remember this", None),
    ],
)
def test_a_request_to_remember_is_detected(said, pinned):
    assert pins.text_to_remember(said) == pinned


async def test_a_pin_outlasts_clear_compression_and_restart(open_agent, server):
    agent = open_agent(
        recall={"enabled": False}, compression={"strategy": "truncate", "flush": False}
    )
    await agent.send("The gate code is 4417")
    await agent.send("Remember this")
    agent.clear()
    for number in range(12):
        await agent.send(chatter(number, 500))
        assert "4417" in server.last
    assert agent.conversation.compression_count
    run("-p", "Hello")
    assert "4417" in server.last


async def test_a_fourth_pin_displaces_the_oldest_into_an_important_memory(agent, server, workspace):
    for word in ("walrus", "narwhal", "otter", "seal"):
        pins.pin(agent.session, f"Feed the {word}")
    agent.new_session()
    await agent.send("Hello")
    assert ["walrus" in server.last, "narwhal" in server.last] == [False, True]
    oldest = workspace.memories()[-1]
    assert (oldest.text, oldest.pinned, oldest.tags.importance) == ("Feed the walrus", False, 0.9)


async def test_every_ten_turns_the_user_is_asked_about_a_pin(agent, updates):
    pins.pin(agent.session, "Feed the walrus")
    for _ in range(21):
        await agent.send("Hello")
    assert (
        sum(isinstance(update, Notice) and "still needed" in update.text for update in updates) == 2
    )


async def test_incognito_pins_nothing_in_the_workspace(open_agent, workspace):
    await open_agent(incognito=True).send("Remember this: the gate code is 4417")
    assert workspace.memories() == []


async def test_only_an_interactive_session_gets_the_last_three_turns(store, workspace, server):
    store(*(f"line-{number}" for number in range(10)))
    for interactive in (True, False):
        async with Agent(workspace, interactive=interactive) as agent:
            await agent.send("Hello")
        assert [f"line-{n}" in server.last for n in (3, 4, 9)] == [False, interactive, interactive]


def test_feedback_comes_from_the_conversation_or_from_a_command(workspace, server):
    id = workspace.remember("The boiler was banging until the plumber bled the radiators").id
    server.script("Did the plumber bleed the radiators?", "Oh dear.")
    run("-p", "my boiler is banging again")
    assert (workspace.memory(id).uses, strength := workspace.memory(id).strength) > (1, 0)
    run("--plain", stdin="my boiler is banging again\n/irrelevant\n")
    assert workspace.memory(id).strength < 0 < strength


async def test_the_amygdala_preset_keeps_ten_verbatim_turns(open_agent, server):
    agent = open_agent(preset="amygdala", recall={"enabled": False})
    for number in range(17):
        await agent.send(f"turn-{number}.")
        await agent.settle()
    assert ["turn-5." in server.last, "turn-6." in server.last] == [False, True]


def test_the_agentcore_preset_gives_five_unfolded_hits_at_the_start(store, server):
    for _ in range(7):
        store("The boiler is banging")
    first, second = json_lines(
        run("--plain", "--json", "--preset", "agentcore", stdin="boiler\nboiler\n").stdout
    )
    assert ([hit["times"] for hit in first["recalled"]], second["recalled"]) == ([1] * 5, [])


async def test_plain_words_after_a_colon_are_what_is_pinned(agent, workspace):
    await agent.send("Is the sauna heater on?")
    await agent.send("Remember this: it is off")
    assert list(workspace.pins().values()) == ["it is off"]
