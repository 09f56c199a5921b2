"""Recall of what is lasting about the user, for requests that do not mention it."""

import pytest
from msgspec.structs import replace

from hermesish.cli.commands.lab import retrieval
from hermesish.errors import UsageError
from hermesish.lab.training.profile import EXAMPLES
from hermesish.nlp.sentence_classifier import bundled_classifiers
from hermesish.schema.journal import FutureRequests, MemoriesAdded, StoredMemory

with_embeddings = pytest.mark.xdist_group("embeddings")

OLD_REQUESTS = [
    "Give me a recipe for a quick dinner",
    "What should I cook for dinner?",
    "Plan a dinner for six people",
    "Suggest a dinner that uses leftovers",
    "How long do I roast a chicken for dinner?",
]


def texts(hits):
    return [hit.text for hit in hits]


def add_memory(workspace, text, *requests, **fields):
    time = workspace.clock().isoformat()
    memory = StoredMemory(id=f"m{len(text)}", text=text, namespace="/facts", time=time, by="model")
    workspace.long_term.journal.append(MemoriesAdded(memories=(replace(memory, **fields),)))
    written = FutureRequests(memory.id, time, requests)
    workspace.long_term.journal.append(MemoriesAdded(future_requests=(written,)))
    return memory


@pytest.mark.parametrize(
    ("lasting", "passing"),
    [
        ("I can't stand mushrooms", "I can't get this script to run"),
        ("long flights wreck my back tbh", "lol ok thanks that worked"),
        ("甲殻類は昔から食べられないんです", "この文章を英語に直して"),
    ],
)
def test_words_alone_tell_a_lasting_statement_from_a_passing_one(lasting, passing):
    classifier = bundled_classifiers().lasting
    assert classifier.log_odds(lasting) > 0 > classifier.log_odds(passing)


@with_embeddings
@pytest.mark.parametrize(
    ("statement", "task"),
    [
        ("I am lactose intolerant, so I avoid milk and cheese.", "What should I make for dinner?"),
        ("卵アレルギーなので、卵料理は食べられません。", "今夜の夕食の献立を考えて"),
    ],
)
def test_a_task_brings_up_the_preference_and_not_the_requests_like_it(
    embeddings, workspace, store, statement, task
):
    store(statement, "Understood.")
    for request in OLD_REQUESTS:
        store(request, "Try a tray of roast vegetables.")
    assert statement in texts(workspace.recall(task))
    assert workspace.recall("Explain how a hash table handles collisions") == []


@with_embeddings
def test_an_aside_is_shown_by_its_own_sentence(embeddings, workspace, store):
    aside = "I get terribly seasick, so I always avoid boats and ferries."
    store(f"{'The report still needs its totals checked by the auditors. ' * 8}{aside}")
    (hit,) = workspace.recall("What is a good way for me to travel around the Greek islands?")
    assert (hit.snippet, list(hit.why)) == (aside, ["profile"])


def test_a_request_that_the_extractor_foresaw_brings_up_the_memory(workspace):
    text = "The user cannot digest lactose."
    add_memory(workspace, text, "Plan a dinner party menu", "週末の献立を考えて")
    assert texts(workspace.recall("plan the menu for a dinner party")) == [text]
    assert texts(workspace.recall("週末の献立を考えてください")) == [text]
    assert workspace.recall("Plan a database migration") == []
    assert workspace.search("dinner party") == []


@with_embeddings
def test_a_foreseen_request_is_matched_in_other_words(embeddings, workspace):
    text = "The user has a fused ankle."
    add_memory(workspace, text, "Suggest a hike for the weekend")
    assert texts(workspace.recall("Find me a trail to walk on Saturday")) == [text]


def test_a_superseded_memory_is_not_reached_through_its_requests(workspace):
    old = add_memory(workspace, "The user is vegan.", "Plan a dinner party menu")
    add_memory(workspace, "The user eats everything now.", supersedes=(old.id,))
    assert old.text not in texts(workspace.recall("Plan a dinner party menu"))


def test_an_earlier_request_that_only_resembles_this_one_is_not_recalled(workspace, store):
    store("Write a poem about the sea at night", "The waves turn over in the dark.")
    assert workspace.recall("Write a poem about a city at night") == []
    assert workspace.recall("Write a poem about the sea at night")


@with_embeddings
def test_lab_profile_trains_on_a_folder_of_examples(embeddings, tmp_path):
    with pytest.raises(UsageError, match=r"has no statements-and-requests\.tsv"):
        retrieval.profile(tmp_path, tmp_path)
    for file in EXAMPLES.iterdir():
        (tmp_path / file.name).write_text("\n".join(file.read_text().splitlines()[:12]))
    retrieval.profile(tmp_path, tmp_path / "out")
    assert {file.name for file in (tmp_path / "out").iterdir()} == {
        "profile_model.npz",
        "sentence_classifiers.json",
    }
