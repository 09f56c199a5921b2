"""Our own writes to notes, skills and config.toml keep the rest of the file."""

import os
import unicodedata
from datetime import date

import pytest

from hermesish.config import ModelSettings, save_models
from hermesish.config.load import save_rule
from hermesish.errors import EditRefused
from tests.support import run

DAY = date(2026, 3, 14)
TEXT = "# これは私のメモです\r\n- お客さまは山﨑さんです\n- 毎朝お茶を飲みます\r\n"


def windows_shift_jis(text):
    return text.encode("cp932").replace("﨑".encode("cp932"), b"\xfa\xb1")


def big_endian(text):
    return f"\ufeff{text}".encode("utf-16-be")


each_style = pytest.mark.parametrize("saved", [str.encode, windows_shift_jis, big_endian])


@each_style
def test_a_note_is_added_and_undone(workspace, saved):
    (path := workspace.path / "USER.md").write_bytes(saved(TEXT))
    os.link(path, link := workspace.path.parent / "link.md")
    change = workspace.note_writer.write("add", "user", "猫が好きです", "", "").change
    assert link.read_bytes() == saved(f"{TEXT}- 猫が好きです\r\n")
    workspace.file_history.undo(change.id)
    assert link.read_bytes() == saved(TEXT)


@each_style
def test_a_daily_note_is_added_to_and_a_line_is_erased(workspace, saved):
    (path := workspace.files.note_path(DAY)).write_bytes(saved(TEXT))
    workspace.files.add_to_note(DAY, "Noon", ["a walrus"])
    assert path.read_bytes() == saved(f"{TEXT}\r\n## Noon\r\n\r\n- a walrus\r\n")
    workspace.forget("walrus")
    assert path.read_bytes() == saved(f"{TEXT}\r\n## Noon\r\n\r\n")


@each_style
def test_a_skill_is_patched_removed_and_restored(workspace, saved):
    text = f"---\nname: tea\r\ndescription: お茶をいれるとき\n---\n{TEXT}"
    (path := workspace.path / "skills" / "tea" / "SKILL.md").parent.mkdir(parents=True)
    path.write_bytes(saved(text))
    history, skills = workspace.file_history, workspace.skills
    history.accept(skills.patch("tea", "毎朝", "毎晩", "").id)
    history.undo(skills.remove(skills.get("tea"), "", "user").id)
    assert path.read_bytes() == saved(text.replace("毎朝", "毎晩"))


@each_style
def test_config_toml_changes_only_in_the_setting(home, workspace, saved):
    text = (
        '# 山﨑さんの設定です。ここに書きます。\r\n[model]\nname = "openai/a"  # mine\r\n'
        "context_window = '32000'\ntools = true\napi_base = 'http://127.0.0.1:9/v1'\n"
    )
    (path := home / "config.toml").write_bytes(saved(text))
    model = ModelSettings(name="openai/b", context_window=32000, api_base="http://127.0.0.1:9/v1")
    save_models(model, None)
    text = text.replace("openai/a", "openai/b")
    assert path.read_bytes() == saved(text)
    save_rule("shell(ls)", home)
    assert path.read_bytes().startswith(saved(text))


def test_a_bad_byte_in_a_comment_of_config_toml_is_kept(home, workspace):
    data = "# これは私の設定です。ここに書きます。".encode() + b'\xff\n[model]\nname = "openai/a"\n'
    (home / "config.toml").write_bytes(data)
    save_models(ModelSettings(name="openai/b"), None)
    assert (home / "config.toml").read_bytes() == data.replace(b"/a", b"/b")


def test_a_note_that_the_encoding_cannot_hold_is_named(workspace, warnings):
    user, daily = workspace.path / "USER.md", workspace.files.note_path(DAY)
    for path in (user, daily):
        path.write_bytes(windows_shift_jis(TEXT))
    with pytest.raises(EditRefused, match=r"USER\.md is in Shift_JIS, which cannot hold “é”"):
        workspace.note_writer.write("add", "user", "Runs a café", "", "")
    assert user.read_bytes() == windows_shift_jis(TEXT)
    assert workspace.files.add_to_note(DAY, "Noon🍵", ["Runs a café", "Keeps bees"]) == 1
    assert daily.read_bytes() == windows_shift_jis(f"{TEXT}\r\n## Noon\r\n\r\n- Keeps bees\r\n")
    assert "Runs a café" in warnings[0]


def test_replacing_an_entry_adds_no_last_line_end(workspace):
    (path := workspace.path / "USER.md").write_bytes(b"- Keeps bees\r\n- Rows")
    proposal = workspace.note_writer.write("replace", "user", "Keeps hens", "Keeps bees", "").change
    workspace.file_history.accept(proposal.id)
    assert path.read_bytes() == b"- Keeps hens\r\n- Rows"


def test_an_import_only_adds_to_a_file(workspace, tmp_path):
    (path := workspace.path / "MEMORY.md").write_bytes(own := b"\n# Mine\r\n\n\n")
    (source := tmp_path / "openclaw" / "workspace").mkdir(parents=True)
    (source / "MEMORY.md").write_text("- Keeps bees\n")
    run("import", "openclaw", str(source.parent))
    assert path.read_bytes() == own + b"- Keeps bees\n"


def test_a_skill_whose_folder_was_named_on_a_mac_gets_no_twin(workspace):
    folder = workspace.path / "skills" / unicodedata.normalize("NFD", "デプロイ")
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\ndescription: Ship it\n---\nTag it.\n", "utf-8")
    assert workspace.skills.get("デプロイ").body == "Tag it."
    assert workspace.skills.create("デプロイ", "公開するとき", "Push it.", "").proposed
    assert list(folder.parent.iterdir()) == [folder]
