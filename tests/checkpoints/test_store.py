"""What the checkpoint store keeps, and what leaves it."""

import os
import subprocess
import time
from pathlib import Path
from zipfile import ZipFile

import pytest

from hermesish.checkpoints import store
from hermesish.integrations.backup import back_up

SECRET = "秘密の合言葉 walrus-4711"


@pytest.fixture
def folder(workspace):
    return workspace.path / ".cache" / "checkpoints"


def stored(folder):
    """Every byte in the store: its files, and its objects as git itself unpacks them."""
    command = ["git", f"--git-dir={folder}/git", "cat-file", "--batch-all-objects", "--batch"]
    files = (path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return b"".join([subprocess.run(command, capture_output=True).stdout, *files])


@pytest.mark.parametrize("encoding", ["utf-8", "cp932", "utf-16"])
async def test_forget_drops_the_copies_that_hold_the_text(chat, workspace, folder, encoding):
    for name in ("a.txt", "untouched", f"{SECRET}.md"):
        Path(name).write_text(f"Before\n{SECRET}\n", encoding=encoding)
    Path("b.txt").write_text("harmless")
    await chat.turn("rm a.txt b.txt *.md")
    assert SECRET.encode(encoding)[2:] in stored(folder)
    assert workspace.forget(SECRET) == 2
    for form in (encoding, "utf-8"):
        assert SECRET.encode(form)[2:] not in stored(folder)
    assert "a.txt (erased)" in await chat.enter("/undo files")
    assert sorted(map(str, Path().iterdir())) == ["b.txt", "untouched"]


async def test_forget_reaches_a_copy_of_a_file_that_no_turn_changed(chat, workspace, folder):
    Path("a.txt").write_text(SECRET)
    await chat.turn("touch b")
    (folder / "git" / "objects" / "pack" / "tmp_pack_left_by_a_kill").write_text(SECRET)
    workspace.forget(SECRET)
    assert SECRET.encode() not in stored(folder)
    await chat.turn("rm a.txt")
    await chat.enter("/undo files")
    assert Path("a.txt").read_text() == SECRET


async def test_deleting_a_session_deletes_its_checkpoints_only(chat, workspace, folder):
    Path("a.txt").write_text(SECRET)
    await chat.turn("rm a.txt")
    session = chat.agent.session_id
    chat.agent.new_session()
    await chat.turn("echo 1 > b")
    workspace.delete_session(session)
    assert SECRET.encode() not in stored(folder)
    assert "+1" in await chat.enter("/diff")


async def test_an_incognito_chat_undoes_from_memory(chat, folder):
    Path("a.txt").write_text(SECRET)
    await chat.open(incognito=True).turn("rm a.txt")
    await chat.enter("/undo files")
    assert (Path("a.txt").read_text(), folder.exists()) == (SECRET, False)


async def test_a_backup_leaves_checkpoints_out(chat, workspace, tmp_path):
    await chat.turn("touch a.txt")
    back_up(workspace.path, tmp_path / "backup.zip")
    assert not any("checkpoints" in name for name in ZipFile(tmp_path / "backup.zip").namelist())


@pytest.mark.parametrize("limit", ["MAX_DAYS", "MAX_CHECKPOINTS", "MAX_STORED_BYTES"])
async def test_the_oldest_are_pruned(chat, folder, monkeypatch, limit):
    Path("a.txt").write_text(SECRET)
    await chat.turn("rm a.txt")
    for path in (folder / "pruned", *folder.glob("turns/*")):
        os.utime(path, (time.time() - 3 * 86_400,) * 2)
    monkeypatch.setattr(store, limit, 0 if limit == "MAX_CHECKPOINTS" else 2)
    await chat.turn("echo > b")
    assert SECRET.encode() not in stored(folder)
    assert "Removed: b" in await chat.enter("/undo files")
    assert "no checkpoint" in await chat.enter("/undo files")
