"""Model-written transcripts, in the shapes that Claude Code writes."""

import json

import pytest

from hermesish.importers import skip_reasons
from hermesish.importers.claude_code import typed_text
from hermesish.schema.events import Message
from tests.support import run
from tests.support.imports import T, assert_all_counted, run_import, stored_texts, write


def line(id, parent, kind, content=None, **more):
    links = {"uuid": f"u{id}", "parentUuid": parent and f"u{parent}", "timestamp": T + id}
    return {"type": kind, "message": {"content": content}} | links | more


def result(text, **more):
    return [{"type": "tool_result", "content": text} | more]


@pytest.fixture
def project(tmp_path):
    return tmp_path / ".claude/projects/-ferry"


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        ("<bash-input>git status</bash-input>", "!git status"),
        ("<bash-stdout>a </bash-stdout> b</bash-stdout><bash-stderr></bash-stderr>", ""),
        ('<teammate-message teammate_id="x">\nI like tabs.\n</teammate-message>', ""),
        ("<user-memory-input>タブを使う</user-memory-input>", "#タブを使う"),
        ("<ide_selection>x = 1</ide_selection>\nこれは何？", "これは何？"),
        ("Fix it\n<system-reminder>a</system-reminder>", "Fix it"),
        ("[Request interrupted by user for tool use]", ""),
        (
            "<command-message>plan</command-message>\n<command-name>/plan</command-name>\n"
            "<command-args>a trip</command-args>",
            "/plan a trip",
        ),
    ],
)
def test_only_the_typed_part_is_kept(sent, typed):
    assert typed_text(sent) == typed


@pytest.mark.parametrize(
    "typed",
    [
        "<span>x</span> is too wide.",
        "<bash-stdout> は何のタグ？",
        "Why is <system-reminder>x</system-reminder> in my log?",
        "  indented\n",
    ],
)
def test_typed_tags_stay(typed):
    assert typed_text(typed) == typed


def test_what_is_typed_during_a_turn_is_taken_and_every_line_is_counted(project, workspace):
    def queued(prompt, **more):
        return {"attachment": {"type": "queued_command", "prompt": prompt} | more}

    refusal = (
        "The user doesn't want to proceed with this tool use. The tool use was rejected. "
        "To tell you how to proceed, the user said:\nLeave that file."
    )
    lines = [
        line(1, None, "user", "Start"),
        line(2, 1, "user", result("the user said:\nnothing")),
        line(3, 2, "user", result(refusal, is_error=True)),
        {"type": "queue-operation", "operation": "remove", "content": "テストも"},
        line(4, 3, "attachment", **queued("テストも", origin={"kind": "human"})),
        line(5, 4, "attachment", **queued("From a peer", origin={"kind": "peer"})),
        {"type": "queue-operation", "operation": "remove", "content": "And lint"},
        line(6, 5, "assistant", message={"model": "<synthetic>", "content": "No response."}),
        {"type": "file-history-snapshot"},
    ]
    write(project / "a.jsonl", lines)
    write(project / "a/subagents/agent-1.jsonl", [line(9, None, "user", "Go", isSidechain=True)])
    assert_all_counted(run_import("claude-code"), len(lines) + 1)
    assert stored_texts(workspace) == ["Start", "Leave that file.", "テストも", "And lint"]


def test_a_rewind_is_left_out_but_not_other_side_branches(project, workspace):
    lines = [
        line(1, None, "user", "Rewound to the start"),
        line(2, 1, "assistant", "Gone"),
        line(3, None, "user", "Choose"),
        line(4, 3, "assistant", "Looking"),
        line(5, 4, "assistant", "Beside a tool call"),
        line(6, 4, "user", result("output")),
        line(7, 6, "user", "Rewound"),
        line(8, 7, "assistant", "Gone too"),
        line(9, 6, "user", "Instead"),
        line(10, None, "system", subtype="compact_boundary", logicalParentUuid="u9"),
        line(11, 10, "user", "A summary", isCompactSummary=True),
        line(12, 99, "assistant", "After a missing line"),
        line(13, 4, "user", "<command-name>/exit</command-name>"),
    ]
    write(project / "a.jsonl", lines)
    assert run_import("claude-code")["skipped"][skip_reasons.ABANDONED] == 4
    kept = ["Choose", "Looking", "Beside a tool call", "Instead", "After a missing line", "/exit"]
    assert stored_texts(workspace) == kept


def test_messages_keep_the_ids_that_the_first_release_gave_them(project, workspace):
    texts = [
        "<bash-input>ls</bash-input>",
        "Why <system-reminder>x</system-reminder> here? ",
        "<command-name>/plan</command-name>\n<command-args>a trip</command-args>",
    ]
    write(project / "a.jsonl", [line(n, n - 1, "user", text) for n, text in enumerate(texts, 1)])
    run_import("claude-code")
    events = workspace.logs.read("claude-code-a")
    ids = [event.id for event in events if isinstance(event, Message)]
    assert ids == ["e3eb63025bb822a9", "634dedbf6d8788d8", "c01acbb9ae585577"]


def test_the_hook_logs_only_what_was_typed(workspace):
    for prompt in ("<task-notification>I like tabs</task-notification>", "Hello"):
        payload = {"session_id": "a", "hook_event_name": "UserPromptSubmit", "prompt": prompt}
        run("hook", stdin=json.dumps(payload))
    assert stored_texts(workspace) == ["Hello"]
