import shutil
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermesish import Workspace
from hermesish.nlp.near_duplicates import is_near_duplicate, parse_statement
from hermesish.retrieval.parameters import bundled_parameters
from hermesish.schema.events import Message, Undo
from tests.support import chatter, json_lines, run


@pytest.fixture
def past_chats(store):
    store("My left knee hurts after running.", "Rest it for a few days.")
    store("The boiler is making a banging noise.", "Have it serviced.")
    store("夏休みの宿題が終わらない", "少しずつ進めましょう。")
    store("Thanks, hello, how are you?", "Fine, thanks.")


def store_daily(store, clock, *texts):
    for text in texts:
        clock.now += timedelta(days=1)
        store(text)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("my knee is hurting again", "My left knee hurts after running."),
        ("また宿題が終わらない", "夏休みの宿題が終わらない"),
        ("Thanks, hello, how are you?", None),
        ("Write a function that sorts a list", None),
        ("東京の天気を教えて", None),
        ("", None),
    ],
)
def test_in_a_new_workspace_only_what_is_relevant_comes_up(
    workspace, past_chats, message, expected
):
    assert next((hit.text for hit in workspace.recall(message)), None) == expected


def test_repeats_fold_with_their_count_and_free_the_other_places(workspace, store, clock):
    store("The physio gave me exercises for when my knee hurts from running.")
    first = clock.now + timedelta(days=1)
    store_daily(
        store, clock, *["My knee hurts after running", "knee hurt again after my run!"] * 60
    )
    repeated, other = sorted(
        workspace.recall("my knee hurts after running"), key=lambda hit: -hit.times
    )
    assert (repeated.times, other.times) == (120, 1)
    assert (repeated.first_seen.date(), repeated.last_seen.date()) == (
        first.date(),
        clock.now.date(),
    )
    assert [hit.times for hit in workspace.search("knee", 3)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("The wifi dropped again today", "wifi keeps dropping", True),
        ("My knee hurts. What should I do?", "my knee hurts again", True),
        ("今日もプールに行った", "またプールに行きました", True),
        ("Paid invoice 41", "Paid invoice 42", False),
        ("I ran two laps", "I ran 3 laps", False),
        ("The budget meeting is on Monday", "The budget meeting is on Tuesday", False),
        ("The nightly backup finished", "The nightly backup didn’t finish", False),
        ("宿題が終わった", "宿題が終わっていない", False),
        ("月曜日に予算会議がある", "火曜日に予算会議がある", False),
        ("Budget review lunch with Alice", "Budget review lunch with Bob", False),
        ("The nightly backup failed", "Has the nightly backup failed?", False),
    ],
)
def test_near_duplicates(one, other, same):
    assert is_near_duplicate(parse_statement(one), parse_statement(other)) is same


def test_a_fork_or_saying_it_twice_in_a_session_is_no_new_occasion(workspace, store, clock):
    log = store("The boiler is banging", "Oh dear", "The boiler is banging")
    workspace.logs.fork(log.id).close()
    assert workspace.recall("the boiler is banging again")[0].times == 1
    clock.now += timedelta(days=2)
    resumed = workspace.logs.open(log.id)
    resumed.append(Message(role="user", text="The boiler is banging"))
    resumed.close()
    assert workspace.recall("the boiler is banging again")[0].times == 2


def test_a_second_import_is_no_new_occasion(workspace, tmp_path):
    lines = (
        f'{{"time": "2026-01-0{day}", "role": "user", "text": "The boiler is banging"}}'
        for day in (1, 2, 3)
    )
    (tmp_path / "one.jsonl").write_text("\n".join(lines))
    shutil.copy(tmp_path / "one.jsonl", tmp_path / "two.jsonl")
    for name in ("one", "one", "two"):
        run("import", "chat", tmp_path / f"{name}.jsonl")
    (hit,) = json_lines(run("recall", "the boiler is banging again", "--json").stdout)
    assert hit["times"] == 3
    assert "3 times, 2026-01-01 to 2026-01-03  The boiler is" in run("memory", "stats").stdout


def test_as_of_a_time_later_messages_are_unseen(workspace, store, clock):
    store_daily(store, clock, *["The boiler is banging"] * 5)
    message = "the boiler is banging again"
    assert workspace.recall(message, now=clock.now - timedelta(days=2, hours=-1))[0].times == 3
    assert workspace.recall(message, now=clock.now - timedelta(days=9)) == []


def test_tool_output_and_what_was_undone_are_found_but_never_recalled(workspace):
    log = workspace.logs.create()
    log.append(Message(role="tool", text="The boiler is banging", name="fetch_url"))
    log.append(Undo(target=log.append(Message(role="user", text="My boiler is banging")).id))
    assert len(workspace.search("boiler")) == 2
    assert workspace.recall("the boiler is banging again") == []


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5)), min_size=3, max_size=25))
def test_deleting_the_cache_changes_no_result(tmp_path_factory, clock, steps):
    path = tmp_path_factory.mktemp("workspace")
    queries = ["garden harbour", "What about the violin and the kettle?", chatter(1, 20)]

    def results(workspace):
        return [(workspace.search(text, 5), workspace.recall(text, now=end)) for text in queries]

    end = clock.now + timedelta(days=1)
    with Workspace.open(path, clock=lambda: end) as workspace:
        logs = [workspace.logs.create() for _ in range(4)]
        for index, (session, seed) in enumerate(steps):
            logs[session].append(
                Message(role=["user", "assistant"][index % 2], text=chatter(seed, 20))
            )
            workspace.index.catch_up()
        before = results(workspace)
    shutil.rmtree(path / ".cache")
    with Workspace.open(path, clock=lambda: end) as workspace:
        assert results(workspace) == before


def test_a_low_content_reply_is_not_recalled_for_the_message_beside_it(workspace, store):
    store("My sister Hana lives in Sapporo.", "I see.")
    assert [hit.role for hit in workspace.recall("Where does my sister live?")] == ["user"]


@pytest.mark.parametrize(
    ("memory", "message", "is_recalled"),
    [
        ("My son Kenta is allergic to eggs", "Suggest a birthday cake for Kenta", True),
        ("息子の健太は卵アレルギーです", "健太の誕生日ケーキを考えて", True),
        ("Lantern uses Postgres 16", "Write a migration script for Lantern", True),
        ("My dog Max has bad hips", "Plan a weekend hike with Max", True),
        ("My dog Max has bad hips", "Write a function that gives the max of a list", False),
        ("新しいプロジェクトが始まった", "プロジェクト管理の本の書評を書いて", False),
    ],
)
def test_a_request_that_names_someone_brings_up_their_memories(
    workspace, memory, message, is_recalled, monkeypatch
):
    # So that only a name can get it through.
    for weights in (bundled_parameters().gate, bundled_parameters().profile_gate):
        monkeypatch.setitem(weights["words"], "bias", -100)
    workspace.remember(memory)
    assert [hit.text for hit in workspace.recall(message)] == [memory] * is_recalled
