import shutil
from datetime import timedelta
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermesish import Workspace
from hermesish.errors import UsageError
from hermesish.memory import feedback
from hermesish.memory.state import MemoryState
from hermesish.retrieval.request import RECALLABLE, RecallOptions
from hermesish.schema.journal import RecallFeedback
from hermesish.schema.results import EMOTIONS
from tests.support import files_holding, json_lines, run

QUERY = "How did the Lantern migration go again?"


def give_feedback(workspace, id, outcome, times=1):
    for number in range(times):
        workspace.long_term.journal.append(
            RecallFeedback(recall=f"{id}{number}", outcomes={id: outcome})
        )


def test_a_repeat_adds_an_occurrence_and_no_memory(workspace, clock):
    for text in (
        "I am allergic to shellfish",
        "i am allergic to shellfish.",
        "I am allergic to shellfish",
    ):
        clock.now += timedelta(days=3)
        memory = workspace.remember(text)
    assert (len(workspace.memories()), memory.times) == (1, 3)
    assert workspace.recall("Am I allergic to shellfish?")[0].times == 3


def test_a_correction_is_current_and_the_old_text_stays_as_dated_history(workspace, clock):
    old = workspace.remember("I live in a flat in Osaka")
    then, clock.now = clock.now, clock.now + timedelta(days=9)
    workspace.long_term.correct(old.id[:6], "I live in a flat in Tokyo", None)
    (new,) = workspace.memories()
    assert new.history == ((old.time, old.text),)
    assert [hit.text for hit in workspace.recall("Where is my flat again?")] == [new.text]
    assert [hit.text for hit in workspace.recall("Where is my flat again?", now=then)] == [old.text]
    assert [hit.superseded_by for hit in workspace.search("flat")] == [None, new.text]


def test_namespaces_filter_and_page(workspace):
    for number in range(5):
        workspace.remember(f"Lantern step {number}", namespace="projects/lantern")
    workspace.remember("Lantern bores me", namespace="/preferences")
    page = workspace.memories("/projects", limit=2, offset=1)
    assert [memory.text for memory in page] == ["Lantern step 3", "Lantern step 2"]
    assert workspace.memories("/proj") == []
    assert [hit.text for hit in workspace.search("lantern", namespace="/preferences")] == [
        "Lantern bores me"
    ]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"emotions": {"sadnes": 1}}, "Did you mean sadness"),
        ({"emotions": {"joy": 7}}, "from 0 to 1"),
        ({"scenes": ["office"]}, "one of the scenes"),
        ({"namespace": "/"}, "such as /facts"),
    ],
)
def test_bad_tags_are_refused_by_name(workspace, given, cause):
    with pytest.raises(UsageError, match=cause):
        workspace.remember("anything", **given)


def test_a_key_is_masked_in_a_memory(workspace):
    key = "sk-ant-api03-AbCdEf0123456789AbCdEf0123456789"
    workspace.remember(f"The staging key is {key}")
    assert files_holding(workspace.path, key) == []


def test_without_embeddings_emotions_are_neutral_and_the_rest_is_estimated(workspace):
    tags = workspace.feel("Urgent: we decided that the deadline for the project is Friday")
    assert set(tags.emotions) == set(EMOTIONS)
    assert len(set(tags.emotions.values())) == 1
    assert 0 < tags.intensity < 0.5
    plain = workspace.feel("A cup of tea")
    assert (tags.urgency > plain.urgency, tags.importance > plain.importance) == (True, True)
    assert tags.scenes == ("work",)


def test_an_emotional_memory_ranks_above_routine_ones(workspace):
    workspace.remember("The Lantern migration destroyed customer data", emotions={"sadness": 0.9})
    for topic in (
        "budget",
        "schedule",
        "staffing",
        "naming",
        "testing",
        "docs",
        "logo",
        "risk",
        "scope",
    ):
        workspace.remember(
            f"The Lantern migration meeting covered {topic}", emotions={"trust": 0.2}
        )
    assert "destroyed" in workspace.recall(QUERY)[0].text
    assert workspace.recall(QUERY)[0].why["emotion"] > 0


def test_decay_reorders_but_never_gates_out_a_strong_match(workspace, clock):
    workspace.remember("The Lantern migration used script 1")
    clock.now += timedelta(days=3000)
    workspace.remember("The Lantern migration used script 2")
    new, old = workspace.recall(QUERY)
    assert (new.text[-1], old.text[-1], old.why["age"] < new.why.get("age", 0)) == ("2", "1", True)


@pytest.mark.parametrize(
    ("uses", "pinned", "importance", "days"),
    [
        (0, False, 0.3, 30),
        (5, False, 0.3, 30),
        (6, False, 0.3, 45),
        (0, True, 0.3, 156),  # Pinning also makes it important.
        (0, False, 1, 90),
    ],
)
def test_a_memorys_half_life(workspace, clock, uses, pinned, importance, days):
    id = workspace.remember("The gate code is 4471", importance=importance).id
    give_feedback(workspace, id, "used", uses)
    if pinned:
        workspace.long_term.pin(id)
    assert workspace.memory(id).retention == 1
    clock.now += timedelta(days=days)
    assert workspace.memory(id).retention == 0.5


def test_feedback_reorders_and_survives_deleting_the_cache(workspace, clock):
    ids = [workspace.remember(f"The Lantern migration used script {n}").id for n in (1, 2, 3)]
    for id, outcome in zip(ids, ("used", "ignored", "rejected"), strict=True):
        give_feedback(workspace, id, outcome)
    shutil.rmtree(workspace.path / ".cache")
    with Workspace.open(clock=clock) as reopened:
        assert [hit.id for hit in reopened.recall(QUERY)] == ids


@pytest.mark.parametrize(
    ("reply", "after", "expected"),
    [
        ("Last time the plumber bled the radiators.", "", "used"),
        ("Call someone.", "Right, the plumber bled the radiators then", "used"),
        ("A banging boiler is no fun.", "Thanks", "ignored"),
        ("The plumber bled the radiators.", "That’s not relevant", "rejected"),
        ("", "それは関係ないよ", "rejected"),
    ],
)
def test_a_recall_is_classified_by_what_follows_it(reply, after, expected):
    recalled = "The boiler was banging until the plumber bled the radiators"
    assert feedback.classify_outcome(recalled, "The boiler is banging", reply, after) == expected


def test_use_scales_emotions_and_only_the_user_changes_the_dominant_one(workspace):
    id = workspace.remember("The exam", emotions={"fear": 0.6, "sadness": 0.3}).id
    give_feedback(workspace, id, "used", 20)
    emotions = workspace.memory(id).tags.emotions
    assert emotions["fear"] > 0.6
    assert emotions["fear"] / emotions["sadness"] == pytest.approx(2, abs=0.01)
    workspace.long_term.correct(id, None, {"joy": 0.7})
    assert workspace.memory(id).tags.dominant == "joy"


@pytest.mark.parametrize("outcome", ["used", "ignored", "rejected"])
def test_long_feedback_keeps_strong_and_mild_emotions_apart(workspace, outcome):
    ids = [
        workspace.remember(text, emotions={"fear": level}).id
        for text, level in (("The exam", 0.9), ("The queue", 0.3))
    ]
    for id in ids:
        give_feedback(workspace, id, outcome, 100)
    strong, mild = (workspace.memory(id).tags.emotions["fear"] for id in ids)
    assert 0.1 < mild < strong / 2 <= 0.5


def test_heavy_use_does_not_lift_a_memory_over_a_better_match(workspace):
    favourite = workspace.remember("The Lantern office has a roof garden")
    answer = workspace.remember("The gate code at the Lantern office is 4471")
    give_feedback(workspace, favourite.id, "used", 100)
    assert workspace.recall("What is the gate code at the Lantern office?")[0].id == answer.id


def test_the_last_hit_is_varied_more_often_when_recent_recalls_share_an_emotion(workspace):
    for number in range(3):
        workspace.remember(f"The Lantern migration failed {number} times", emotions={"sadness": 1})
    workspace.remember("The Lantern migration won a prize", emotions={"joy": 0.6})

    def joyful_in_100_recalls(recent):
        entry = RecallFeedback(recall=str(recent), outcomes={}, feelings=recent * 50)
        workspace.long_term.journal.append(entry)
        request, options = workspace.search_request(QUERY), RecallOptions(rng=Random(1))
        last = [workspace.retriever.recall(request, RECALLABLE, options)[-1] for _ in range(100)]
        return sum(hit.emotion == "joy" for hit in last)

    varied = joyful_in_100_recalls(("sadness", *(name for name in EMOTIONS if name != "joy")))
    few = joyful_in_100_recalls(("sadness", "sadness", "fear", "anger"))
    monotonous = joyful_in_100_recalls(("sadness",))
    assert 0 < varied < few < monotonous < 50


def test_two_hops_bring_in_a_linked_memory_and_the_graph_draws_it(workspace):
    for text in (
        "Priya leads the work on Lantern",
        "Lantern is stored in Postgres",
        "I like Verdi",
    ):
        run("memory", "add", text)
    assert [hit.text for hit in workspace.recall("I am having lunch with Priya again")] == [
        "Priya leads the work on Lantern",
        "Lantern is stored in Postgres",
    ]
    assert run("memory", "graph", "priya").stdout.split("\n")[:3] == [
        "Priya",
        "└─ Priya leads the work on Lantern",
        "   └─ Lantern ─ Lantern is stored in Postgres",
    ]


def test_the_command_line_adds_shows_corrects_and_pins(home):
    (added,) = json_lines(
        run("memory", "add", "猫の名前はタマ", "--emotion", "joy=0.9", "--json").stdout
    )
    run("memory", "pin", added["id"])
    run("memory", "correct", added["id"], "猫の名前はミケ")
    (pinned,) = json_lines(run("memory", "list", "--pinned", "--json").stdout)
    shown = run("memory", "show", pinned["id"]).stdout
    assert ["ミケ" in shown, "タマ" in shown, "joy 0.90" in shown] == [True] * 3
    assert run("memory", "show", "nothing").returncode == 2


def test_the_amygdala_preset_ranks_without_word_or_context_scores(workspace, write_config):
    write_config('preset = "amygdala"')
    workspace.remember("The Lantern migration ended", emotions={"fear": 1}, importance=1)
    assert {"words", "context"}.isdisjoint(why := workspace.recall(QUERY)[0].why)
    assert (why["emotion"], why["importance"]) == (0.3, 0.25)


@given(st.lists(st.tuples(st.sampled_from("rst"), st.sampled_from("ab"), st.booleans())))
def test_incremental_updates_give_the_same_state_as_a_full_replay(steps):
    entries, state = [], MemoryState()
    for index, (recall, hit, was_used) in enumerate(steps):
        outcomes, time = (
            {hit: "used" if was_used else "rejected"},
            f"2026-01-01T00:00:{index % 60:02}",
        )
        entries = [
            *entries,
            RecallFeedback(time=time, recall=recall, outcomes=outcomes, feelings=(hit,)),
        ]
        before, older = state.recall_stats(hit), state
        state = state.updated(entries)
        assert older.recall_stats(hit) == before
    replayed = MemoryState(entries)
    assert [*map(state.recall_stats, "ab"), state.recent_emotions] == [
        *map(replayed.recall_stats, "ab"),
        replayed.recent_emotions,
    ]
