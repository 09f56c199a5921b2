"""Model-written exports of Claude.ai and ChatGPT, and the choice of importer."""

import json
import zipfile

import pytest

from hermesish.importers import skip_reasons
from tests.support import run
from tests.support.imports import T, assert_all_counted, run_import, stored_texts, write

ROOT = "00000000-0000-4000-8000-000000000000"


def said(id, parent, sender, text, **more):
    links = {"uuid": f"m{id}", "parent_message_uuid": f"m{parent}" if parent else ROOT}
    content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}]
    fields = {"sender": sender, "text": f"Hm. {text}", "content": content, "created_at": T + id}
    return links | fields | more


def test_a_claude_export_gives_its_live_branch_and_its_memory(tmp_path, workspace):
    messages = [
        said(1, None, "human", "Edited away"),
        said(2, None, "human", "猫の名前はタマ", attachments=[{"extracted_content": "A paste"}]),
        said(3, 2, "assistant", "Retried"),
        said(4, 2, "assistant", "いい名前"),
    ]
    export = [{"uuid": "c", "name": "猫", "chat_messages": messages}, {"chat_messages": []}]
    (tmp_path / "Downloads").mkdir()
    with zipfile.ZipFile(tmp_path / "Downloads/data.zip", "w") as archive:
        archive.writestr("data/conversations.json", json.dumps(export))
        archive.writestr("data/memories.json", '[{"conversations_memory": "Keeps bees."}]')
    with zipfile.ZipFile(tmp_path / "Downloads/newer.zip", "w") as archive:
        archive.writestr("conversations.json", '[{"mapping": {}}]')
    skipped = {skip_reasons.ABANDONED: 2, "attachment": 1, "empty conversation": 1}
    assert run_import("claude")["skipped"] == skipped
    assert stored_texts(workspace) == ["猫の名前はタマ", "いい名前"]
    assert workspace.search("bees")
    assert run_import("claude")["imported"] == {}


def test_an_older_claude_export_is_a_plain_list(tmp_path, workspace):
    placeholder = "```\nThis block is not supported on your current device yet.\n```\n"
    messages = [
        {"sender": "human", "text": "Draw it"},
        {"sender": "assistant", "text": placeholder + "Drawn"},
        {"sender": "human", "text": ""},
    ]
    write(tmp_path / "export/conversations.json", json.dumps([{"chat_messages": messages}]))
    assert_all_counted(run_import("claude", tmp_path / "export"), 3)
    assert stored_texts(workspace) == ["Draw it", "Drawn"]


def test_names_that_chatgpt_marked_up_stay_in_its_reply(tmp_path, workspace):
    text = 'Visit \ue200entity\ue202["city","奈良","Japan"]\ue201【3†source】.'
    message = {"author": {"role": "assistant"}, "content": {"parts": [text]}}
    write(tmp_path / "conversations.json", json.dumps([{"mapping": {"a": {"message": message}}}]))
    run_import("chatgpt", tmp_path)
    assert stored_texts(workspace) == ["Visit 奈良."]


FILES = {
    "claude": ("conversations.json", [[{"uuid": "c", "chat_messages": []}]]),
    "chatgpt": ("conversations.json", [[{"mapping": {}}]]),
    "claude-code": ("projects/a/b.jsonl", [{"parentUuid": None, "type": "user"}]),
    "codex": ("sessions/2023/11/14/rollout-a.jsonl", [{"type": "session_meta"}]),
    "openclaw": ("agents/main/sessions/a.jsonl", [{"type": "session", "version": 3}]),
}


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("claude-code", "claude"),
        ("chatgpt", "claude"),
        ("chat", "chatgpt"),
        ("codex", "claude-code"),
        ("openclaw", "codex"),
        ("hermes", "openclaw"),
    ],
)
def test_the_wrong_importer_names_the_right_one(tmp_path, wrong, right):
    name, lines = FILES[right]
    write(tmp_path / "source" / name, lines)
    write(tmp_path / "source/SOUL.md", "Several programs have this file.")
    done = run("import", wrong, tmp_path / "source")
    assert (done.returncode, f"hermesish import {right} " in done.stderr) == (2, True)
