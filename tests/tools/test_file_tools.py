"""A file tool changes what it showed, and nothing else about the file."""

import errno
import os
import unicodedata
from pathlib import Path

import pytest

from hermesish.agent.updates import CommandOutput
from hermesish.errors import StorageError
from hermesish.files import replace_file
from hermesish.tui.completion import FileCompleter
from tests.support import run
from tests.support.server import Say

# 﨑 as Windows stores it. Python has another code for it.
GUESTS = "今日のお客さまは山".encode("cp932") + b"\xfa\xb1" + "さんです。席=2\n".encode("cp932")
MENU = "これは今日の献立です。\r\nうどん,400\r\n"
as_root = pytest.mark.skipif(os.name != "posix" or os.getuid() != 0, reason="It needs chown.")


def decomposed(name):
    return unicodedata.normalize("NFD", name)


@pytest.mark.parametrize(
    "data",
    [b"a\r\nb=2\nc\r\nd", b"a\r\r\nb=2\rc\n", GUESTS, b"\x1b$B$*Cc\x1b(J \\100 =2\n\x1b(B"],
)
async def test_one_word_changes_and_undo_gives_the_original(auto_user, workspace, data):
    (path := Path("a.txt")).write_bytes(data)
    await auto_user.call("edit_file", path="a.txt", old="=2", new="=30")
    assert path.read_bytes() == data.replace(b"=2", b"=30")
    run("history", "undo")
    assert path.read_bytes() == data


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("b", "b\nx", b"a\nb\r\nx\r\nc\nc\r\n"),
        ("a", "x\na", b"x\na\nb\r\nc\nc\r\n"),
        ("b\nc\n", "b\n", b"a\nb\r\nc\r\n"),
        ("a\nb\nc\nc", "A\nB\nC\nD", b"A\nB\r\nC\nD\r\n"),
    ],
)
async def test_with_mixed_line_ends_each_line_keeps_its_own(auto_user, old, new, expected):
    Path("a.txt").write_bytes(b"a\nb\r\nc\nc\r\n")
    await auto_user.call("edit_file", path="a.txt", old=old, new=new)
    assert Path("a.txt").read_bytes() == expected


@pytest.mark.parametrize(
    ("encoding", "character", "advice"),
    [
        ("cp932", "—", "U+2014 EM DASH"),
        ("cp932", "〜", "Use “～”"),
        ("euc_jp", "¥", "EUC-JP"),
        ("iso2022_jp", "🍜", "U+1F35C"),
    ],
)
async def test_a_character_that_the_encoding_lacks_is_refused(user, encoding, character, advice):
    Path("menu.csv").write_bytes(data := MENU.encode(encoding))
    for result in await user.turn(
        ("edit_file", {"path": "menu.csv", "old": "400", "new": character}),
        ("write_file", {"path": "menu.csv", "content": character}),
    ):
        assert f"cannot hold “{character}”" in result and advice in result
    assert (Path("menu.csv").read_bytes(), user.asked) == (data, [])


async def test_a_new_file_has_the_line_ends_that_were_given(auto_user):
    await auto_user.call("write_file", path="run.bat", content="@echo off\r\ndir\r\n")
    assert Path("run.bat").read_bytes() == b"@echo off\r\ndir\r\n"


async def test_the_diff_shows_a_lost_last_line_end(user):
    Path("a.txt").write_text("one\n")
    await user.call("write_file", path="a.txt", content="one")
    assert user.asked[0].detail == "\\ The last line loses its line end."


async def test_undo_follows_a_file_that_was_saved_in_another_style_since(auto_user, workspace):
    (path := Path("menu.csv")).write_bytes(MENU.encode("cp932"))
    await auto_user.call("edit_file", path="menu.csv", old="うどん", new="そば")
    path.write_bytes("これは今日の献立です。\nそば,400\n🍜\n".encode())
    run("history", "undo")
    assert path.read_bytes() == "これは今日の献立です。\nうどん,400\n🍜\n".encode()


async def test_a_hard_link_stays_through_an_edit_and_its_undo(auto_user, workspace):
    Path("a.txt").write_text("a long line")
    os.link("a.txt", "b.txt")
    await auto_user.call("edit_file", path="a.txt", old="long ", new="")
    assert Path("b.txt").read_text() == "a line"
    run("history", "undo")
    assert (Path("b.txt").read_text(), Path("a.txt").samefile("b.txt")) == ("a long line", True)
    assert sorted(map(str, Path().iterdir())) == ["a.txt", "b.txt"]


def test_a_write_in_place_that_fails_puts_the_old_text_back(monkeypatch):
    (path := Path("a.txt")).write_text("old")
    os.link("a.txt", "b.txt")

    def fsync(descriptor):
        if path.read_text() != "old":
            raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(StorageError, match="disk is full"):
        replace_file(path, b"something longer")
    assert path.read_text() == "old"


@as_root
@pytest.mark.parametrize("may_chown", [True, False])
async def test_the_owner_group_and_mode_stay(auto_user, monkeypatch, may_chown):
    def refuse(*_):
        raise PermissionError

    (path := Path("a.sh")).write_text("echo one")
    os.chown(path, 4321, 8765)
    path.chmod(0o2775)
    os.utime(path, (1, 1))
    if not may_chown:
        monkeypatch.setattr(os, "chown", refuse)
    await auto_user.call("edit_file", path="a.sh", old="one", new="two")
    now = path.stat()
    assert (now.st_uid, now.st_gid, now.st_mode & 0o7777) == (4321, 8765, 0o2775)
    assert path.read_text() == "echo two" and now.st_mtime > 1


async def test_extended_attributes_stay(auto_user):
    Path("a.txt").write_text("one")
    try:
        os.setxattr("a.txt", "user.tag", b"red")
    except (AttributeError, OSError):
        pytest.skip("This disk has no extended attributes.")
    await auto_user.call("edit_file", path="a.txt", old="one", new="two")
    assert os.getxattr("a.txt", "user.tag") == b"red"


async def test_a_read_only_file_is_left(auto_user):
    Path("a.txt").write_text("one")
    Path("a.txt").chmod(0o444)
    assert "read-only" in await auto_user.call("write_file", path="a.txt", content="two")
    assert Path("a.txt").read_text() == "one"


@pytest.mark.parametrize("seen_by", ["read_file", "write_file", "attachment"])
async def test_a_hand_edit_is_not_overwritten_until_it_is_read(auto_user, seen_by):
    (path := Path("list.txt")).write_text("eggs\n")
    if seen_by == "attachment":
        await auto_user.turn(text="Look at @list.txt")
    else:
        await auto_user.call(seen_by, path="./list.txt", content="eggs\nrice\n")
    path.write_text("eggs\nmy own line\n")
    write = ("write_file", {"path": "list.txt", "content": "tofu\n"})
    results = await auto_user.turn(
        write,
        ("edit_file", {"path": "list.txt", "old": "eggs", "new": "milk"}),
        ("read_file", {"path": "list.txt", "offset": 15}),
        write,
    )
    assert ["has changed since" in result for result in results] == [True, False, False, True]
    assert path.read_text() == "milk\nmy own line\n"
    await auto_user.turn(("read_file", {"path": "list.txt"}), write)
    assert path.read_text() == "tofu\n"


async def test_the_models_own_changes_and_a_deleted_file_need_no_new_read(auto_user):
    Path("a.txt").write_text("never read")
    results = await auto_user.turn(
        ("write_file", {"path": "a.txt", "content": "one"}),
        ("edit_file", {"path": "a.txt", "old": "one", "new": "two"}),
        ("write_file", {"path": "a.txt", "content": "three"}),
    )
    Path("a.txt").unlink()
    results.append(await auto_user.call("write_file", path="a.txt", content="four"))
    assert results == ["Wrote a.txt."] * 4


def test_a_hand_edit_between_two_runs_is_kept(server, monkeypatch):
    monkeypatch.setenv("HERMESISH_TOOLS__APPROVAL", "auto")
    Path("a.txt").write_text("one")
    server.script(Say(calls=[("read_file", {"path": "a.txt"})]), "Read.")
    run("-p", "Read it")
    Path("a.txt").write_text("mine")
    server.script(Say(calls=[("write_file", {"path": "a.txt", "content": "two"})]), "No.")
    run("-c", "-p", "Write it")
    assert ("has changed since" in server.last, Path("a.txt").read_text()) == (True, "mine")


@pytest.mark.parametrize("encoding", ["cp932", "euc_jp", "iso2022_jp", "utf-16", "utf-8-sig"])
async def test_cat_gives_the_same_text_as_read_file(auto_user, updates, encoding):
    Path("menu.csv").write_bytes(MENU.encode(encoding))
    printed = await auto_user.call("shell", command="cat menu.csv")
    assert f"{printed}\n" == await auto_user.call("read_file", path="menu.csv")
    assert "".join(update.text for update in updates if isinstance(update, CommandOutput)) == MENU


async def test_output_that_comes_in_pieces_or_with_nuls_is_still_utf_8(auto_user, updates):
    command = r"printf '\347\214'; sleep 0.1; printf '\253\n'"
    assert await auto_user.call("shell", command=command) == "猫"
    assert [update.text for update in updates if isinstance(update, CommandOutput)] == ["猫\n"]
    assert await auto_user.call("shell", command=r"printf './a.txt\0'") == "./a.txt\0"


@pytest.mark.parametrize(("stored", "typed"), [(decomposed, str), (str, decomposed)])
async def test_a_name_is_found_however_its_marks_are_stored(auto_user, server, stored, typed):
    (path := Path(stored("データ/レシピ.txt"))).parent.mkdir()
    path.write_text("salt")
    name = typed("データ/レシピ.txt")
    assert await auto_user.call("read_file", path=name) == "salt"
    await auto_user.call("edit_file", path=name, old="salt", new="miso")
    await auto_user.call("write_file", path=name, content="kombu")
    await auto_user.call("write_file", path=typed("データ/new.txt"), content="new")
    assert len(list(Path().rglob("*"))) == 3
    await auto_user.turn(text=f"これ＠{name}を見て")
    assert "kombu" in server.last
    files = FileCompleter(Path.cwd())
    files.list_again()
    await files.wait_for_listing(None)
    (found,) = await files.completions(typed("データ/レシピ"))
    assert found.text.strip().endswith(path.name)


@pytest.mark.parametrize("rule", [str, decomposed])
async def test_a_deny_rule_holds_for_both_forms_of_a_name(user, rule):
    Path(decomposed("パスワード.txt")).write_text("hidden")
    user.open(tools={"deny": [rule("read_file(パスワード*)")]})
    assert "forbids" in await user.call("read_file", path="パスワード.txt")


async def test_a_missing_file_in_a_japanese_sentence_is_pointed_out(auto_user, updates):
    await auto_user.turn(text="＠予定.txtを見て。＠田中さん、よろしく")
    (notice,) = (update.text for update in updates if "no file" in getattr(update, "text", ""))
    assert "予定.txt" in notice
