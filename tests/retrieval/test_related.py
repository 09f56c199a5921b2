from datetime import timedelta

import pytest

from hermesish.context.recall_lines import estimate_tokens, recall_budget
from hermesish.nlp.answers import chosen_items, responds_to
from hermesish.schema.events import Message
from hermesish.schema.journal import MemoriesAdded, StoredMemory
from tests.support import files_holding, run

PUSH = (
    "My push to origin was rejected, what do I run?",
    "Run git push --force to overwrite origin.",
    "No, never force anything on a shared branch.",
    "Then rebase onto it first.",
)


def lines(workspace, text, window=8192, **options):
    options.setdefault("excluded_ids", frozenset())
    return [hit.line for hit in workspace.recall_for_prompt(text, window=window, **options)[1]]


def sent(workspace, text, **options):
    """Without the gate, which decides only whether the first line is there."""
    return "\n".join(lines(workspace, text, gate=False, max_hits=1, **options))


@pytest.mark.parametrize("message", ["my push was rejected again", "git push --force overwrite"])
def test_a_corrected_reply_comes_with_the_correction_and_the_new_reply(workspace, store, message):
    store(*PUSH)
    text = sent(workspace, message)
    assert text.index(PUSH[1]) < text.index(f"the user answered: {PUSH[2]}") < text.index(PUSH[3])


@pytest.mark.parametrize("window", [1500, 2048, 4096, 8192])
def test_a_small_window_never_has_the_reply_without_the_correction(workspace, store, window):
    store(PUSH[0], PUSH[1] + " It replaces the remote history." * 40, *PUSH[2:])
    store("Is the push to origin slow because of git hooks?", "Hooks can slow a push. " * 40)
    found = lines(workspace, "git push --force overwrite origin", window, gate=False)
    assert "--force" in found[0] and "No, never force" in found[1]
    assert sum(map(estimate_tokens, found)) <= recall_budget(window)


def test_erasing_a_correction_removes_its_line_from_a_logged_recall(workspace, store):
    store(*PUSH)
    found = workspace.recall_for_prompt(PUSH[0], window=8192, excluded_ids=frozenset(), gate=False)
    [correction] = workspace.search('"shared branch"', role="user")
    assert {hit.id for hit in found[1] if "never force" in hit.line} == {correction.id}
    workspace.forget("shared branch")
    assert "never force" not in sent(workspace, PUSH[0])
    assert not files_holding(workspace.path, "never force")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Please don't, it wiped my settings last time", True),
        ("We only use podman here", True),
        ("docker is banned at work", True),
        ("それはやめて", True),
        ("Translate good morning into Polish", False),
        ("明日の天気は？", False),
    ],
)
def test_a_new_subject_is_not_an_answer(answer, expected):
    assert responds_to(answer, "Run docker system prune.") is expected


def test_thanks_are_left_out(workspace, store):
    store(*PUSH[:2], "Thanks, that's great!")
    assert "Thanks" not in sent(workspace, PUSH[0])


@pytest.mark.parametrize(
    ("answer", "reply", "expected"),
    [
        ("the third one", "Ideas:\n1. Ash\n2. Birch\n3. Cedar\n\nAny good?", ["Cedar"]),
        ("Go with 2", "1) Ash 2) Birch 3) Cedar", ["Birch"]),
        ("the last, I think", "- Ash\n- Birch", ["Birch"]),
        ("option b", "A) Ash\nB) Birch", ["Birch"]),
        ("The second one", "First, plant ash. Second, plant birch.", ["plant birch."]),
        ("二つ目でお願い", "① 梅\n② 竹\n③ 松", ["竹"]),
        ("the ninth one", "1. Ash\n2. Birch", []),
        ("the last one", "Ash or birch.", []),
        ("This is the first time", "1. Ash\n2. Birch", []),
    ],
)
def test_a_choice_by_position_names_its_item(answer, reply, expected):
    assert chosen_items(answer, reply) == expected


def test_the_chosen_item_is_sent_even_if_the_reply_is_cut(workspace, store):
    filler = "It is short and easy to spell. " * 50
    options = f"1. Inkwell. {filler}\n2. Dispatch. {filler}\n3. Marginalia."
    store("Can you suggest names for my newsletter?", options, "The third one.")
    text = sent(workspace, "names for my newsletter")
    assert text.endswith("the user answered: The third one.\n↳ that item was: Marginalia.")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("My manager is Odile, who likes short reports.", "I report to Tomasz now."),
        ("I live in Leeds, near the canal.", "We moved to Bristol on Saturday."),
        ("My gym locker code is 4471.", "My gym locker code is 9020."),
        ("I take 50mg of sertraline every morning.", "GP put the sertraline up to 100mg."),
        ("歯医者の予約は火曜の3時。", "歯医者、金曜に変更してもらった。"),
        ("札幌に住んでいます。", "先週、福岡に引っ越した。"),
    ],
)
def test_a_statement_comes_with_the_later_one_that_changes_it(workspace, store, clock, old, new):
    store(old)
    before = clock.now + timedelta(days=1)
    clock.now += timedelta(days=30)
    store(new)
    store("I switched to oat milk.")
    first, second = sent(workspace, old).split("\n")
    assert first.endswith(old)
    assert second == f"↳ later, on {clock.now:%Y-%m-%d}, the user said: {new}"
    assert new not in sent(workspace, old, now=before)


def test_a_change_is_followed_to_the_next_one(workspace, store, clock):
    for text in ("I drive a blue Fiesta.", "Sold the Fiesta for a Skoda.", "Traded the Skoda in."):
        clock.now += timedelta(days=30)
        store(text)
    assert sent(workspace, "I drive a blue car").endswith("Traded the Skoda in.")


def extract(workspace, log, text, supersedes=()):
    """Stores a memory as drawn from the session's first message."""
    source = next(event for event in log.events if isinstance(event, Message))
    id = f"m{len(workspace.memories(superseded=True))}"
    memory = StoredMemory(
        id=id, time=source.time, text=text, source=source.id, supersedes=supersedes
    )
    workspace.long_term.journal.append(MemoriesAdded(memories=(memory,)))
    return id


def test_a_reply_to_an_outdated_message_comes_with_the_superseding_memory(workspace, store, clock):
    log = store("Odile runs my team.", "Odile sounds like a supportive mentor.")
    old = extract(workspace, log, "Odile leads the user's team")
    clock.now += timedelta(days=30)
    extract(workspace, store("Tomasz it is."), "Tomasz heads the group", supersedes=(old,))
    for message in ("a supportive mentor", "Who runs my team?"):
        assert "Tomasz heads the group" in sent(workspace, message)


@pytest.mark.parametrize("padding", ["", " It was a long day, and the rain never stopped." * 6])
def test_a_message_and_its_memories_take_one_place(workspace, store, padding):
    log = store("My greyhound Pilot eats only salmon kibble and hates the vet." + padding)
    extract(workspace, log, "The greyhound Pilot eats only salmon kibble")
    extract(workspace, log, "The greyhound Pilot hates the vet")
    store("Which coat would suit a greyhound?")
    found = lines(workspace, "greyhound Pilot, salmon kibble, vet", gate=False)
    own = [line for line in found if not line.startswith("↳")]
    assert len(own) == 2 and "coat" in own[1]
    assert all(fact in "".join(found) for fact in ("salmon kibble", "hates the vet"))


def test_the_command_shows_what_comes_with_a_hit(workspace, store):
    store(*PUSH)
    assert f": {PUSH[2]}\n" in run("recall", "my push to origin was rejected again").stdout
