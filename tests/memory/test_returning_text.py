"""Erased text stays erased through a merge or a restore, and what is left is named."""

import hashlib
import json
import os
import subprocess
import zipfile

import pytest

from hermesish import Workspace
from hermesish.integrations.backup import back_up, restore_backup
from hermesish.schema.events import Message
from tests.support import HERMESISH, files_holding

SECRET = "zanzibarquux"
LINE = f"- my codeword is {SECRET}\n"


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Sync")


def reopen(path):
    warnings = []
    Workspace.open(path, on_warning=warnings.append).close()
    return "\n".join(warnings)


def holding(folder):
    return [path for path in files_holding(folder, SECRET) if ".git" not in path.parts]


@pytest.fixture
def clone(workspace, tmp_path):
    """Another clone, which adds to USER.md and to a session while the first one erases."""
    (workspace.path / "USER.md").write_text(f"- tea\n{LINE}")
    workspace.record("chat", "user", f"it is {SECRET}")
    git(workspace.path, "init")
    commit(workspace.path)
    git(tmp_path, "clone", workspace.path, other := tmp_path / "other")
    with Workspace.open(other) as second:
        second.file_history.change(other / "USER.md", lambda text: f"{text}- cats\n", "", "agent")
        second.record("chat", "user", "a walrus")
    for journal in (other / "journal").iterdir():
        journal.rename(journal.with_stem("other"))
    commit(other)
    workspace.forget(SECRET)
    commit(workspace.path)
    return other


@pytest.mark.parametrize("merged_by_eraser", [True, False])
def test_what_a_union_merge_brings_back_is_erased_on_both(workspace, clone, merged_by_eraser):
    first, second = (workspace.path, clone) if merged_by_eraser else (clone, workspace.path)
    git(first, "pull", "--no-rebase", "--no-edit", second)
    git(second, "pull", "--no-rebase", "--no-edit", first)
    for folder in (first, second):
        assert LINE in (folder / "USER.md").read_text()
        assert "erased again" in reopen(folder)
        assert ((folder / "USER.md").read_text(), holding(folder)) == ("- tea\n- cats\n", [])
    messages = [event for event in workspace.logs.read("chat") if isinstance(event, Message)]
    assert [message.text for message in messages] == ["[erased]", "a walrus"]


async def test_a_merge_during_a_chat_does_not_reach_the_model(workspace, clone, agent, server):
    await agent.send("Hello")
    git(workspace.path, "pull", "--no-rebase", "--no-edit", clone)
    await agent.send("Hello again")
    assert ("cats" in server.last, SECRET in server.last) == (True, False)


@pytest.mark.parametrize("committed", [True, False])
def test_a_line_that_is_typed_again_is_kept_and_named(workspace, clone, committed):
    (workspace.path / "USER.md").write_text(f"- tea\n{LINE}")
    if committed:
        commit(workspace.path)
    assert "USER.md, line 2, was erased" in reopen(workspace.path)
    assert LINE in (workspace.path / "USER.md").read_text()


def test_what_is_said_or_noted_again_is_kept_without_a_warning(workspace):
    def say():
        workspace.record("chat", "user", SECRET)
        workspace.note_writer.write("add", "user", LINE, "", "")

    say()
    workspace.forget(SECRET)
    journal = "".join(path.read_text() for path in (workspace.path / "journal").iterdir())
    assert hashlib.sha256(LINE.strip().encode()).hexdigest()[:12] not in journal
    say()
    assert reopen(workspace.path) == ""
    assert {hit.kind for hit in workspace.search(SECRET)} == {"message", "core"}


@pytest.mark.parametrize("files_lost", [True, False])
def test_a_restore_leaves_out_what_was_erased_since(workspace, tmp_path, warnings, files_lost):
    workspace.record("chat", "user", f"it is {SECRET}")
    workspace.record("chat", "user", "a walrus")
    workspace.remember(f"The word is {SECRET}")
    workspace.note_writer.write("add", "user", LINE, "", "")
    back_up(workspace.path, tmp_path / "saved.zip")
    workspace.forget(SECRET)
    if files_lost:
        workspace.delete_session("chat")
        (workspace.path / "USER.md").unlink()
    restore_backup(tmp_path / "saved.zip", workspace.path, warnings.append, force=True)
    assert (holding(workspace.path), len(workspace.search("walrus"))) == ([], 1)
    assert "older than the erase" in warnings[-1]


def test_an_erase_that_recorded_only_ids_outlives_a_replaced_journal(workspace, tmp_path, warnings):
    memory = workspace.remember(SECRET)
    workspace.remember("a walrus")
    back_up(workspace.path, tmp_path / "saved.zip")
    (journal,) = (workspace.path / "journal").iterdir()
    erase = {"v": 1, "id": "e", "time": "2026-01-01T00:00:00Z", "type": "erase", "ids": [memory.id]}
    journal.write_text(json.dumps(erase) + "\n")
    restore_backup(tmp_path / "saved.zip", workspace.path, warnings.append, force=True)
    assert (holding(workspace.path), len(workspace.memories())) == ([], 1)
    assert workspace.long_term.memory_state.erased_ids == {memory.id}


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("山田太郎", "山田　太郎"),
        ("山田 太郎", "山田太郎"),
        ("API鍵", "ＡＰＩ 鍵"),
        ("葛城", "葛\U000e0100城"),
    ],
)
def test_spacing_and_invisible_characters_do_not_hide_text(workspace, given, written):
    workspace.record("chat", "user", f"昨日{written}の話をした")
    assert workspace.forget(given) == 1


def test_copies_are_erased_and_what_is_left_is_named(workspace, tmp_path, warnings):
    root = workspace.path
    copies = ["USER.sync-conflict-1.md", "USER (conflicted copy).md", "#USER.md#", "USER.md~"]
    (root / "skills" / "own").mkdir(parents=True)
    (tmp_path / "shared").mkdir()
    (root / "skills" / "linked").symlink_to(tmp_path / "shared")
    for name in [*copies, "todo.txt", "skills/linked/SKILL.md"]:
        (root / name).write_text(LINE)
    (root / ".USER.md.swp").write_bytes(b"b0VIM" + bytes(99) + LINE.encode())
    for name, method in (("stored", zipfile.ZIP_STORED), ("packed", zipfile.ZIP_DEFLATED)):
        with zipfile.ZipFile(root / "skills" / "own" / f"{name}.zip", "w", method) as archive:
            archive.writestr("notes.txt", LINE * 9)
    workspace.record(f"about {SECRET}", "user", "Hello")
    left = ["todo.txt", "skills/linked/SKILL.md", ".USER.md.swp"]
    left += ["skills/own/stored.zip", "skills/own/packed.zip"]
    before = [(root / name).read_bytes() for name in left]
    assert workspace.forget(SECRET) == len(copies)
    assert [(root / name).read_bytes() for name in left] == before
    assert [name for name in [*left, "sessions/about-"] if name not in warnings[-1]] == []


async def test_stored_output_is_deleted_with_the_last_session_that_has_it(agent, workspace):
    await agent.run_command("seq 20000")
    first = agent.session_id
    agent.resume(first, fork=True)
    fork = agent.session_id
    agent.new_session()
    for session, outputs_left in ((first, 1), (fork, 0)):
        workspace.delete_session(session)
        assert len(list((workspace.path / ".history" / "output").iterdir())) == outputs_left


def test_a_read_only_workspace_is_backed_up(workspace, tmp_path):
    workspace.record("chat", "user", "a walrus")
    # Without its capabilities, root obeys permissions too.
    limited = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
    subprocess.run(["chmod", "-R", "a-w", workspace.path], check=True)
    try:
        touch = subprocess.run([*limited, "touch", workspace.path / "new"], capture_output=True)
        assert touch.returncode
        subprocess.run([*limited, *HERMESISH, "backup", tmp_path / "saved.zip"], check=True)
    finally:
        subprocess.run(["chmod", "-R", "u+w", workspace.path], check=True)
    with zipfile.ZipFile(tmp_path / "saved.zip") as archive:
        assert b"walrus" in archive.read("workspace/sessions/chat.jsonl")
