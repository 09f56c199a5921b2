"""Model-written rollouts, in the shapes that Codex CLI writes."""

import json

import pytest

from hermesish.importers import skip_reasons
from tests.support.imports import T, assert_all_counted, run_import, stored_texts, write, zstd

ONE, TWO = "0000000a-0000-7000-8000-000000000000", "0000000b-0000-7000-8000-000000000000"


def header(id, **more):
    return {"type": "session_meta", "payload": {"id": id, "source": "cli"} | more}


def event(kind, **more):
    return {"type": "event_msg", "payload": {"type": kind} | more}


def item(role, text):
    content = [{"type": "input_text" if role == "user" else "output_text", "text": text}]
    return {
        "type": "response_item",
        "payload": {"type": "message", "role": role, "content": content},
    }


def turn(question, answer):
    asked, answered = (
        event("user_message", message=question),
        event("agent_message", message=answer),
    )
    return [item("user", question), asked, answered, item("assistant", answer)]


def paginated_turn(question, answer):
    asked = {"type": "UserMessage", "content": [{"type": "text", "text": question}]}
    answered = {"type": "AgentMessage", "content": [{"type": "Text", "text": answer}]}
    return [item("user", question), *(event("item_completed", item=x) for x in (asked, answered))]


@pytest.fixture
def rollout(tmp_path):
    def save(name, lines, hour=1, first=0):
        path = (
            tmp_path / f".codex/sessions/2023/11/14/rollout-2023-11-14T0{hour}-00-00-{name}.jsonl"
        )
        numbered = enumerate(lines, first)
        write(
            path, [line | {"timestamp": T + hour * 3600 + n, "ordinal": n} for n, line in numbered]
        )
        return path

    return save


def test_only_typed_text_and_replies_are_taken(rollout, tmp_path, workspace):
    editor = "# Context from my IDE setup:\n\n## Active file: a.py\n\n## My request for Codex:\n"
    shell = "<user_shell_command>\n<command>\nls\n</command>\n<result>\na.py\n</result>"
    lines = [
        header(ONE),
        item("developer", "Be careful."),
        item("user", "<a_tag_of_a_later_version>I like tabs</a_tag_of_a_later_version>"),
        *turn(editor + "直して\n", "直しました<oai-mem-citation>MEMORY.md</oai-mem-citation>"),
        {"type": "response_item", "payload": {"type": "function_call_output", "output": "x"}},
        *turn("Withdrawn", "Gone"),
        event("thread_rolled_back", num_turns=1),
        item("user", shell),
        event("entered_review_mode"),
        event("user_message", message="Review the current code changes."),
        event("exited_review_mode"),
        *turn("<task>Tidy up</task>", "Done"),
    ]
    subagent = [header(TWO, source={"subagent": "review"}), *turn("Review", "Fine")]
    rollout(ONE, lines), rollout(TWO, subagent, hour=2)
    write(tmp_path / ".codex/session_index.jsonl", [{"id": ONE, "thread_name": "修正"}])
    write(tmp_path / ".codex/AGENTS.md", "Use uv.")
    report = run_import("codex")
    assert stored_texts(workspace) == [
        "直して",
        "直しました",
        "!ls",
        "<task>Tidy up</task>",
        "Done",
    ]
    assert [session.title for session in workspace.sessions()] == ["修正"]
    assert "Use uv." in (workspace.path / "AGENTS.md").read_text()
    assert_all_counted(report, len(lines) + len(subagent))
    assert run_import("codex")["imported"] == {}


def test_a_fork_adds_only_its_own_messages_even_after_its_parent_is_gone(rollout, workspace):
    lines = [header(ONE), *turn("Yes", "OK"), *turn("Yes", "OK")]
    parent = rollout(ONE, lines)
    rollout(TWO, [header(TWO, forked_from_id=ONE), *lines, *turn("Yes", "Forked")], hour=2)
    run_import("codex")
    parent.unlink()
    run_import("codex")
    assert stored_texts(workspace) == ["Yes", "OK", "Yes", "OK", "Yes", "Forked"]


def test_a_reverted_thread_goes_on_in_a_second_file(rollout, workspace):
    first = rollout(ONE, [header(ONE), *paginated_turn("Kept", "A"), *paginated_turn("Cut", "B")])
    first.with_suffix(".jsonl.zst").write_bytes(zstd.compress(first.read_bytes()))
    first.unlink()
    base = {"thread_id": ONE, "end_ordinal_exclusive": 4}
    lines = [header(ONE, history_base=base), *paginated_turn("Instead", "C")]
    rollout(f"{ONE}_{TWO}", lines, hour=2, first=4)
    report = run_import("codex")
    assert (report["imported"]["session"], report["skipped"][skip_reasons.UNDONE]) == (1, 2)
    assert stored_texts(workspace) == ["Kept", "A", "Instead", "C"]


def test_the_oldest_files_have_no_events(tmp_path, workspace):
    items = [
        item("user", "<environment_context>\n<cwd>/a</cwd>\n</environment_context>"),
        item("user", "# AGENTS.md instructions for /a\n\n<INSTRUCTIONS>\nUse uv.\n</INSTRUCTIONS>"),
        item("user", "Hello"),
        item("assistant", "Hi"),
    ]
    lines = [{"id": ONE, "timestamp": T}, *(line["payload"] for line in items)]
    (tmp_path / "old.jsonl").write_text("\r\n".join(map(json.dumps, lines)), "utf-16")
    run_import("codex", tmp_path / "old.jsonl")
    assert stored_texts(workspace) == ["Hello", "Hi"]
    assert workspace.sessions()[0].started.timestamp() == T
