import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermesish import Workspace
from hermesish.nlp.error_lines import find_errors
from hermesish.schema.events import Attachment, Message, ToolCall, Undo
from hermesish.store.work.records import read_work

FAILED = "Error: exit status 1.\n"
NO_YAML = FAILED + "Traceback (most recent call last):\nModuleNotFoundError: No module named 'yaml'"
EDIT = ("edit_file", {"path": "a.py", "old": "x = 1", "new": "x = 2"}, "Wrote a.py.")


def call_and_result(step):
    name, arguments, result = step if step[2:] else ("shell", {"command": step[0]}, step[1])
    return [
        Message(
            role="assistant", text="", tool_calls=(ToolCall("1", name, json.dumps(arguments)),)
        ),
        Message(role="tool", text=result, name=name, tool_call_id="1"),
    ]


def incidents(*steps):
    """A string is a user's message, a pair a command with its result, a triple any call."""
    events = [Message(role="user", text="Go")]
    for step in steps:
        if isinstance(step, str | Message):
            events.append(Message(role="user", text=step) if isinstance(step, str) else step)
        else:
            events += call_and_result(step)
    return read_work(events)[1]


def outcomes(*steps):
    return [(incident.ended, incident.fix) for incident in incidents(*steps)]


@pytest.mark.parametrize(
    ("steps", "fix"),
    [
        ([("pip install pyyaml", "ok"), ("python a.py", "ok")], "ran `pip install pyyaml`"),
        ([("pip install pyyaml && python a.py", "")], "ran `pip install pyyaml && python a.py`"),
        ([("uv run python a.py", "ok")], "ran `uv run python a.py`"),
        ([("PYTHONPATH=lib python a.py", "ok")], "ran `PYTHONPATH=lib python a.py`"),
        ([("python3 a.py", "ok")], "ran `python3 a.py`"),
        ([("cat a.py", "x"), ("python a.py", "ok")], "ran it again with no change"),
        (["Fix it", EDIT, ("python a.py | tail", "ok")], "edited a.py (`x = 1` → `x = 2`)"),
        (["I did something", ("python a.py", "ok")], ""),
        (
            [("pip install yml", "ok"), ("python a.py", NO_YAML), EDIT, ("python a.py", "ok")],
            "edited a.py (`x = 1` → `x = 2`)",
        ),
    ],
)
def test_what_ended_an_error(steps, fix):
    assert outcomes(("python a.py", NO_YAML), *steps) == [(True, fix)]


@pytest.mark.parametrize(
    "step",
    [
        ("python b.py", "ok"),
        ("python a.py 2>&1 | wc -l", "2"),
        ("python a.py", "Error: the user said no."),
        ("python --version", "3.12"),
        ("python a.py", "== 2 failed, 7 passed in 0.3s =="),
    ],
)
def test_what_does_not_end_an_error(step):
    assert not incidents(("python a.py", NO_YAML), step)[0].ended


def test_an_error_that_comes_back_in_the_turn_had_not_ended():
    hidden = ("python a.py | tail -1", "done")
    assert outcomes(("python a.py", NO_YAML), EDIT, hidden, ("python a.py", NO_YAML)) == [
        (False, "")
    ]


def test_the_users_own_commands_count():
    def typed(command, output):
        return Message(role="user", text=f"!{command}", attachments=(Attachment("out", output),))

    steps = typed("python a.py", NO_YAML), typed("uv add pyyaml", "ok"), typed("python a.py", "ok")
    assert outcomes(*steps) == [(True, "ran `uv add pyyaml`")]


def test_another_tool_is_fixed_by_other_arguments():
    failed = ("db__query", {"table": "user"}, "Error: relation user does not exist")
    assert outcomes(failed, ("db__query", {"table": "users"}, "3 rows")) == [
        (True, 'ran `db__query {"table": "users"}`')
    ]


def test_reading_about_an_error_is_not_meeting_it():
    assert outcomes(("cat old.log | grep Error", "KeyError: 'id'"), ("grep x a.py", FAILED)) == []


@pytest.mark.parametrize(
    "line",
    ["Error: migration 0042 failed", "File not found: a.csv", "error: 3 rows have a warning"],
)
def test_the_cause_is_found_among_warnings_and_summaries(line):
    output = f"a.py:3: DeprecationWarning: cannot last\n{line}\nmake: *** [all] Error 1"
    assert [error.text for error in find_errors(output, failed=True)] == [line]


def signatures(output):
    return [error.signature for error in find_errors(output, failed=True)]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a/b.c:12:3: error: expected ';'", "C:\\src\\main.c:7:19: error: expected ';'"),
        ("Mon Jan 5 09:00:01 lock held by pid 41", "Tue Feb 17 23:10:44 lock held by pid 9920"),
        (
            "2026-01-05T09:00:01Z ERROR job 3f9c1a7be2 hung",
            "2027-11-30T10:11:12Z ERROR job a01b22c hung",
        ),
        ("\x1b[31mOSError: port 80 is in use\x1b[0m", "OSError: port 8080 is in use"),
        (
            "エラー: /tmp/a/1.csv の 3 行目を読めません",
            "エラー: /home/b/2.csv の 120 行目を読めません",
        ),
    ],
)
def test_the_same_error_apart_from_numbers_times_and_paths(one, other):
    assert signatures(one) == signatures(other) != []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ImportError: No module named 'yaml'", "ImportError: No module named 'toml'"),
        ("ImportError: No module named 'a.db'", "ImportError: No module named 'b.db'"),
        ("Error: Cannot find module 'lodash/fp'", "Error: Cannot find module 'react/jsx'"),
        ("a.ts(1,1): error TS2304: Not so", "a.ts(1,1): error TS2305: Not so"),
        ("sh: /a/data.csv: No such file or directory", "sh: /a/key.pem: No such file or directory"),
        ("bash: line 1: rg2: command not found", "bash: line 1: jq: command not found"),
    ],
)
def test_different_errors(one, other):
    assert signatures(one) != signatures(other)


def test_a_message_that_could_have_any_cause_is_tied_to_its_command():
    one, other = incidents(*((f"sh {name}.sh", FAILED + "AssertionError") for name in "ab"))
    assert one.signature != other.signature


STEPS = st.sampled_from(
    ["Next", "undo", EDIT, ("python a.py", NO_YAML), ("python a.py", "ok"), ("pip install x", "ok")]
)


@settings(max_examples=25)
@given(steps=st.lists(STEPS, min_size=8, max_size=25))
def test_indexing_a_log_as_it_grows_gives_what_a_rebuild_does(tmp_path_factory, steps):
    def indexed(reader):
        records = "SELECT place, key, text FROM documents WHERE place < 0 ORDER BY place"
        errors = "SELECT signature, key, fix, ended FROM errors"
        return [reader.db.execute(query).fetchall() for query in (records, errors)]

    with Workspace.open(tmp_path_factory.mktemp("grown")) as workspace:
        log = workspace.logs.create()
        request = log.append(Message(role="user", text="Go"))
        for step in steps:
            if step == "undo":
                log.append(Undo(target=request.id))
            elif isinstance(step, str):
                request = log.append(Message(role="user", text=step))
            else:
                for message in call_and_result(step):
                    log.append(message)
            workspace.index.catch_up()
        log.close()
        grown = workspace.index.read(indexed)
        workspace.index.rebuild()
        assert grown == workspace.index.read(indexed)
