import pytest

from hermesish.cached_table import CachedTable


@pytest.fixture
def open_table(tmp_path, monkeypatch):
    monkeypatch.setenv("HERMESISH_CACHE", str(tmp_path / "own"))
    (source := tmp_path / "words.txt").write_text("one two")

    def open_table(text=None):
        if text:
            source.write_text(text)
        words = source.read_bytes().split()
        return CachedTable("words", source, lambda: ((word, len(word)) for word in words))

    return open_table


def test_it_follows_its_source_and_keeps_two_versions(open_table):
    assert (open_table().get(b"one"), open_table().get(b"three")) == (3, None)
    assert open_table("one three").get(b"three") == 5
    assert (table := open_table("eleven")).get(b"one") is None
    assert len(list(table.file.parent.iterdir())) == 2


def test_a_later_process_does_not_read_the_source(open_table, tmp_path):
    open_table().get(b"one")
    assert CachedTable("words", tmp_path / "words.txt", list).get(b"two") == 3


def test_a_damaged_file_is_built_again(open_table):
    (table := open_table()).get(b"one")
    table.file.write_bytes(b"not a database" * 100)
    assert open_table().get(b"one") == 3
    assert table.file.read_bytes().startswith(b"SQLite")


def test_a_cache_that_cannot_be_written_is_no_error(open_table, tmp_path):
    (tmp_path / "own").touch()
    assert open_table().get(b"one") == 3
