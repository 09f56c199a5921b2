from hypothesis import given
from hypothesis import strategies as st

from hermesish.context.compression.extractive import digest
from hermesish.llm import tokens
from hermesish.schema.events import Message
from tests.support import SUMMARY, chatter

SMALL_TALK = [
    "Thanks, that is great!",
    "You are welcome. Anything else?",
    "なるほど、ありがとう。",
] * 10


def user_messages(*texts):
    return [Message(role="user", text=text, time="2026-03-14T12:00:00+00:00") for text in texts]


def test_decisions_and_identifiers_outlast_small_talk():
    facts = ["We decided to deploy to db-07 on Friday.", "締め切りは6月20日に決めました。"]
    text = digest("", user_messages(*SMALL_TALK, *facts, *SMALL_TALK), 50)
    assert text.startswith("[2026-03-14]")
    assert all(f"user: {fact}" in text for fact in facts)


def test_a_fact_survives_many_rounds_and_new_turns_still_get_in():
    text = digest("", user_messages("My passport number is TK4471902."), 150)
    for turn in range(8):
        text = digest(
            text, user_messages(chatter(turn), f"I booked room B{turn}01.", *SMALL_TALK), 150
        )
    assert "TK4471902" in text and "B701" in text


def test_a_models_summary_is_kept_when_the_fallback_takes_over():
    assert digest(SUMMARY, user_messages(*map(chatter, range(20))), 200).startswith(SUMMARY)


def test_a_focus_steers_the_choice():
    messages = user_messages(
        *(f"I booked flight NH20{n} for Monday." for n in range(9)), "The soup needs more miso."
    )
    assert "miso" not in digest("", messages, 45)
    assert "miso" in digest("", messages, 45, focus="soup")


@given(st.lists(st.text(), max_size=8), st.text(), st.integers(0, 80))
def test_a_digest_never_exceeds_its_budget(texts, previous, budget):
    assert tokens.count(digest(previous, user_messages(*texts), budget)) <= budget
