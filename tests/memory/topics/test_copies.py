"""Pages through a migration, an erase, a sync and a restore."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

from hermesish import Workspace
from hermesish.integrations.backup import back_up, restore_backup
from tests.compatibility.harness import install_released_workspace
from tests.support import files_holding
from tests.support.pages import append, change, cut, edits, line_with, page, pages, shown, texts


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".cache" not in path.parts)
    return {path: path.read_bytes() for path in files}


def test_a_released_workspace_gets_its_pages_at_first_opening(warnings):
    folder = install_released_workspace()
    before = contents(folder)
    with Workspace.open(on_warning=warnings.append) as workspace:
        written = "".join(path.read_text() for path in folder.glob("topics/**/*.md"))
        memories = workspace.memories()
        assert memories and written.count("\n- ") == len(memories)
        assert all(written.count(f"id {memory.id} ") == 1 for memory in memories)
        assert (edits(workspace), warnings) == ([], [])
    after = contents(folder)
    assert all(after[path].startswith(data) for path, data in before.items())
    Workspace.open().close()
    assert contents(folder) == after


def test_forget_leaves_no_line_title_or_name_of_a_page(workspace, likes, warnings):
    workspace.remember("Zimmerli owes me money", entities=["Zimmerli"])
    workspace.remember("It ships in May", namespace="/projects/zimmerli/site")
    append(page(workspace, "Zimmerli"), "- Lives by the lake\n")
    append(likes, "- Avoids Zimmerli\n\nAsk Zimmerli first.\n")
    workspace.catch_up()
    cut(page(workspace, "Zimmerli"), "money")
    workspace.forget("zimmerli")
    for text in ("Zimmerli", "zimmerli", "by the lake", "owes me", "ships in May"):
        assert files_holding(workspace.path, text) == []
    assert [path.name for path in likes.parent.iterdir() if path.name[0] != "."] == [likes.name]
    assert len(texts(workspace)) == len(shown(likes)) == 3 and warnings == []
    workspace.remember("Zimmerli has moved", entities=["Zimmerli"])
    workspace.catch_up()
    assert shown(page(workspace, "Zimmerli")) == ["Zimmerli has moved"] and warnings == []


def test_forget_finds_escaped_and_wrapped_text_and_takes_the_whole_item(workspace, likes):
    workspace.remember("The password is a*b_[c] for the shed", namespace="/preferences")
    change(likes, " for the shed", "\n  for the shed")
    shutil.copy(likes, likes.with_name("preferences (conflicted copy).md"))
    assert workspace.forget("a*b_[c]") == 1
    assert files_holding(workspace.path, "password") == files_holding(workspace.path, "shed") == []


def test_forget_does_not_match_the_markers(workspace, likes, warnings):
    assert workspace.forget("2026-03-14") == workspace.forget("by the user") == 0
    assert len(shown(likes)) == 3 and warnings == []


def test_an_old_buffer_does_not_bring_an_erased_memory_back(workspace, likes):
    buffer = likes.read_text()
    workspace.forget("coriander")
    likes.write_text(buffer)
    assert len(texts(workspace)) == 2 and files_holding(workspace.path, "coriander") == []


def test_erasing_a_pages_name_undoes_no_edit(workspace):
    workspace.remember("Zimmerli has a boat", entities=["Zimmerli"])
    workspace.remember("the gate is blue")
    append(page(workspace, "Zimmerli"), line_with(page(workspace, "facts"), "gate"))
    workspace.catch_up()
    for name in ("facts", "Zimmerli"):
        cut(page(workspace, name), "gate")
    workspace.forget("Zimmerli")
    assert texts(workspace) == []


def test_a_backup_has_the_pages_with_their_prose(workspace, likes, tmp_path, warnings):
    append(likes, "\nMy own words.\n")
    back_up(workspace.path, tmp_path / "backup.zip")
    restore_backup(tmp_path / "backup.zip", tmp_path / "new", warnings.append, force=False)
    with Workspace.open(tmp_path / "new") as restored:
        assert texts(restored) == texts(workspace)
        assert page(restored, "preferences").read_text() == likes.read_text()


@pytest.mark.parametrize("force", [False, True])
def test_an_older_backup_loses_no_newer_memory_and_brings_no_erased_one(
    workspace, likes, tmp_path, warnings, force
):
    workspace.remember("Zimmerli has a boat", entities=["Zimmerli"])
    back_up(workspace.path, tmp_path / "backup.zip")
    workspace.remember("Sleeps late", namespace="/preferences")
    workspace.forget("coriander")
    workspace.forget("Zimmerli")
    restore_backup(tmp_path / "backup.zip", workspace.path, warnings.append, force=force)
    assert files_holding(workspace.path, "coriander") == []
    assert pages(workspace) == ["preferences.md"]
    expected = ["Likes green tea", "Prefers window seats", "Sleeps late"]
    assert texts(workspace) == sorted(shown(likes)) == expected


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "Sync")


@pytest.fixture
def laptop(workspace, likes, tmp_path, monkeypatch, clock, warnings):
    """Opens a clone of the workspace, as another machine."""
    git(workspace.path, "init", "-b", "main")
    commit(workspace.path)
    git(tmp_path, "clone", workspace.path, "laptop")
    (tmp_path / "laptop-home").mkdir()

    @contextmanager
    def open_laptop():
        with monkeypatch.context() as patch:
            patch.setenv("HERMESISH_HOME", str(tmp_path / "laptop-home"))
            with Workspace.open(
                tmp_path / "laptop", clock=clock, on_warning=warnings.append
            ) as other:
                yield other

    return open_laptop


@pytest.mark.parametrize("mode", ["--no-rebase", "--rebase"])
def test_git_merges_edits_of_one_page_from_two_machines(workspace, likes, laptop, warnings, mode):
    with laptop() as other:
        change(page(other, "preferences"), "window", "aisle")
        other.remember("Sleeps late", namespace="/preferences")
        other.remember("Kenta has a boat", entities=["Kenta"])
        commit(other.path)
    cut(likes, "coriander")
    change(likes, "green", "mint")
    workspace.remember("Kenta has a ladder", entities=["Kenta"])
    commit(workspace.path)
    git(workspace.path, "pull", mode, "--no-edit", other.path, "main")
    expected = ["Likes mint tea", "Prefers aisle seats", "Sleeps late"]
    assert texts(workspace, "/preferences") == sorted(shown(likes)) == expected
    assert len(shown(page(workspace, "Kenta"))) == 2
    assert likes.read_text().count("hermesish revision") == 1

    commit(workspace.path)
    git(other.path, "fetch", workspace.path, "main")
    git(other.path, "reset", "--hard", "FETCH_HEAD")
    before = contents(other.path)
    with laptop() as other:
        assert texts(other) == texts(workspace)
    assert contents(other.path) == before and warnings == []


def test_a_line_deleted_here_stays_deleted_when_git_keeps_the_other_machines_page(
    workspace, likes, laptop
):
    cut(likes, "coriander")
    workspace.catch_up()
    with laptop() as other:
        other.remember("Sleeps late", namespace="/preferences")
    for folder in ("journal", "topics"):
        arrive(other, workspace, folder)
    assert sorted(texts(workspace)) == ["Likes green tea", "Prefers window seats", "Sleeps late"]


def arrive(source, target, folder):
    for path in (source.path / folder).rglob("*.*"):
        copy = target.path / path.relative_to(source.path)
        if folder == "topics" or not copy.exists() or copy.stat().st_size < path.stat().st_size:
            shutil.copy(path, copy)


@pytest.mark.parametrize("order", [("journal", "topics"), ("topics", "journal")])
def test_a_sync_that_brings_one_folder_first_loses_and_doubles_nothing(
    workspace, likes, laptop, warnings, order
):
    with laptop() as other:
        change(page(other, "preferences"), "window", "aisle")
        cut(page(other, "preferences"), "coriander")
        other.remember("Kenta has a boat", entities=["Kenta"])
        expected = texts(other)
    for folder in order:
        arrive(other, workspace, folder)
        workspace.catch_up()
    assert texts(workspace) == expected and warnings == []
    assert sorted(shown(likes) + shown(page(workspace, "Kenta"))) == expected
    assert len(workspace.search("boat")) == 1


def test_an_erase_reaches_the_other_machines_pages(workspace, likes, laptop):
    with laptop() as other:
        other.remember("Sleeps late", namespace="/preferences")
        commit(other.path)
    workspace.forget("coriander")
    commit(workspace.path)
    git(other.path, "pull", "--no-rebase", "--no-edit", workspace.path, "main")
    with laptop() as other:
        assert len(texts(other)) == 3
    assert [
        path for path in files_holding(other.path, "coriander") if ".git" not in path.parts
    ] == []


def test_a_conflict_copy_is_named_and_not_read(workspace, likes, warnings):
    copy = likes.with_name("preferences.sync-conflict-20260314-120000-ABCDEFG.md")
    copy.write_text(likes.read_text() + "- Sleeps late\n")
    assert len(texts(workspace)) == 3 and str(copy) in warnings[0]
