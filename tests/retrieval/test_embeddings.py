"""With the real embedding model, except where the test server plays a provider."""

import shutil
import threading
from datetime import timedelta

import pytest

from hermesish.errors import UsageError
from tests.support import json_lines, run, until

pytestmark = pytest.mark.xdist_group("embeddings")


def test_embeddings_match_across_words_and_languages_and_fold_paraphrases(
    embeddings, workspace, store, clock
):
    for text in (
        "I can't sleep at night.",
        "I cannot fall asleep at night.",
        "I am unable to sleep during the night.",
        "うちの猫が窓辺で寝ている。",
        "Interest rates fell in the spring.",
    ):
        clock.now += timedelta(days=1)
        store(text)
    assert workspace.search("kitten", meaning=False) == []
    assert "猫" in workspace.search("Where does the kitten nap?")[0].text
    before = workspace.recall("I couldn't sleep again last night")
    assert before[0].times == 3
    assert workspace.recall("Write a function that sorts a list") == []
    shutil.rmtree(workspace.path / ".cache")
    assert workspace.recall("I couldn't sleep again last night") == before


def test_auto_leaves_search_to_words_until_asked(embeddings, store):
    store("うちの猫が窓辺で寝ている。")
    assert run("search", "sleeping cat", "--json").stdout == ""
    (hit,) = json_lines(run("search", "sleeping cat", "--meaning", "--json").stdout)
    assert hit["why"]["meaning"] > 0


def test_off_refuses_search_by_meaning(workspace, write_config):
    write_config('[recall]\nembeddings = "off"')
    with pytest.raises(UsageError, match=r"recall\.embeddings"):
        workspace.search("cat", meaning=True)


async def test_a_stalled_embedding_model_does_not_block_a_turn(open_agent, server, store):
    store("The boiler is banging")
    server.embedding_gate = threading.Event()
    agent = open_agent(recall={"embeddings": "openai/vectors"})
    await agent.prepare()
    await agent.send("the boiler is banging again")
    assert "The boiler is banging" in server.last
    server.embedding_gate.set()
    await until(lambda: "The boiler is banging" in server.embedded)


def test_a_failing_embedding_model_only_causes_a_warning(
    workspace, write_config, store, warnings, dead_address
):
    write_config(
        f'[model]\nname = "openai/chat"\napi_base = "{dead_address}"\n'
        '[recall]\nembeddings = "openai/vectors"'
    )
    store("a walrus")
    assert len(workspace.search("walrus")) == 1
    assert "words alone" in warnings[0]
    assert workspace.recurring() == []


def test_listing_what_recurs_embeds_only_stored_text(workspace, server, store):
    store("The boiler is banging")
    store("The boiler is banging")
    view = workspace.with_settings({"recall": {"embeddings": "openai/vectors"}})
    (item,) = view.recurring()
    assert (item.text, item.times) == ("The boiler is banging", 2)
    server.embedded.clear()
    assert view.recurring() == [item]
    assert not server.embedded


def test_emotions_are_estimated_from_the_embedding(embeddings, workspace):
    assert workspace.feel("I failed the exam and I feel terrible").dominant == "sadness"
    assert workspace.feel("怖くて眠れない").dominant == "fear"
    assert workspace.feel("Count the lines in every Python file").dominant is None
    assert "health" in workspace.feel("My ankle is swollen").scenes


def test_preparing_the_next_talk_brings_up_the_one_that_flopped(embeddings, workspace, store):
    store("My conference presentation flopped. I froze on stage and felt humiliated.")
    store("The conference hotel has a pool.")
    store("My grandmother's funeral was heartbreaking.")
    (hit,) = workspace.recall("I'm preparing my next speech")
    assert ("flopped" in hit.text, hit.why["emotion"] > 0) == (True, True)


def test_a_translation_is_recalled_with_no_word_in_common(embeddings, workspace, store):
    store("私の猫の名前はタマです。", "I see.")
    assert [hit.text for hit in workspace.recall("What's my cat's name?")] == [
        "私の猫の名前はタマです。"
    ]
