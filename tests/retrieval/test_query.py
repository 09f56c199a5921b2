from datetime import UTC, date, datetime, timedelta

import pytest

from hermesish.errors import UsageError
from hermesish.nlp.dates import find_date_mention
from hermesish.nlp.tokenizer import normalize_line
from tests.support import json_lines, run

NOW = datetime(2026, 3, 14, 12, tzinfo=UTC)  # A Saturday.


@pytest.mark.parametrize(
    ("text", "first", "days"),
    [
        ("what broke yesterday?", "2026-03-13", 1),
        ("last week", "2026-03-02", 7),
        ("the trip last month", "2026-02-01", 28),
        ("in March", "2026-03-01", 31),
        ("on 7 May, 2023", "2023-05-07", 1),
        ("Oct 3rd 2025", "2025-10-03", 1),
        ("2025-12", "2025-12-01", 31),
        ("three days ago", "2026-03-11", 1),
        ("last Friday", "2026-03-13", 1),
        ("last summer", "2025-06-01", 92),
        ("先週の話", "2026-03-02", 7),
        ("３日前に", "2026-03-11", 1),
        ("去年の8月", "2025-08-01", 31),
        ("2025年1月5日の会議", "2025-01-05", 1),
        ("先週の火曜日", "2026-03-03", 1),
        ("一昨日", "2026-03-12", 1),
    ],
)
def test_a_named_time_is_understood(text, first, days):
    start, end = (
        datetime.fromtimestamp(epoch, UTC)
        for epoch in find_date_mention(normalize_line(text), NOW).spans[0]
    )
    assert (f"{start:%F}", (end - start).days) == (first, days)


@pytest.mark.parametrize(
    "text", ["you may march on", "port 2024", "v2025-13", "db-01", "月がきれい"]
)
def test_what_only_looks_like_a_date_is_ignored(text):
    assert find_date_mention(normalize_line(text), NOW) is None


def texts(hits):
    return [hit.text for hit in hits]


def test_a_date_in_the_query_picks_among_equals(workspace, store, clock):
    for month in ("January", "February", "March"):
        clock.now = datetime.strptime(f"2026 {month} 10 +0000", "%Y %B %d %z")
        store(f"the dentist found {len(month)} things", "会議は長かった")
    assert workspace.search("dentist last month")[0].time.month == 2
    assert workspace.search("dentist in January")[0].time.month == 1
    assert workspace.search("先月の会議")[0].time.month == 2
    assert {hit.time.month for hit in workspace.search("what did we talk about last month?")} == {2}


def test_phrases_and_minus_words(workspace, store):
    for text in ("the red lantern fell", "a lantern, red and old", "red lanterns at the harbour"):
        store(text)
    store("京都の紅葉")
    store("奈良の紅葉")
    assert texts(workspace.search('"lantern fell"')) == ["the red lantern fell"]
    assert texts(workspace.search('"fell lantern"')) == []
    assert texts(workspace.search("lantern -harbours -old")) == ["the red lantern fell"]
    assert texts(workspace.search('lantern -"red lantern"')) == ["a lantern, red and old"]
    assert texts(workspace.search("紅葉 -京都")) == ["奈良の紅葉"]


def test_a_command_with_options_is_found_as_typed(workspace, store):
    store("never run rm -rf there")
    assert texts(workspace.search("rm -rf")) == ["never run rm -rf there"]


def test_a_named_speaker_ranks_first(workspace, store):
    store("Postgres is slow for me", "Postgres needs an index")
    assert workspace.search("you said Postgres")[0].role == "assistant"
    assert workspace.search("what did I say about Postgres?")[0].role == "user"


def test_a_question_finds_the_answer_that_lacks_its_words(workspace, store):
    store("Hello there", "Which breed is your puppy?", "A beagle, from the shelter.")
    store("The weather is fine", "Good to hear")
    assert "A beagle, from the shelter." in texts(workspace.search("What breed is my puppy?", 2))
    assert texts(workspace.search("puppy")) == ["Which breed is your puppy?"]


def test_filters(workspace, store, clock):
    old = store("walrus one", "walrus two")
    clock.now += timedelta(days=30)
    store("walrus three")
    (workspace.path / "MEMORY.md").write_text("walrus four")

    def found(**filters):
        return sorted(text.split()[1] for text in texts(workspace.search("walrus", **filters)))

    assert found(until=date(2026, 3, 14)) == found(session=old.id) == ["one", "two"]
    assert found(since=date(2026, 3, 15), kind="message") == ["three"]
    assert (found(role="Assistant"), found(kind="core")) == (["two"], ["four"])
    with pytest.raises(UsageError, match="Did you mean user"):
        found(role="usr")


def test_a_filter_reaches_past_many_better_matches(workspace, store):
    store(*["walrus walrus"] * 700)
    wanted = store("a long message in which a walrus comes up only once")
    assert len(workspace.search("walrus", session=wanted.id)) == 1


def test_the_command_line_takes_minus_words_and_shows_the_messages_around(store):
    store("Which port?", "The walrus listens on 8443", "Thanks")
    store("a walrus at the zoo")
    shown = run("search", "walrus", "-zoo", "--since", "2026-03", "--until", "2026").stdout
    assert ["Which port?" in shown, "Thanks" in shown, "zoo" in shown] == [True, True, False]
    (hit,) = json_lines(run("search", "walrus", "--role", "user", "--json").stdout)
    assert {"times", "first_seen", "last_seen", "why", "snippet"} <= hit.keys()
    refused = run("search", "walrus", "--since", "3/4/26")
    assert (refused.returncode, "2026-03-14" in refused.stderr) == (2, True)
