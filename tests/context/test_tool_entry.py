import json

import pytest

from hermesish.context.transcript import transcript_entries
from hermesish.prompts import prompt
from hermesish.schema.events import Message, ToolCall
from tests.support import run
from tests.support.server import Say

PYTEST = """\
.F.                                                  [100%]
=================== FAILURES ===================
___________________ test_hours ___________________
    def test_hours():
>       assert parse("1h") == 3600
E       ValueError: unknown unit h
tests/test_parse.py:9: ValueError
=========== short test summary info ===========
FAILED tests/test_parse.py::test_hours - ValueError: unknown unit h
=========== 1 failed, 2 passed in 0.03s ==========="""


def shown(name, arguments, result):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    messages = [
        Message(role="assistant", text="", tool_calls=(ToolCall("1", name, text),)),
        Message(role="tool", text=result, name=name, tool_call_id="1"),
    ]
    (entry,) = transcript_entries(messages)
    return entry.text.split("\n")


def test_a_failed_test_run_shows_its_error_and_its_total():
    lines = shown("shell", {"command": "pytest"}, f"Error: exit status 1.\n{PYTEST}")
    assert lines[0] == "✗ shell pytest · exit status 1 · 10 lines"
    assert lines[1] == "  │ E       ValueError: unknown unit h"
    assert lines[-1] == "  │ 1 failed, 2 passed in 0.03s"


def test_a_stopped_command_says_so_briefly_and_shows_its_output():
    lines = shown("shell", {"command": "make"}, f"Error: {prompt('command-stopped')}\nearly")
    assert lines == ["✗ shell make · stopped before its end", "  │ early"]


@pytest.mark.parametrize(("command", "mark"), [("pytest | tail", "✗"), ("cat old.log", "✓")])
def test_a_failure_that_a_pipe_hides_is_marked_but_a_quoted_one_is_not(command, mark):
    assert shown("shell", {"command": command}, PYTEST)[0][0] == mark


def test_an_edit_in_an_older_log_is_shown_from_its_arguments():
    edit = {"path": "a.py", "old": "keep\n-- x\n", "new": "keep\n++ y\nz\n"}
    assert shown("edit_file", edit, "Wrote a.py.") == [
        *("✓ edit_file a.py · +2 −1", "  │ --- x", "  │ +++ y", "  │ +z")
    ]
    assert "+2" not in shown("edit_file", edit, "It is like that already.")[0]
    written = shown("write_file", {"path": "b", "content": "1\n2\n"}, "Wrote b.")
    assert written[0] == "✓ write_file b · 2 lines"


@pytest.mark.parametrize(
    "arguments", ["", "[erased]", "[1]", '{"path": [1, null]}', "[" * 50_000], ids=len
)
@pytest.mark.parametrize("name", ["shell", "edit_file", "todo", "grep", "tides"])
def test_malformed_or_erased_arguments_still_give_a_line(name, arguments):
    assert shown(name, arguments, "[erased]")[0].startswith(f"✓ {name}")


def test_results_find_their_calls_and_a_call_without_one_says_so():
    calls = tuple(ToolCall("same", "tides", json.dumps({"name": name})) for name in "abc")
    messages = [
        Message(role="assistant", text="", tool_calls=calls),
        Message(role="tool", text="high", tool_call_id="same"),
        Message(role="user", text="hurry", steering=True),
        Message(role="tool", text="Error: low", tool_call_id="same"),
        Message(role="user", text="next"),
    ]
    assert [entry.text for entry in transcript_entries(messages)] == [
        *("✓ tides a\n  │ high", "hurry", "✗ tides b · failed\n  │ low"),
        *("○ tides c · no result", "next"),
    ]


def test_line_mode_gives_the_same_marks_and_counts(server):

    write = "write_file", {"path": "a.txt", "content": "one\n"}
    server.script(Say(calls=[write, ("shell", {"command": "echo no; exit 2"})]), "Done.")
    done = run("--plain", "--mode", "auto", stdin="go\n")
    assert done.stdout == "Done.\n"
    assert "✓ write_file a.txt · +1 −0\n  │ +one\n" in done.stderr
    assert "✗ shell echo no; exit 2 · exit status 2\n  │ no\n" in done.stderr
