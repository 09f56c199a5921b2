"""Erased text stays erased through a merge or a restore, and what is left is named."""

import gzip
import json
import os
import subprocess
import zipfile
from datetime import timedelta

import pytest
from mcp import Client, StdioServerParameters

from hermesish import Workspace
from hermesish.importers.claude_code import session_name
from hermesish.integrations.backup import back_up, restore_backup
from hermesish.schema.events import Compression, Message
from tests.support import HERMESISH, files_holding, run

SECRET = "zanzibarquux"
LINE = f"- my codeword is {SECRET}\n"
# Without its capabilities, root obeys permissions too.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []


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


def test_doctor_names_an_erased_line_that_is_back(workspace, clone, server):
    (workspace.path / "USER.md").write_text(LINE)
    assert "USER.md, line 1, was erased" in run("doctor").stdout


def test_a_refused_restore_says_that_the_backup_holds_erased_text(workspace, tmp_path):
    (workspace.path / "USER.md").write_text(f"- tea\n{LINE}")
    back_up(workspace.path, tmp_path / "saved.zip")
    workspace.forget(SECRET)
    (workspace.path / "USER.md").write_text("- coffee\n")
    assert "Another workspace would get it back" in run("restore", tmp_path / "saved.zip").stderr


def test_what_is_said_or_noted_again_is_kept_without_a_warning(workspace):
    def say():
        workspace.record("chat", "user", SECRET)
        workspace.note_writer.write("add", "user", LINE, "", "")

    say()
    workspace.forget(SECRET)
    assert holding(workspace.path) == []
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
    assert (len(workspace.memories()), holding(workspace.path)) == (1, [])
    assert workspace.long_term.memory_state.erased_ids == {memory.id}


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("山田太郎", "山田　太郎"),
        ("山田 太郎", "山田太郎"),
        ("ジョンスミス", "ジョン・スミス"),
        ("ジョン・スミス", "ｼﾞｮﾝ ｽﾐｽ"),
        ("09012345678", "０９０－１２３４－５６７８"),
        ("4111 2222 3333", "411122223333"),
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
    (root / "skills" / "own" / "old.gz").write_bytes(gzip.compress(LINE.encode() * 9))
    (root / "skills" / "own" / "scan.pdf").write_bytes(b"%PDF-1.7\n")
    workspace.record(f"about {SECRET}", "user", "Hello")
    left = ["todo.txt", "skills/linked/SKILL.md", ".USER.md.swp"]
    left += ["skills/own/stored.zip", "skills/own/packed.zip"]
    left += ["skills/own/old.gz", "skills/own/scan.pdf"]
    before = [(root / name).read_bytes() for name in left]
    assert workspace.forget(SECRET) == len(copies)
    assert [(root / name).read_bytes() for name in left] == before
    assert [name for name in [*left, "sessions/about-"] if name not in warnings[-1]] == []


@pytest.mark.parametrize("erased", [False, True])
async def test_stored_output_is_deleted_with_the_last_session_that_has_it(agent, workspace, erased):
    await agent.run_command("seq 20000")
    if erased:
        workspace.forget("19999")
    first = agent.session_id
    agent.resume(first, fork=True)
    fork = agent.session_id
    agent.new_session()
    for session, outputs_left in ((first, 1), (fork, 0)):
        workspace.delete_session(session)
        assert len(list((workspace.path / ".history" / "output").iterdir())) == outputs_left


def test_a_read_only_workspace_is_backed_up(workspace, tmp_path):
    workspace.record("chat", "user", "a walrus")
    subprocess.run(["chmod", "-R", "a-w", workspace.path], check=True)
    try:
        touch = subprocess.run(
            [*UNPRIVILEGED, "touch", workspace.path / "new"], capture_output=True
        )
        assert touch.returncode
        subprocess.run([*UNPRIVILEGED, *HERMESISH, "backup", tmp_path / "saved.zip"], check=True)
    finally:
        subprocess.run(["chmod", "-R", "u+w", workspace.path], check=True)
    with zipfile.ZipFile(tmp_path / "saved.zip") as archive:
        assert b"walrus" in archive.read("workspace/sessions/chat.jsonl")


def test_a_file_that_cannot_be_read_or_written_is_named_and_the_rest_is_erased(workspace):
    for name in ("locked", "private"):
        (workspace.path / "skills" / name).mkdir(parents=True)
        (workspace.path / "skills" / name / "notes.txt").write_text(LINE)
    locked, private = sorted(workspace.path.glob("skills/*/notes.txt"))
    (workspace.path / "strategies").mkdir()
    (workspace.path / "strategies" / "later.md").write_text(LINE)
    private.chmod(0)
    locked.chmod(0o400)
    locked.parent.chmod(0o500)
    command = [*UNPRIVILEGED, *HERMESISH, "forget", SECRET, "--yes"]
    done = subprocess.run(command, capture_output=True, text=True)
    locked.parent.chmod(0o700)
    for path in (locked, private):
        path.chmod(0o600)
    assert done.returncode == 1
    assert ("locked/notes.txt" in done.stderr, "private/notes.txt" in done.stderr) == (True, True)
    assert sorted(holding(workspace.path)) == [locked, private]
    assert (reopen(workspace.path), holding(workspace.path)) == ("", [private])


def test_two_machines_erase_different_lines_of_one_summary(workspace, store, tmp_path):
    log = store("Hello")
    log.append(Compression(strategy="summary", first_kept="a", summary=f"{SECRET}\n合言葉は山"))
    log.close()
    git(workspace.path, "init")
    commit(workspace.path)
    git(tmp_path, "clone", workspace.path, other := tmp_path / "other")
    for folder, text in ((workspace.path, SECRET), (other, "合言葉")):
        with Workspace.open(folder) as opened:
            opened.forget(text)
        commit(folder)
    git(workspace.path, "pull", "--no-rebase", "--no-edit", other)
    reopen(workspace.path)
    assert [text for text in (SECRET, "合言葉") if text in log.path.read_text()] == []
    assert len(workspace.logs.read(log.id)) == 3


def test_a_restore_erases_a_summary_that_was_erased_once_before(workspace, store, tmp_path):
    log = store("Hello")
    log.append(Compression(strategy="summary", first_kept="a", summary=f"{SECRET}\na walrus"))
    log.close()
    workspace.forget("walrus")
    back_up(workspace.path, tmp_path / "saved.zip")
    workspace.forget(SECRET)
    workspace.delete_session(log.id)
    restore_backup(tmp_path / "saved.zip", workspace.path, print, force=True)
    assert (log.path.exists(), holding(workspace.path)) == (True, [])


def test_a_line_that_also_ended_a_wrapped_phrase_is_not_taken_for_erased(workspace):
    (workspace.path / "USER.md").write_text("the safe is in\nthe attic\n\nCold room:\nthe attic\n")
    workspace.forget("safe is in the attic")
    assert reopen(workspace.path) == ""
    assert (workspace.path / "USER.md").read_text() == "\nCold room:\nthe attic\n"


@pytest.mark.parametrize("logged_by_hook", [True, False])
def test_an_import_does_not_bring_back_an_erased_message(workspace, tmp_path, logged_by_hook):
    (folder := tmp_path / "projects" / "pond").mkdir(parents=True)
    lines, parent = [], None
    for id, text in (("a", f"it is {SECRET}"), ("b", "a walrus")):
        line = {"type": "user", "uuid": id, "parentUuid": parent, "sessionId": "one"}
        line |= {"timestamp": workspace.clock().isoformat()}
        lines.append(json.dumps(line | {"message": {"role": "user", "content": text}}))
        parent = id
        if logged_by_hook and id == "a":
            workspace.record(session_name("one"), "user", text)
        workspace.clock.now += timedelta(minutes=2)
    (folder / "one.jsonl").write_text("\n".join(lines) + "\n")
    if not logged_by_hook:
        run("import", "claude-code", folder.parent)
    workspace.forget(SECRET)
    if not logged_by_hook:
        workspace.delete_session(session_name("one"))
    assert "erased" in run("import", "claude-code", folder.parent).stdout
    assert (holding(workspace.path), len(workspace.search("walrus"))) == ([], 1)


async def test_a_running_mcp_server_does_not_serve_what_a_merge_brought_back(workspace, clone):
    arguments = [*HERMESISH[1:], "mcp"]
    command = StdioServerParameters(command=HERMESISH[0], args=arguments, env=dict(os.environ))
    async with Client(command) as client:
        git(workspace.path, "pull", "--no-rebase", "--no-edit", clone)
        resource = await client.read_resource("hermesish://files/USER.md")
    assert resource.contents[0].text == "- tea\n- cats"


async def test_an_incognito_copy_of_a_session_loses_what_is_erased(
    open_agent, store, workspace, server
):
    agent = open_agent(incognito=True)
    agent.resume(store(f"it is {SECRET}", "a walrus").id)
    workspace.forget(SECRET)
    await agent.send("Hello")
    assert ("walrus" in server.last, SECRET in server.last) == (True, False)
