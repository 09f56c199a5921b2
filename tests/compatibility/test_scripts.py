"""What a script relies on beyond the names of commands and options."""

import json
from pathlib import Path

import pytest

from tests.compatibility.harness import (
    chat,
    install_released_workspace,
    json_of,
    output_of,
    run_cli,
)
from tests.support.server import Say, refuse


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [
        ("--version", 0),
        ("search nothing", 0),
        ("hook", 0),
        ("search", 2),
        ("search word --no-such-option", 2),
        ("--fork -p Hello", 2),
        ("--preset missing -p Hello", 2),
        ("memory show missing", 2),
        ("sessions show missing", 2),
        ("-p Hello", 1),
        ("doctor", 1),
    ],
)
def test_exit_codes_tell_failure_from_misuse(command, exit_code, server):
    server.script(refuse(401, "bad key"))
    assert run_cli(*command.split()).exit_code == exit_code


def test_shared_options_work_before_and_after_the_command():
    output_of("-w", "work", "memory", "add", "Owns", "a", "canoe")
    before = output_of("--json", "--workspace", "work", "memory", "list")
    (after,) = json_of("memory", "list", "-w", "work")
    assert json.loads(before)["text"] == after["text"] == "Owns a canoe"


def test_flags_win_over_the_environment_which_wins_over_the_file(server, monkeypatch):
    output_of("-p", "Hello")
    monkeypatch.setenv("HERMESISH_MODEL__NAME", "openai/environment")
    output_of("-p", "Hello")
    output_of("-p", "Hello", "-m", "openai/flag")
    assert [request["model"] for request in server.requests] == ["chat", "environment", "flag"]


def test_options_and_aliases_that_help_omits_are_accepted(server):
    install_released_workspace()
    output_of("skills", "remove", "ship", "--yes")
    assert json_of("skills", "list") == []
    assert "/resume" in chat("/?", "/compact", "/exit", "Never sent")[0]["reply"]
    chat("/q", "Never sent")
    assert server.sent() == []


@pytest.mark.parametrize(
    ("source", "variable"),
    [
        ("hermes", "HERMES_HOME"),
        ("openclaw", "OPENCLAW_STATE_DIR"),
        ("claude-code", "CLAUDE_CONFIG_DIR"),
    ],
)
def test_import_looks_where_the_other_programs_variable_points(
    source, variable, monkeypatch, tmp_path
):
    monkeypatch.setenv(variable, str(tmp_path / "elsewhere"))
    assert str(tmp_path / "elsewhere") in run_cli("import", source).stderr


def test_slash_commands_take_their_released_arguments(server):
    install_released_workspace()
    (session,) = [record for record in json_of("sessions", "list") if record["title"] == "Tools"]
    replies = {
        f"/resume {session['id']}": "Session",
        "/search bicycle": "4417",
        "/memory oolong": "oolong",
        "/graph Bicycle": "4417",
        "/context": "USER.md",
        "/threshold 60%": "60%",
        "/remember Owns a canoe": "canoe",
        "/history show": "cello",
        "/skills": "ship",
        "/usage": "openai/chat",
        "/export saved.md": "saved.md",
        "/model openai/other": "openai/other",
    }
    records = chat(*replies, "/forget canoe --yes")
    for (line, expected), record in zip(replies.items(), records, strict=False):
        assert expected in record["reply"], line
    assert "Lisbon" in Path("saved.md").read_text(encoding="utf-8")
    assert json_of("search", "canoe") == []


def test_a_pin_is_dropped_by_its_number(server):
    chat("/pin Feed the walrus", "/pin Water the fern", "/drop 1")
    assert [pin["text"] for pin in json_of("memory", "list", "--pinned")] == ["Water the fern"]


def test_the_chat_tools_act_on_their_released_arguments(server, monkeypatch, home):
    monkeypatch.setenv("HERMESISH_TOOLS__APPROVAL", "auto")
    install_released_workspace()
    calls = [
        ("memory", {"action": "replace", "target": "user", "text": "Keeps hens", "old": "bees"}),
        ("skill", {"action": "patch", "name": "ship", "old": "Tag the", "new": "Sign the"}),
        ("skill", {"action": "view", "name": "ship"}),
        ("search_sessions", {"query": "bicycle"}),
        ("write_file", {"path": "fruit.txt", "content": "apples"}),
        ("edit_file", {"path": "fruit.txt", "old": "apples", "new": "pears"}),
        ("read_file", {"path": "fruit.txt"}),
        ("shell", {"command": "echo plums", "timeout": 10}),
    ]
    server.script(Say(calls=calls))
    output_of("-p", "Go ahead")
    results = [message["content"] for message in server.sent()[-1]["messages"][-len(calls) :]]
    assert "Keeps hens" in (home / "workspace" / "USER.md").read_text()
    assert "Sign the commit" in results[2] and "4417" in results[3]
    assert Path("fruit.txt").read_text() == "pears"
    assert "pears" in results[6] and "plums" in results[7]


def test_the_hook_logs_a_prompt_and_its_reply():
    for fields in (
        {"hook_event_name": "UserPromptSubmit", "prompt": "Hello"},
        {"hook_event_name": "Stop", "last_assistant_message": "Good morning."},
    ):
        assert output_of("hook", stdin=json.dumps({"session_id": "one"} | fields)) == ""
    (session,) = json_of("sessions", "list")
    assert (session["id"], session["messages"]) == ("claude-code-one", 2)
