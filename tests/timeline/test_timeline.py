import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from hermesish.integrations.hook import handle_event
from hermesish.llm import tokens
from hermesish.nlp.periods import parse_period
from hermesish.schema.events import Message, Undo
from hermesish.schema.journal import Erase
from hermesish.timeline.listing import format_page
from tests.support import chatter, files_holding, json_lines, run
from tests.support.server import Say

MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)  # Of the week before the clock's.
TOPICS = {
    "boiler": "The boiler in the cellar is banging, can you find a plumber?",
    "passport": "Hi there! My passport expires in June and I need the renewal form.",
    "確定申告": "確定申告の医療費控除について教えて",
    "sourdough": "Why does my sourdough collapse in the oven?",
    "invoice": "Draft an invoice for the Halvorsen translation job",
    "京都": "京都の旅館を二泊で予約したい",
    "violin": "My violin keeps slipping out of tune in cold weather",
}


@pytest.fixture
def week(workspace):
    for day, text in enumerate(TOPICS.values()):
        for minute, said in enumerate(["hello", "Hello!", text, "Here it is.", "thanks", "Bye."]):
            role, time = ("user", "assistant")[minute % 2], MONDAY + timedelta(day, 60 * minute)
            workspace.record(f"day{day}", role, said, time=time)
    workspace.record("before", "user", "The walrus escaped", time=MONDAY - timedelta(hours=10))
    workspace.record("after", "user", "The walrus came back", time=MONDAY + timedelta(7))


def entries(workspace, period):
    timeline = workspace.timeline(parse_period(period, workspace.clock()))
    return [timeline.entry(session) for session in timeline.sessions(timeline.period)]


def recalled_lines(workspace, text, window=8192):
    _, lines = workspace.recall_for_prompt(text, window=window, excluded_ids=frozenset())
    return "\n".join(f"- {hit.line}" for hit in lines)


def test_the_command_lists_each_session_with_a_gist(week):
    found = json_lines(run("timeline", "2026-03-02", "to", "2026-03-08", "--json").stdout)
    assert [entry["session"] for entry in found] == [f"day{day}" for day in range(7)]
    assert found[1] == {
        "session": "day1",
        "time": "2026-03-03T09:00:00+00:00",
        "title": "hello",
        "folder": None,
        "gist": "My passport expires in June and I need the renewal form.",
        "messages": 6,
    }
    assert run("timeline", "2026年3月4日").stdout == (
        f"Wed 2026-03-04\n  09:00  day2  6 messages  hello\n    {TOPICS['確定申告']}\n"
    )
    empty, refused = run("timeline", "2019", "--json"), run("timeline", "whenever")
    assert (empty.returncode, empty.stdout, refused.returncode) == (0, "", 2)
    assert "no messages from 2019-01-01 to 2019-12-31" in empty.stderr
    assert "not “whenever”" in refused.stderr


def test_the_slash_command_needs_no_model(week):
    shown = run("--plain", stdin="/timeline March 2-8 2026\n").stdout
    assert all(topic in shown for topic in TOPICS)
    assert "walrus" not in shown


def test_days_are_those_of_the_users_zone(workspace, monkeypatch):
    workspace.record("late", "user", TOPICS["boiler"], time=MONDAY.replace(hour=20))
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert run("timeline", "2026-03-02").stdout == ""
    assert run("timeline", "2026-03-03").stdout.startswith("Tue 2026-03-03\n  05:00  late")


def test_a_session_that_spans_days_gives_what_was_said_in_the_period(workspace, clock):
    for day, topic in ((-3, "boiler"), (1, "sourdough"), (3, "violin"), (9, "invoice")):
        workspace.record("long", "user", TOPICS[topic], time=MONDAY + timedelta(day))
    (entry,) = entries(workspace, "last week")
    assert entry.gist == f"{TOPICS['sourdough']} / {TOPICS['violin']}"
    assert (entry.time, entry.messages) == (MONDAY + timedelta(1), 2)
    page = format_page(workspace.timeline(parse_period("last week", clock())))
    assert re.search(r"(?s)Tue 2026-03-03.*sourdough.*Thu 2026-03-05.*violin", page)
    assert entries(workspace, "2026-03-04") == []


def test_the_reply_stands_in_where_the_user_said_nothing_of_note(workspace, store):
    store("go on", "The migration to Postgres finished without errors.")
    store("thanks")
    assert [entry.gist for entry in entries(workspace, "today")] == [
        "(assistant) The migration to Postgres finished without errors.",
        "thanks",
    ]


def test_a_recorded_folder_is_given(workspace, store):
    path = store(TOPICS["boiler"]).path
    header, rest = path.read_text().split("\n", 1)
    path.write_text(json.dumps(json.loads(header) | {"folder": "/srv/house"}) + "\n" + rest)
    assert entries(workspace, "today")[0].folder == "/srv/house"


def test_a_fork_gives_only_what_it_added(workspace, store):
    original = store(TOPICS["boiler"])
    workspace.logs.fork(original.id).close()
    fork = workspace.logs.fork(original.id)
    fork.append(Message(role="user", text=TOPICS["violin"]))
    fork.close()
    assert [(entry.session, entry.gist) for entry in entries(workspace, "today")] == [
        (original.id, TOPICS["boiler"]),
        (fork.id, TOPICS["violin"]),
    ]


def test_undone_and_erased_text_is_in_no_gist_or_title(workspace, store):
    for later in ([], [TOPICS["violin"]]):
        log = store(TOPICS["boiler"], "Call the plumber.")
        log.append(Undo(target=log.events[1].id))
        for text in later:
            log.append(Message(role="user", text=text))
        log.close()
    store(TOPICS["invoice"], "Done.", TOPICS["sourdough"])
    workspace.forget("Halvorsen")
    assert [(entry.title, entry.gist) for entry in entries(workspace, "today")] == [
        (TOPICS[topic], TOPICS[topic]) for topic in ("violin", "sourdough")
    ]


@pytest.mark.parametrize("question", ["What did we do last week?", "先週何したっけ"])
async def test_a_question_about_a_period_gets_every_day(week, agent, server, question):
    await agent.send(question)
    for day, topic in enumerate(TOPICS):
        assert re.search(f"{MONDAY + timedelta(day):%a %F}: .*{topic}", server.last)
    assert not re.search("thanks|hello|walrus|Left out", server.last)


async def test_this_week_is_not_taken_to_point_at_the_previous_message(week, agent, server):
    await agent.send("Which telescope suits a beginner?")
    await agent.send("what did we do this week")
    assert [hit.text for hit in agent.session.recalled] == ["The walrus came back"]


async def test_a_recap_neither_blocks_nor_weakens_later_recall(week, agent, server, workspace):
    await agent.send("What did we do last week?")
    await agent.send("What did I say about my violin slipping out of tune?")
    assert f"the user said: {TOPICS['violin']}" in server.last
    assert not any(
        json.loads(line).get("outcomes")
        for path in workspace.path.glob("journal/*")
        for line in path.read_text().splitlines()
    )


async def test_a_recap_is_not_the_gist_of_a_later_one(week, agent, server, workspace):
    server.script("You asked about the boiler, the passport and the Halvorsen invoice.")
    await agent.send("Could you summarise the highlights of last week?")
    await agent.send("Which telescope suits a beginner?")
    assert entries(workspace, "today")[0].gist == "Which telescope suits a beginner?"


async def test_an_erase_known_only_by_id_removes_the_recalled_excerpt(week, agent, workspace):
    await agent.send("What did we do last week?")
    await agent.close()
    workspace.long_term.journal.append(Erase(ids=(workspace.search("Halvorsen")[0].id,)))
    assert "Halvorsen" not in recalled_lines(workspace, "What did we do last week?")
    workspace.eraser.catch_up()
    assert files_holding(workspace.path, "Halvorsen") == []


def test_the_rest_of_the_message_is_recalled_as_usual(week, workspace):
    lines = recalled_lines(workspace, "The walrus escaped again. What did we do last week?")
    assert all(topic in lines for topic in [*TOPICS, "the user said: The walrus"])


def test_an_empty_period_is_said_to_be_empty_unless_it_is_before_the_history(week, workspace):
    assert "no other chats" in recalled_lines(workspace, "what did we do yesterday")
    assert recalled_lines(workspace, "What happened in 1989?") == ""


def test_recall_and_the_hook_give_the_same_days(week, workspace):
    hits = workspace.recall("what did we do this week", now=MONDAY + timedelta(1, 3600))
    assert [hit.session for hit in hits] == ["day0", "day1"]
    payload = {"hook_event_name": "UserPromptSubmit", "prompt": "recap last week"}
    context = handle_event(workspace, payload)["hookSpecificOutput"]["additionalContext"]
    assert all(topic in context for topic in TOPICS)


def test_hundreds_of_sessions_stay_within_the_budget(workspace, clock):
    for number in range(210):
        text = chatter(number) if number % 2 else TOPICS["確定申告"] * 9
        workspace.record(f"s{number}", "user", text, time=MONDAY + timedelta(number % 7, number))
    for window in (2048, 4096, 200_000):
        lines = recalled_lines(workspace, "What did we do last week?", window)
        assert tokens.count(lines) <= min(800, window // 10) - 45
        days = re.findall(r"- \w+ (\S+): ", lines)
        if window > 2048:
            assert len(set(days)) == 7
            assert f"Left out: {210 - len(days)} shorter sessions" in lines
        else:
            assert f"Left out: {7 - len(days)} of the 7 days" in lines
    page = format_page(workspace.timeline(parse_period("last week", clock())))
    assert "Left out: 110 shorter sessions" in page
    assert len(entries(workspace, "last week")) == 210


def test_every_day_of_a_month_fits(workspace):
    for day in range(1, 32):
        workspace.record("diary", "user", chatter(day), time=MONDAY.replace(month=1, day=day))
    lines = recalled_lines(workspace, "what did we talk about in January?", 8000)
    assert len(set(re.findall(r"- \w+ (\S+): ", lines))) == 31
    assert tokens.count(lines) <= 755


def test_more_days_than_fit_are_sampled_from_first_to_last(workspace):
    for day in range(90):
        workspace.record("diary", "user", chatter(day), time=MONDAY - timedelta(100 + day))
    lines = recalled_lines(workspace, "recap last year")
    days = re.findall(r"- \w+ (\S+): ", lines)
    assert (days[0], days[-1]) == ("2025-08-25", "2025-11-22")
    assert f"Left out: {90 - len(set(days))} of the 90 days" in lines


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"since": "2026-03-02", "until": "2026-03-08"}, list(TOPICS)),
        ({"query": "what we did", "since": "2026-03-07", "until": "last week"}, ["京都", "violin"]),
        ({"query": "last week"}, list(TOPICS)),
        ({"query": "先週何をした？"}, list(TOPICS)),
        ({"query": "walrus", "since": "2026-03-02T00:00:00Z"}, ["came back"]),
        ({"query": "walrus", "until": "2026-03-02"}, ["escaped"]),
        ({"query": "", "since": "whenever"}, ["Error: since takes a date"]),
    ],
)
async def test_the_search_tool_takes_dates(week, agent, server, arguments, expected):
    server.script(Say(calls=[("search_sessions", arguments)]))
    await agent.send("Have a look")
    (result,) = (message.text for message in agent.conversation.messages if message.role == "tool")
    known = [*TOPICS, "came back", "escaped", "Error: since takes a date"]
    assert [text for text in known if text in result] == expected
