"""/diff, /undo files and /redo files, with real commands and files and a scripted model."""

import asyncio
import errno
import os
import shutil
import threading
from pathlib import Path

import pytest

from hermesish import plugins
from hermesish.checkpoints import recorder, restore, scan
from hermesish.errors import HermesishError, UsageError
from tests.support import until
from tests.support.server import Say

A = Path("a.txt")


def write(path, content):
    return "write_file", {"path": str(path), "content": content}


async def test_every_kind_of_change_is_taken_back_exactly_and_redone(chat, sh, tree):
    sh(r"""
        printf 'one\r\ntwo\n' > mixed.txt; printf '\x00\xff' > binary; echo x > run.sh
        echo s > private; chmod 600 private; ln -s mixed.txt link; mkdir -p empty deep/er to-link
        echo d > deep/er/file; echo f > to-folder; echo t > to-link/file; chmod 750 deep
        mkdir ../outside; echo other > ../outside/file
        for name in 議事録.md $'new\nline' '-rf' ':(glob)*' 'a "b"\c' $'\x83\x65'
        do echo 1 > "./$name"; done
    """)
    before = tree(), tree("../outside")
    await chat.turn(
        r"""
        echo new > mixed.txt; printf '\x00' > binary; chmod +x run.sh; rm -r private deep empty link
        ln -s nowhere link; rm -r to-folder to-link; mkdir -p to-folder/in made
        echo n > to-folder/in/n
        ln -s ../outside to-link; rm 議事録.md ./-rf ./:*
        echo 2 > $'new\nline'; echo 2 > $'\x83\x65'
        """,
        write("docs/新しい/page.md", "text"),
    )
    after = tree()
    diff = await chat.enter("/diff")
    for part in (
        "run.sh  (mode 644 → 755)",
        "議事録.md  (deleted)  +0 −1",
        "new␊line",
        "-two\n+new",
    ):
        assert part in diff
    assert "Not taken back" not in await chat.enter("/undo files")
    assert (tree(), tree("../outside")) == before
    assert (chat.questions, chat.agent.conversation.messages) == ([], [])
    await chat.enter("/redo files")
    assert (tree(), chat.questions) == (after, [])
    await chat.enter("/undo files")
    assert (tree(), tree("../outside")) == before


async def test_the_users_repository_is_untouched_and_its_settings_do_not_apply(
    chat, sh, tree, monkeypatch
):
    sh(r"""
        git init -q; printf 'a\r\nb\n$Id$\n' > a.txt; echo kept > forced.log
        echo '*.log' > .gitignore
        git add -f .; git commit -qm first
        echo '* text=auto eol=crlf ident filter=spy' > .gitattributes
        for key in filter.spy.clean filter.spy.smudge core.fsmonitor; do
            git config --global $key "touch $HOME/ran; cat"; git config $key "touch $HOME/ran; cat"
        done
        git config --global core.autocrlf true; echo mine > .git/info/exclude; echo 1 > mine
        git init -q inner; echo i > inner/file; echo out > inner/.gitignore; echo 1 > inner/out
    """)
    monkeypatch.setenv("GIT_INDEX_FILE", str(Path(".git/index").resolve()))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(Path(".git/objects").resolve()))
    before = tree()
    await chat.turn("echo 22 | tee a.txt forced.log inner/file inner/out mine")
    assert "Not taken back: inner/out (ignored), mine (ignored)" in await chat.enter("/undo files")
    assert {name for name, state in tree().items() if before.get(name) != state} == {
        "inner/out",
        "mine",
    }
    assert not Path("../ran").exists()


async def test_turns_are_taken_back_one_by_one_after_a_resume(chat):
    for number in "123":
        await chat.turn(f"echo {number} >> a.txt", text=f"Add {number}")
    await chat.turn(text="Thanks")
    session = chat.agent.session_id
    await chat.agent.close()
    chat.open().agent.resume(session)
    assert await chat.enter("/diff") == "“Thanks” changed no files.\n/diff 2 shows “Add 3”."
    assert "+1\n+2\n+3" in await chat.enter("/diff all")
    assert (await chat.enter("/diff 3")).startswith("“Add 2”: 1 file changed, +1 −0")
    for expected in ("1\n2\n3\n", "1\n2\n", "1\n"):
        await chat.enter("/undo files")
        assert A.read_text() == expected
    assert "Removed: a.txt" in await chat.enter("/undo　ｆｉｌｅｓ")
    with pytest.raises(UsageError, match="nothing to undo"):
        await chat.enter("/undo files")


async def test_plain_undo_names_the_files_which_can_then_be_taken_back(chat):
    await chat.turn(write(A, "1"), text="First")
    await chat.turn("echo 2 > a.txt; touch b", text="Second")
    assert "2 files stay changed: a.txt, b." in await chat.enter("/undo")
    assert A.read_text() == "2\n"
    assert "Undid the files of “Second”" in await chat.enter("/undo files")
    assert (A.read_text(), chat.agent.conversation.last("user").text) == ("1", "First")


async def test_a_later_edit_is_asked_about_and_never_lost(chat, tree):
    A.write_text("0")
    await chat.turn("echo 1 | tee a.txt b")
    A.write_text("by hand")
    Path("unrelated").touch()
    edited = tree()
    assert "Nothing was changed" in await chat.enter("/undo files")
    assert (tree(), len(chat.agent.conversation.messages)) == (edited, 4)
    assert "\n  a.txt\nOverwrite" in chat.questions[0]
    chat.answer = True
    await chat.enter("/undo files")
    assert (A.read_text(), sorted(tree())) == ("0", ["a.txt", "unrelated"])
    await chat.enter("/redo")
    assert tree() == edited


@pytest.mark.parametrize(("option", "text"), [("--keep", "by hand"), ("--yes", "0")])
async def test_an_option_answers_the_question(chat, option, text):
    A.write_text("0")
    await chat.turn("echo 1 | tee a.txt b")
    A.write_text("by hand")
    await chat.enter(f"/undo files {option}")
    assert (A.read_text(), Path("b").exists(), chat.questions) == (text, False, [])


async def test_a_file_that_is_saved_while_the_question_is_open_is_left(chat):
    await chat.turn("echo 1 | tee a.txt b")
    A.write_text("by hand")
    chat.answer = lambda: Path("b").write_text("just now")
    assert "b (changed just now)" in await chat.enter("/undo files")
    assert Path("b").read_text() == "just now"


async def test_what_the_user_saves_between_calls_is_not_the_turns(chat, server):
    gate = threading.Event()
    calls = [[("shell", {"command": f"echo {number} >> a.txt"})] for number in "12"]
    server.script(Say(calls=calls[0]), Say(calls=calls[1], gate=gate), "Done.")
    turn = asyncio.create_task(chat.agent.send("Go"))
    await until(lambda: chat.agent.conversation.last("tool"))
    A.write_text("by hand\n")
    Path("mine").touch()
    gate.set()
    await turn
    assert "mine" not in await chat.enter("/diff")
    await chat.enter("/undo files")
    assert (len(chat.questions), A.read_text()) == (1, "by hand\n2\n")


async def test_two_chats_on_one_project_undo_their_own_work(chat, open_agent, server):
    other = type(chat)(open_agent, server)
    await chat.turn("echo 1 > a.txt")
    await other.turn("echo 2 > b")
    await chat.enter("/undo files")
    assert list(Path().iterdir()) == [Path("b")]
    with pytest.raises(UsageError, match="no /undo files"):
        await other.enter("/redo")


async def test_ignored_and_huge_files_are_named_unless_a_file_tool_wrote_them(
    chat, sh, monkeypatch
):
    monkeypatch.setattr(scan, "MAX_FILE_BYTES", 100)
    sh(r"""
        printf 'local.cfg\nbuild/\n' > .gitignore; echo 0 | tee local.cfg ../outside.txt small
        mkdir -p build/deep; echo 0 > build/deep/out; seq 100 > huge
    """)
    await chat.turn(
        write("local.cfg", "1"),
        write("../outside.txt", "1"),
        "echo 22 | tee -a local.cfg build/deep/out huge; seq 100 > small; mkdir __pycache__",
    )
    assert "cannot be taken back: build/ (ignored), huge (over" in await chat.enter("/diff")
    shown = await chat.enter("/undo files")
    assert "Not taken back: build/ (ignored), huge (over" in shown and "pycache" not in shown
    assert {Path(name).read_text() for name in ("local.cfg", "../outside.txt", "small")} == {"0\n"}
    assert chat.questions == []


async def test_a_change_of_ignore_rules_deletes_nothing(chat, sh, tree):
    sh("echo data > .gitignore; mkdir data logs; echo 0 | tee data/mine a.txt logs/only.log")
    sh("echo '*.log' >> .gitignore")
    before = tree()
    await chat.turn("echo a.txt > .gitignore; echo 1 > a.txt; touch logs/new", "true")
    await chat.enter("/undo files")
    assert tree() == before


async def test_a_commit_is_named_as_staying(chat, sh):
    sh("git init -q")
    await chat.turn("touch a.txt; git add .; git -c user.name=a -c user.email=a commit -qm x")
    assert "Not taken back: .git/ (git's own history)" in await chat.enter("/undo files")


async def test_a_chat_in_a_subfolder_covers_the_repository_or_its_ignored_self(
    chat, sh, monkeypatch
):
    sh("git init -q; mkdir src scratch; echo scratch > .gitignore")
    for folder, name in (("src", "../top"), ("../scratch", "here")):
        monkeypatch.chdir(folder)
        await chat.open().turn(f"touch {name}")
        assert f"Removed: {name}" in await chat.enter("/undo files")


async def test_a_workspace_inside_the_project_is_not_rewound(chat, workspace, monkeypatch):
    monkeypatch.chdir(workspace.path)
    await chat.open().turn("touch a.txt; echo note >> MEMORY.md")
    assert "1 file changed" in await chat.enter("/diff")


async def test_the_users_own_command_and_a_plugins_tool_are_covered(installed, chat):
    installed.register("""
        @hermesish.tool(ask=False)
        def make() -> str:
            open("made", "w").close()
    """)
    plugins.load.cache_clear()
    await chat.open().turn(("make", {}))
    await chat.enter("!touch typed")
    assert "Removed: typed" in await chat.enter("/undo files")
    assert "Removed: made" in await chat.enter("/undo files")


async def test_a_command_that_was_stopped_is_covered(chat):
    turn = asyncio.create_task(chat.turn("touch a.txt; sleep 60"))
    await until(A.exists)
    turn.cancel()
    await asyncio.wait([turn])
    assert "Removed: a.txt" in await chat.enter("/undo files")
    assert chat.questions == []


async def test_after_a_kill_during_a_command_it_asks_before_restoring(chat, monkeypatch):
    A.write_text("0")
    with monkeypatch.context() as patch:
        patch.setattr(recorder.Recorder, "_end", lambda *_: "")
        await chat.turn("rm a.txt")
    session, chat.answer = chat.agent.session_id, True
    await chat.agent.close()
    chat.open().agent.resume(session)
    await chat.enter("/undo files")
    assert (A.read_text(), len(chat.questions)) == ("0", 1)


async def test_a_full_disk_keeps_the_turn_and_a_second_try_finishes(chat, sh, tree, monkeypatch):
    sh("echo 0 | tee a.txt b")
    before, replace_file = tree(), restore.replace_file
    await chat.turn("echo 1 | tee a.txt b")

    def fail_for_b(path, data):
        if path.name == "b":
            raise OSError(errno.ENOSPC, "No space left on device")
        replace_file(path, data)

    with monkeypatch.context() as patch, pytest.raises(HermesishError, match=r"b \(no space left"):
        patch.setattr(restore, "replace_file", fail_for_b)
        await chat.enter("/undo files")
    assert chat.agent.conversation.messages
    await chat.enter("/undo files")
    assert (tree(), chat.questions) == (before, [])


@pytest.mark.parametrize(
    "why", ["home folder", "over 2 files", "took over", "git is not installed"]
)
async def test_without_a_checkpoint_it_says_why_once_and_file_tools_are_still_undone(
    chat, why, warnings, monkeypatch, tmp_path, sh
):
    sh("touch 1 2 3")
    if why == "home folder":
        monkeypatch.chdir(tmp_path)
    elif why == "over 2 files":
        monkeypatch.setattr(scan, "MAX_FILES", 2)
    elif why == "took over":
        monkeypatch.setattr(scan.git, "ignored_paths", _time_out)
    else:
        (tmp_path / "bash").symlink_to(shutil.which("bash"))
        monkeypatch.setenv("PATH", str(tmp_path))
    await chat.open().turn(": > by-command", write(A, "1"), ": > again")
    assert [why in warning for warning in warnings] == [True]
    shown = await chat.enter("/undo files")
    assert why in shown and (A.exists(), Path("by-command").exists()) == (False, True)


def _time_out(root, seconds):
    raise scan.subprocess.TimeoutExpired("git", 1)


async def test_a_command_that_makes_too_many_files_still_has_its_deletions_undone(
    chat, monkeypatch
):
    monkeypatch.setattr(scan, "MAX_FILES", 5)
    A.write_text("0")
    await chat.turn("rm a.txt; touch {1..9}")
    assert "New files in the project were not recorded" in await chat.enter("/undo files")
    assert A.read_text() == "0"


async def test_a_missing_checkpoint_or_copy_is_reported(chat, workspace):
    folder = workspace.path / ".cache" / "checkpoints"
    await chat.open(checkpoints=False).turn("echo 0 > a.txt")
    assert "no checkpoint" in await chat.enter("/undo files") and not folder.exists()
    await chat.open().turn("echo 1 > a.txt")
    shutil.rmtree(folder / "git")
    assert "a.txt (its copy is lost)" in await chat.enter("/undo files")
    assert A.read_text() == "1\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("/undo everything", "Write /undo"),
        ("/undo files --force", "Write /undo"),
        ("/undo files", "/clear came after"),
        ("/diff 9", "from 1 to 1"),
        ("/redo", "no /undo files"),
    ],
)
async def test_a_wrong_command_changes_nothing(chat, line, message):
    await chat.turn(write(A, "1"))
    await chat.enter("/clear")
    with pytest.raises(UsageError, match=message):
        await chat.enter(line)
    assert A.exists()


async def test_a_rename_of_case_alone_is_undone_on_a_disk_that_ignores_case(chat, monkeypatch):
    def state_of_either_spelling(path):
        folder, name = os.path.split(path)
        stored = (entry.path for entry in os.scandir(folder) if entry.name.lower() == name.lower())
        return scan.current_state(next(stored, path))

    monkeypatch.setattr(restore, "current_state", state_of_either_spelling)
    A.write_text("0")
    await chat.turn("mv a.txt A.txt")
    await chat.enter("/undo files")
    assert list(Path().iterdir()) == [A]
