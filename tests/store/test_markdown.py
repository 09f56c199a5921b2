import os
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hermesish import Workspace
from hermesish.files import decode

JAPANESE = "# ユーザー\n- 名前は春香です。札幌に住んでいます。"
DAY = date(2026, 3, 14)


def test_the_template_never_overwrites(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "USER.md").write_text("my own")
    with Workspace.open(tmp_path / "mine") as workspace:
        assert (workspace.path / "USER.md").read_text() == "my own"
        assert "assistant" in (workspace.path / "SOUL.md").read_text()


def test_workspaces_by_name_and_by_path_in_a_private_home(home, tmp_path):
    assert Workspace.open("work").path == home / "workspace-work"
    assert Workspace.open("./here").path == tmp_path / "project" / "here"
    assert home.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp932", "euc_jp", "iso2022_jp"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(workspace, warnings, encoding, newline):
    path = workspace.path / "USER.md"
    path.write_bytes(JAPANESE.replace("\n", newline).encode(encoding))
    assert workspace.files.read(path) == JAPANESE
    assert warnings == []


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\x1b\ufeff")), st.booleans())
@example("£5", False)
@example("£5", True)
@example("# Notes\n- I pay €20 a week for it\n", False)
@example("#\n", False)
def test_utf_8_is_never_taken_for_another_encoding(text, has_bom):
    data = text.encode("utf-8-sig" if has_bom else "utf-8")
    file = decode(data)
    assert (file.text, file.damaged, file.encode(text)) == (text, False, data)


@pytest.mark.parametrize("encoding", ["utf-16", "cp932", "euc_jp"])
@pytest.mark.parametrize("text", ["- 東京在住", "Name: 山田太郎", "ねこがすき", "- Dockerを使う"])
def test_short_japanese_is_not_read_with_the_wrong_codec(workspace, encoding, text):
    (workspace.path / "USER.md").write_bytes(text.encode(encoding))
    assert workspace.files.read(workspace.path / "USER.md") == text


@pytest.mark.parametrize("encoding", ["cp932", "euc_jp"])
def test_a_little_japanese_among_english_is_read(encoding):
    text = (
        "<title>お知らせです</title>\n<p>The shop is closed on the first Monday of the month.</p>"
    )
    assert decode(text.encode(encoding)).text == text


@pytest.mark.parametrize(
    ("data", "kept"),
    [
        (JAPANESE.encode() + b"\xff tail", "札幌"),
        (b"plain \xff tail", "plain"),
        ("Zoë likes cafés, tail".encode("cp1252"), "Zoë likes cafés"),
    ],
)
def test_a_bad_byte_gives_a_warning_and_the_rest_is_read(workspace, warnings, data, kept):
    (workspace.path / "USER.md").write_bytes(data)
    text = workspace.files.read(workspace.path / "USER.md")
    assert kept in text and text.endswith("tail")
    assert "USER.md" in warnings[0]


def test_an_unreadable_file_is_not_taken_for_empty(workspace, warnings):
    path = workspace.path / "USER.md"
    path.write_text("- I am Haruka")
    workspace.files.read(path)
    path.unlink()
    path.mkdir()
    assert workspace.files.read(path) == "- I am Haruka"
    assert "USER.md" in warnings[0]


def test_comments_are_left_out_except_in_code(workspace):
    path = workspace.path / "USER.md"
    path.write_text("a <!-- hidden --> b `<!-- code -->` <!-- never closed")
    assert workspace.files.read(path) == "a  b `<!-- code -->` <!-- never closed"


def test_a_note_keeps_its_symlink_encoding_and_line_ends(workspace, tmp_path):
    real = tmp_path / "vault.md"
    real.write_bytes("手で書いたメモ\r\n".encode("cp932"))
    workspace.files.note_path(DAY).symlink_to(real)
    for _ in range(2):
        workspace.files.add_to_note(DAY, "12:00", ["新しい行"])
    assert (
        real.read_bytes().decode("cp932") == "手で書いたメモ\r\n\r\n## 12:00\r\n\r\n- 新しい行\r\n"
    )
    assert workspace.files.note_path(DAY).is_symlink()


def test_several_writers_lose_no_line(workspace):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: workspace.files.add_to_note(DAY, "h", [f"line {n}."]), range(12)))
    note = workspace.files.note_path(DAY).read_text()
    assert all(f"line {n}." in note for n in range(12))


@pytest.mark.parametrize("action", ["note", "forget"])
def test_a_save_in_the_middle_of_our_write_is_kept(workspace, monkeypatch, action):
    day, real, saves = date(2026, 1, 1), os.fsync, ["- saved by an editor\n"]
    (path := workspace.files.note_path(day)).write_text("- a walrus\n")

    def fsync(descriptor):
        if saves and list(path.parent.glob(".*.tmp")):
            path.write_text(path.read_text() + saves.pop())
        real(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    if action == "note":
        workspace.files.add_to_note(day, "Noon", ["a seal"])
    else:
        workspace.forget("walrus")
    expected = "- a walrus\n- saved by an editor\n\n## Noon\n\n- a seal\n"
    assert path.read_text() == (expected if action == "note" else "- saved by an editor\n")
