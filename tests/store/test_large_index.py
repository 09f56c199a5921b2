"""What the index does only in a large workspace, with the sizes at which it starts lowered."""

import random
import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from hermesish.retrieval.parameters import bundled_parameters
from hermesish.store import bitsets, index, postings

WORDS = ["kiln", "glaze", "clay", "wheel", "mug", "bowl"]


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(postings, "BLOCK_IDS", 8)
    monkeypatch.setattr(postings, "MIN_PASSAGES_FOR_BITMAPS", 2)
    monkeypatch.setattr(index, "MIN_FILES_TO_WATCH", 0)


def found(workspace, word):
    return {hit.text for hit in workspace.search(word, 50)}


def test_bitmaps_follow_additions_edits_and_deletions(workspace):
    def check(reader):
        texts = dict(reader.db.execute("SELECT id, text FROM documents"))
        for word in WORDS:
            expected = sorted(id for id, text in texts.items() if word in text.split())
            assert bitsets.to_ids(reader.with_terms(word)) == expected
        return reader.db.execute("SELECT count(*) FROM bitmaps").fetchone()[0]

    rng, stored = random.Random(0), []
    for _ in range(80):
        session, step = rng.choice("abcd"), rng.random()
        log = workspace.logs.path(session)
        if step < 0.75 or not log.exists():
            workspace.record(session, "user", " ".join(rng.sample(WORDS, 2)))
        elif step < 0.92:
            log.write_text(log.read_text().replace(*rng.sample(WORDS, 2)) + "\n")
        else:
            log.unlink()
        stored.append(workspace.index.read(check))
    assert max(stored) > len(WORDS)


def test_an_erased_word_leaves_no_bitmap(workspace):
    for number in range(20):
        workspace.record("a", "user", f"Note {number} on the zorblat.")
    assert len(found(workspace, "zorblat")) == 20
    workspace.forget("zorblat")
    assert not any(b"zorblat" in file.read_bytes() for file in workspace.path.glob(".cache/index*"))


def test_a_narrow_period_is_searched_behind_many_better_matches(workspace, monkeypatch):
    monkeypatch.setitem(bundled_parameters().limits, "candidates.scanned", 5)
    day = datetime(2024, 5, 1, tzinfo=UTC)
    workspace.record("old", "user", "kiln glaze", time=day)
    log = workspace.logs.path("old")
    *_, line = log.read_text().splitlines()
    log.write_text(log.read_text() + f"{line}\n" * 310)
    for number in range(8):
        workspace.record("new", "user", f"kiln {number}", time=day + timedelta(days=number + 1))
    hits = workspace.search("kiln glaze", since=day + timedelta(days=7))
    assert {hit.text for hit in hits} == {"kiln 6", "kiln 7"}


@pytest.fixture
def log(workspace):
    workspace.record("a", "user", "The kiln is hot.")
    assert found(workspace, "kiln") == found(workspace, "hot") == {"The kiln is hot."}
    return workspace.logs.path("a")


def edit(path):
    path.write_text(path.read_text().replace("hot", "cold"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems look at every log")
def test_a_log_that_has_not_changed_is_not_looked_at(workspace, log, monkeypatch):
    workspace.record("b", "user", "The glaze ran.")
    asked = []
    catch_up = index.catch_up
    monkeypatch.setattr(
        index, "catch_up", lambda *given: asked.append(given[3]) or catch_up(*given)
    )
    assert found(workspace, "glaze") == {"The glaze ran."}
    if asked == [None]:
        pytest.skip("this file system does not report changes")
    assert asked == [{"sessions/b.jsonl"}]


def test_an_edit_in_place_a_rename_and_a_deletion_are_seen_at_once(workspace, log):
    edit(log)
    assert found(workspace, "kiln") == {"The kiln is cold."}
    moved = log.rename(log.with_stem("b"))
    assert [hit.session for hit in workspace.search("kiln")] == ["b"]
    moved.unlink()
    assert not found(workspace, "kiln")


def test_an_edit_behind_a_link_is_seen(workspace, log, tmp_path):
    log.symlink_to(target := log.rename(tmp_path / "elsewhere"))
    assert found(workspace, "kiln") == {"The kiln is hot."}
    edit(target)
    assert found(workspace, "kiln") == {"The kiln is cold."}


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_restored_folder_is_seen(workspace, log, tmp_path, is_deleted):
    shutil.copytree(log.parent, tmp_path / "backup")
    edit(tmp_path / "backup" / log.name)
    shutil.rmtree(log.parent) if is_deleted else log.parent.rename(tmp_path / "old")
    (tmp_path / "backup").rename(log.parent)
    assert found(workspace, "kiln") == {"The kiln is cold."}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems look at every log")
def test_an_edit_is_seen_after_more_changes_than_the_system_keeps(workspace, log):
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if limit > 100_000:
        pytest.skip("the queue is too long to fill quickly")
    for number in range(limit + 2):
        (log.parent / f"{number % 2}.tmp").touch()
    edit(log)
    assert found(workspace, "kiln") == {"The kiln is cold."}
