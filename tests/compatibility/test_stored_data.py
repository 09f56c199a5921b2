"""Files that the release wrote."""

import json

from tests.compatibility.harness import (
    RELEASE,
    install_released_workspace,
    json_of,
    output_of,
    recorded,
    restricted_to,
    run_cli,
    stored_lines,
)
from tests.compatibility.scenario import FACT, listings, next_requests


def test_the_workspace_has_every_released_type_of_line():
    folder = RELEASE / "workspace"
    assert {line["type"] for line in stored_lines(folder / "sessions")} == {
        *("session", "message", "context", "recall", "call", "compression", "excerpt", "overflow"),
        *("pin", "drop", "threshold", "clear", "undo", "title", "error"),
    }
    assert {line["type"] for line in stored_lines(folder / "journal")} == {
        *("remember", "feedback", "reinterpret", "pin", "unpin", "erase", "call", "change"),
        *("settle", "skill", "reviewed"),
    }


def test_the_workspace_lists_the_same_sessions_memories_changes_skills_and_usage():
    install_released_workspace()
    expected = recorded("listings.json")
    assert restricted_to(expected, listings()) == expected


def test_every_log_line_is_read_with_all_its_keys_and_no_warning():
    folder = install_released_workspace()
    assert run_cli("reindex").stderr == ""
    shown = [
        line
        for log in sorted((folder / "sessions").glob("*.jsonl"))
        for line in json_of("sessions", "show", log.stem)
    ]
    expected = stored_lines(RELEASE / "workspace" / "sessions")
    for line in expected:
        line.pop("erased", None)  # A mark in the file, which the release did not print either.
    assert restricted_to(expected, shown) == expected


async def test_each_session_resumes_with_the_same_messages(server):
    install_released_workspace()
    assert await next_requests(server) == recorded("next-requests.json")


def test_continuing_a_session_only_appends_to_the_stored_files(server, home):
    folder = install_released_workspace()
    # A session from another machine would be forked, so mark these as this machine's.
    output_of("-w", "other", "-p", "Hello")
    machine = stored_lines(home / "workspace-other" / "sessions")[0]["machine"]
    released_machine = stored_lines(folder / "sessions")[0]["machine"]
    logs = list((folder / "sessions").glob("*.jsonl"))
    for log in logs:
        log.write_bytes(log.read_bytes().replace(released_machine.encode(), machine.encode()))
    before = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    for log in logs:
        assert output_of("-r", log.stem, "-p", "Still there?") == "Noted.\n"
        assert b"Still there?" in log.read_bytes()
    assert [file for file, data in before.items() if not file.read_bytes().startswith(data)] == []


def test_a_stored_proposal_is_accepted_and_a_stored_change_undone():
    profile = install_released_workspace() / "USER.md"
    changes = {
        change["state"]: change["id"]
        for change in recorded("listings.json")["history"]
        if change["path"] == "USER.md"
    }
    output_of("history", "accept", changes["proposed"])
    output_of("history", "undo", changes["applied"])
    assert "Plays the cello" in profile.read_text() and "Keeps bees" not in profile.read_text()


def test_a_backup_is_restored():
    output_of("restore", RELEASE / "backup.zip")
    assert [memory["text"] for memory in json_of("memory", "list")] == [FACT]


def test_fitted_weights_are_accepted_and_decide_what_is_recalled(tmp_path):
    def measure(weights):
        figures = json_of("lab", "recall", RELEASE / "probes", "--words", "--weights", weights)
        return sum(figure["value"] for figure in figures)

    strict = recorded("weights.json")
    for gate in strict["gate"].values():
        gate["bias"] = -1000
    (tmp_path / "strict.json").write_text(json.dumps(strict))
    assert measure(RELEASE / "weights.json") > measure(tmp_path / "strict.json")
