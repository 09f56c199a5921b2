import json
import os
import shutil
import unicodedata

import pytest

from hermesish import HermesishError, Workspace
from hermesish.lab.scratch import scratch_workspace
from tests.support import files_holding, json_lines, run

HOUSE = "# Boiler\n## Service\nMarlow Heating replaced the diverter valve.\n"
SERVICE = "~/notes/House.md > Boiler > Service"


def stored_notes(workspace):
    query = "SELECT count(*) FROM documents WHERE kind = 'note'"
    return workspace.index.read(lambda reader: reader.db.execute(query).fetchone()[0])


def test_a_note_is_cited_by_file_and_heading_and_left_as_it_was(vault):
    file = vault.write("House.md", HOUSE)
    before = file.stat()
    assert f"note  {SERVICE}\n  Marlow Heating" in run("search", "diverter").stdout
    (hit,) = json_lines(run("recall", "Who replaced the diverter valve?", "--json").stdout)
    assert (hit["source"], hit["heading"]) == (str(file), "Boiler > Service")
    assert hit["text"] == "Marlow Heating replaced the diverter valve."
    assert (list(vault.path.rglob("*")), file.stat().st_ctime_ns) == ([file], before.st_ctime_ns)


def test_titles_aliases_tags_and_headings_find_a_note(vault, cited):
    vault.write("Robert.md", "---\naliases: [Bobby]\ntags: [plumber]\n---\n## Phone\n555 0134")
    vault.write("Alice.md", "## Phone\n555 0177")
    vault.write("Empty idea.md", "")
    assert cited("Bobby phone")[0] == cited("robert phone")[0] == "~/notes/Robert.md > Phone"
    assert cited("#plumber") == ["~/notes/Robert.md"]
    assert cited("idea") == ["~/notes/Empty idea.md"]


def test_edits_renames_and_deletions_apply_at_the_next_search(vault, cited, workspace):
    file = vault.write("House.md", HOUSE)
    assert cited("Marlow") == [SERVICE]
    times = file.stat()
    file.write_text(HOUSE.replace("Marlow", "Harper"))
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert (cited("Marlow"), cited("Harper")) == ([], [SERVICE])
    file = file.rename(file.with_name("Flat.MD"))
    assert cited("Harper") == ["~/notes/Flat.MD > Boiler > Service"]
    file.unlink()
    assert (cited("Harper"), stored_notes(workspace)) == ([], 0)


def test_hidden_and_excluded_files_are_left_out(vault, cited, warnings):
    filters = ["archive/", "Draft", "/\\.excalidraw\\.md$/", "ガイド/", "/(/", " "]
    vault.write(".obsidian/app.json", json.dumps({"userIgnoreFilters": filters}))
    hidden = [
        ".trash/a.md",
        ".obsidian/a.md",
        ".a.md",
        "node_modules/a.md",
        "a.png",
        "Archive/a.md",
    ]
    excluded = ["Drafts/a.md", "x/a.excalidraw.md", unicodedata.normalize("NFD", "ガイド/a.md")]
    for name in [*hidden, *excluded, "x/Archive/a.md"]:
        vault.write(name, "walrus")
    assert cited("walrus") == ["~/notes/x/Archive/a.md"]
    assert "The filter /(/" in warnings[0]
    # The vault's setting holds for a folder inside it, and for one that holds the vault.
    for folder in ("~/notes/x", "~"):
        assert cited("walrus", notes={"folders": folder}) == ["~/notes/x/Archive/a.md"]


@pytest.mark.parametrize("settings", ["{", "[]", '{"userIgnoreFilters": [1]}'])
def test_a_vault_whose_exclusions_cannot_be_read_is_left_out(vault, cited, warnings, settings):
    vault.write("House.md", HOUSE)
    vault.write(".obsidian/app.json", settings)
    assert cited("Marlow") == []
    assert "app.json cannot be read" in warnings[0]


def test_links_are_followed_once(vault, cited, tmp_path, warnings):
    vault.write("z/House.md", "walrus")
    (outside := tmp_path / "shared").mkdir()
    (outside / "Club.md").write_text("walrus club")
    (tmp_path / "id_rsa").write_text("walrus key")
    (tmp_path / "Above.md").write_text("walrus above")
    links = {"a": "z", "up": "..", "loop": "loop", "gone.md": "nowhere.md", "copy.md": "z/House.md"}
    for name, target in (links | {"key.md": "../id_rsa", "shared": outside}).items():
        (vault.path / name).symlink_to(target)
    (outside / "back").symlink_to(vault.path)
    (outside / "self").symlink_to(outside)
    os.mkfifo(vault.path / "pipe.md")
    found = cited("walrus", notes={"folders": ["~/notes", "~/notes/z", "~/notes/"]})
    assert (sorted(found), warnings) == (["~/notes/shared/Club.md", "~/notes/z/House.md"], [])


def test_a_workspace_inside_the_folder_is_not_read_twice(vault):
    with Workspace.open(vault.path / "assistant") as workspace:
        (workspace.path / "USER.md").write_text("Keeps a walrus")
        assert [hit.source for hit in workspace.search("walrus")] == ["USER.md"]
        assert not workspace.note_folders.covers(workspace.path / "USER.md")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932", "euc_jp"])
def test_japanese_notes_and_decomposed_names(vault, cited, encoding):
    text = "---\r\naliases: [湯沸かし器]\r\n---\r\n## 点検\r\n山田設備が弁を交換した。\r\n"
    vault.write(unicodedata.normalize("NFD", "ガス/ボイラー.md"), text.encode(encoding))
    for query in ("山田設備", "ボイラーの点検", "湯沸かし器 交換"):
        found = cited(query, notes={"folders": ["~/notes/ガス"]})
        assert found[0] == "~/notes/ガス/ボイラー.md > 点検"


def test_a_name_that_is_not_unicode(vault):
    try:
        vault.write(os.fsdecode("日記.md".encode("cp932")), "walrus")
    except OSError:
        pytest.skip("This file system refuses such names.")
    assert "walrus" in run("search", "walrus").stdout


def test_huge_and_binary_files_are_named_once_and_by_doctor(vault, cited, warnings, server):
    vault.write("House.md", f"{HOUSE}£120\0")
    vault.write("huge.md", "Marlow " * 200_000)
    vault.write("photo.md", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR Marlow" + bytes(range(256)))
    assert cited("Marlow") == cited("Marlow") == [SERVICE]
    assert len(warnings) == 2
    report = run("doctor").stdout
    assert "notes: 3 notes in ~/notes." in report
    assert "huge.md is over the limit of 1 MB" in report
    assert "photo.md is not a text file" in report


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_an_unmounted_folder_is_reported_and_found_again(
    vault, cited, warnings, workspace, tmp_path, leaves_mount_point
):
    vault.write("House.md", HOUSE)
    assert cited("Marlow")
    vault.path.rename(tmp_path / "drive")
    if leaves_mount_point:
        vault.path.mkdir()
    assert (cited("Marlow"), stored_notes(workspace)) == ([], not leaves_mount_point)
    assert str(vault.path) in warnings[0] and "drive" in warnings[0]
    (tmp_path / "drive").replace(vault.path)
    assert cited("Marlow") == [SERVICE]


def test_a_folder_removed_from_the_settings_is_gone_at_once(vault, cited, workspace):
    vault.fill(300)
    assert cited("crate299")
    without = workspace.with_settings({"notes": {"folders": []}})
    assert without.recall_for_prompt("crate99 shelf", window=8192, excluded_ids=frozenset()) == (
        [],
        [],
    )
    assert 0 < stored_notes(workspace) < 300
    assert (without.search("crate99"), stored_notes(workspace)) == ([], 0)


@pytest.mark.parametrize("rule", ["read_file(~/notes/Private/*)", "Read(Private/)", "*(*diary*)"])
def test_a_deny_rule_keeps_a_note_out_of_the_index(vault, cited, workspace, rule):
    vault.write("Private/diary.md", "walrus")
    vault.write("Zoo.md", "walrus")
    assert len(cited("walrus")) == 2
    assert cited("walrus", tools={"deny": [rule]}) == ["~/notes/Zoo.md"]
    assert stored_notes(workspace) == 1
    assert len(cited("walrus", tools={"deny": ["write_file(~/notes/*)"]})) == 2


def test_keys_and_comments_never_reach_the_index(vault, cited, workspace):
    key = "sk-abcdefghijklmnop1234567890"
    vault.write("Keys.md", f"---\naliases: [{key}]\n---\n# {key}\nwalrus {key} %%narwhal%%")
    assert cited("walrus") == ["~/notes/Keys.md > [secret]"]
    assert files_holding(workspace.path, key) == files_holding(workspace.path, "narwhal") == []


def test_notes_from_one_template_are_not_counted_as_repeats(vault, workspace):
    for day, name in enumerate(["Marlow", "Harper"], 1):
        vault.write(f"{day}/Boiler.md", f"## Diverter valve\nReplaced by {name}.")
    shutil.copytree(vault.path / "1", vault.path / "copy")
    hits = workspace.recall("Who replaced the boiler's diverter valve?")
    assert sorted((hit.text, hit.times) for hit in hits) == [
        ("Replaced by Harper.", 1),
        ("Replaced by Marlow.", 1),
    ]


def test_forget_names_the_notes_and_clears_the_index_once_they_are_edited(vault, cited, workspace):
    house, trashed = vault.write("House.md", HOUSE), vault.write(".trash/Old.md", "Marlow Heating")
    assert cited("Marlow")
    workspace.record("chat", "user", "I rang Marlow Heating")
    workspace.close()
    report = run("forget", "Marlow Heating", "--yes").stdout
    assert "~/notes/House.md (your own note" in report
    assert "~/notes/.trash/Old.md (your own note" in report
    assert house.read_text() == HOUSE
    house.write_text("Nothing")
    trashed.unlink()
    assert "nowhere" in run("forget", "Marlow Heating").stderr
    assert files_holding(workspace.path, "Marlow") == files_holding(workspace.path, "marlow") == []


def test_forget_names_a_folder_that_it_cannot_read(vault, cited, workspace, tmp_path):
    vault.write("House.md", HOUSE)
    assert cited("Marlow")
    vault.path.rename(tmp_path / "drive")
    assert "~/notes (cannot be read" in run("forget", "Marlow").stderr
    assert files_holding(workspace.path, "Marlow") == []


def test_a_search_shows_progress_and_reindex_covers_the_notes(vault, workspace):
    vault.fill(400)
    done = run("search", "crate0")
    assert "Indexing notes: " in done.stderr
    assert "bulk/0.md" in done.stdout
    assert workspace.reindex() > 400


def test_the_lab_never_reads_the_users_notes(vault, clock):
    vault.write("House.md", HOUSE)
    with scratch_workspace(clock) as workspace:
        assert workspace.search("Marlow") == []


@pytest.mark.parametrize("folders", ['["notes"]', '[""]', "3"])
def test_a_bad_setting_is_explained(write_config, folders):
    write_config(f"[notes]\nfolders = {folders}")
    with pytest.raises(HermesishError, match=r"notes\.folders should .*~/notes"):
        _ = Workspace.open().settings


def test_a_question_that_was_asked_before_still_recalls_the_note(vault, workspace, store):
    vault.write("Espresso.md", "## Grind\nSetting 11 for the Ethiopian beans, 18 g in and 38 out.")
    store(question := "what grind setting for espresso", "I do not know.")
    assert "~/notes/Espresso.md > Grind" in [hit.citation for hit in workspace.recall(question)]
