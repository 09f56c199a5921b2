from datetime import timedelta

import pytest

from hermesish.context.recall_lines import estimate_tokens, recall_budget, recalled_keys
from hermesish.nlp.count_requests import find_count_request
from hermesish.nlp.tokenizer import content_terms
from hermesish.schema.journal import MemoriesAdded, Occasion, Occurrence, StoredMemory

TELLINGS = [
    ("The wifi dropped in the middle of a call.", "Try another channel."),
    ("Router is blinking orange and nothing loads.", "So the wifi is out. Restart it."),
    ("Had to tether all morning, no wifi at all.", "That is annoying."),
    ("Flaky wifi ruined the film last night.", "Sorry to hear it."),
    ("Lost wifi twice before lunch.", "Call the provider."),
]
QUESTION = "How many times has my wifi gone down?"


@pytest.fixture
def days(store, clock):
    found = []
    for messages in [*TELLINGS, ("The tomatoes are ripe.", "Enjoy them.")]:
        clock.now += timedelta(days=3)
        store(*messages)
        found.append(f"{clock.now:%Y-%m-%d}")
    clock.now += timedelta(days=1)
    return found[:-1]


def recalled(workspace, text, window=8192, **options):
    return workspace.recall_for_prompt(text, window=window, excluded_ids=frozenset(), **options)[1]


@pytest.mark.parametrize(
    ("text", "topic", "is_question"),
    [
        ("How many times have I overslept?", "overslept", True),
        ("how often does my knee lock up", "knee lock", True),
        ("How many nosebleeds has Milo had so far?", "nosebleeds Milo", True),
        ("The tap is dripping. Has this happened before?", "tap dripping", True),
        ("When did I last see the dentist?", "see dentist", True),
        ("今まで何回寝坊したっけ？", "寝坊した", True),
        ("頭痛の頻度を教えて", "頭痛の", True),
        ("The boiler died yet again", "boiler died", False),
        ("Another parking ticket.", "parking ticket", False),
        ("また財布を忘れた", "財布を忘れた", False),
    ],
)
def test_the_topic_is_what_is_left_without_the_question(text, topic, is_question):
    found = find_count_request(text)
    assert (content_terms(found.topic), found.is_question) == (content_terms(topic), is_question)


@pytest.mark.parametrize(
    "text",
    [
        "How many times does 7 go into 91?",
        "How many moons does Jupiter have?",
        "How often should I water my ferns?",
        "How many eggs do I need for a sponge?",
        "Run the migration again",
        "Give me another limerick",
        "Thanks again!",
        "歯は一日に何回磨けばいい？",
        "コーヒーまたは紅茶",
        "また明日",
        "",
    ],
)
def test_other_messages_are_not_taken_for_one(text):
    assert find_count_request(text) is None


def test_a_how_many_question_gets_each_telling_with_its_date_and_no_number(workspace, days):
    lines = recalled(workspace, QUESTION)
    for day, (text, _) in zip(days, TELLINGS, strict=True):
        assert sum(line.line.startswith(day) and text in line.line for line in lines) == 1
    assert {line.times for line in lines} == {1}
    assert not any("tomatoes" in line.line for line in lines)
    heading, *listed = (line.line for line in lines if line.kind == "occasion")
    assert "not counted" in heading and listed == sorted(listed)


def test_a_question_about_something_else_gets_no_list(workspace, days):
    assert recalled(workspace, "How many soldiers did Napoleon have?") == []


def test_a_stored_event_gives_its_count_and_only_newer_messages_are_listed(
    workspace, store, clock, days
):
    told = sorted(workspace.search("wifi", role="user"), key=lambda hit: hit.time)
    told = [hit for hit in told if "wifi" in hit.text]
    times = [hit.time.isoformat() for hit in told]
    event = StoredMemory(id="e1", time=times[0], text="Internet outage", source=told[0].id)
    repeats = [Occurrence("e1", hit.time.isoformat(), hit.session, hit.id) for hit in told[1:]]
    occasions = [Occasion(f"o{day}", "e1", day) for day in days]
    workspace.long_term.journal.append(
        MemoriesAdded(memories=(event,), repeats=tuple(repeats), occasions=tuple(occasions))
    )
    store("Nothing loads in the attic.", "Is the wifi reaching it?")
    lines = recalled(workspace, QUESTION)
    assert sum(f"has happened 5 times: {', '.join(days)}" in line.line for line in lines) == 1
    listed = [line.line for line in lines if line.kind == "occasion"][1:]
    assert all("attic" in line for line in listed) and any("attic" in line.line for line in lines)


def test_a_period_in_the_question_limits_the_list(workspace, store, clock, days):
    clock.now += timedelta(days=400)
    store("No wifi in the kitchen.")
    clock.now += timedelta(hours=1)
    lines = recalled(workspace, "How many times has my wifi gone down this year?", max_hits=0)
    assert [line.line.partition(": ")[2] for line in lines[1:]] == ["No wifi in the kitchen."]


def test_again_lists_them_once_in_a_conversation(workspace, days):
    first = recalled(workspace, "No wifi again")
    assert any(line.kind == "occasion" for line in first)
    second = recalled(workspace, "No wifi again", recently_recalled=recalled_keys(first))
    assert not any(line.kind == "occasion" for line in second)


def test_repeats_in_like_words_keep_their_count_and_are_not_listed(workspace, store, clock):
    for text in ["The printer jammed"] * 3 + ["Pulled crumpled paper out of the printer"]:
        clock.now += timedelta(days=1)
        store(text)
    lines = recalled(workspace, "How many times has my printer jammed?", max_hits=1)
    folded, _, listed = (line.line for line in lines)
    assert folded.startswith("3 times") and "Said in like words 3 times: " in folded
    assert listed.endswith("out of the printer")


@pytest.mark.parametrize("window", [2048, 4096, 100_000])
def test_the_list_stays_within_the_budget(workspace, store, clock, window):
    for number in range(40):
        clock.now += timedelta(days=1)
        store(f"The wifi went down for {number} minutes, " + "which was a nuisance, " * 9)
    lines = recalled(workspace, QUESTION, window)
    assert 0 < sum(estimate_tokens(line.line) + 2 for line in lines) <= recall_budget(window)


def test_without_folding_there_is_no_list(workspace, days):
    assert not any(line.kind == "occasion" for line in recalled(workspace, QUESTION, fold=False))
