import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermesish import Workspace
from hermesish.store import database
from tests.support import files_holding

TEXT_BY_QUERY = {
    "db-01": "the server db-01 is down",
    "TODO:": "TODO: water the plants",
    "C++": "I write C++ at work",
    "don't": "I don’t like olives",
    "lantern?": "where is the lantern",
    '"': 'a lone " quote',
    "AND": "salt AND pepper",
    "deploy": "we deployed on Friday",
    "猫": "うちの猫はよく寝る",
    "宿題": "夏休みの宿題が終わらない",
    "Docker": "昨日Dockerでデプロイした",
    "API": "ＡＰＩの仕様",
    "cafe": "meet at the café",
    "京都の紅葉について": "京都の紅葉を見たい",
    "ねこ": "ねこがすき",
    "ｶﾞｲﾄﾞ": "旅行のガイドを買った",
    "🎉": "shipped 🎉",
    "stellar": "an interstellar film",
}


@pytest.fixture
def populated(workspace, store):
    store("the server db-02 is up", "I write C at home", "東京の都心")
    for text in TEXT_BY_QUERY.values():
        store(text)
    return workspace


def test_what_is_typed_is_found_and_highlighted(populated):
    best = {query: next(iter(populated.search(query)), None) for query in TEXT_BY_QUERY}
    assert {query: hit and hit.text for query, hit in best.items()} == TEXT_BY_QUERY
    marked = {query: [hit.snippet[a:b] for a, b in hit.highlights] for query, hit in best.items()}
    assert (marked["API"], marked["deploy"], marked["宿題"]) == (["ＡＰＩ"], ["deployed"], ["宿題"])
    assert all(marked.values())


@given(query=st.text(st.sampled_from("\"'*:^()-+ \0\ud800aANDOR猫のﬁ1")) | st.text())
def test_no_query_is_a_syntax_error(populated, query):
    for hit in populated.search(query):
        assert all(0 <= start < end <= len(hit.snippet) for start, end in hit.highlights)


def test_the_snippet_shows_the_match_in_a_long_message(workspace, store):
    text = f"{'filler ' * 300}the ﬁnal needle {'filler ' * 300}"
    store(text)
    (hit,) = workspace.search("needle")
    assert hit.text == text
    assert [hit.snippet[start:end] for start, end in hit.highlights] == ["needle"]


def test_markdown_is_searched_as_it_is_now(workspace):
    (workspace.path / "MEMORY.md").write_text("- The boiler is a Vaillant\n- Bins go out on Monday")
    (workspace.path / "memory" / "2025-02-03.md").write_text("The boiler was serviced")
    found = {hit.kind: hit for hit in workspace.search("boiler")}
    assert found["core"].text == "The boiler is a Vaillant"
    assert f"{found['note'].time:%F}" == "2025-02-03"
    (workspace.path / "MEMORY.md").write_text("- Nothing")
    assert [hit.kind for hit in workspace.search("boiler")] == ["note"]


def test_a_log_edited_by_hand_is_read_again(workspace, store):
    log = store("the code is walrus")
    assert workspace.search("walrus")
    log.path.write_text(log.path.read_text().replace("walrus", "narwhal"))
    assert (len(workspace.search("walrus")), len(workspace.search("narwhal"))) == (0, 1)


def test_a_fork_does_not_double_a_hit(workspace, store):
    log = store("a single walrus")
    workspace.logs.fork(log.id).close()
    assert [hit.session for hit in workspace.search("walrus")] == [log.id]


def test_a_key_stays_in_the_log_and_out_of_the_index(workspace, store):
    key = "sk-ant-api03-AbCdEf0123456789AbCdEf0123456789"
    log = store(f"my token is {key}")
    assert workspace.search("token")[0].text == "my token is [secret]"
    assert files_holding(workspace.path, key) == [log.path]


def test_a_year_old_session_is_kept(workspace, store, clock):
    store("an old walrus")
    clock.now += timedelta(days=400)
    store("something new")
    workspace.reindex()
    assert workspace.search("walrus")[0].text == "an old walrus"


def deleted(path):
    shutil.rmtree(path.parent)


def overwritten(path):
    path.write_bytes(b"not a database" * 500)


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def from_another_version(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 999")


@pytest.mark.parametrize("damage", [deleted, overwritten, cut_in_half, from_another_version])
def test_a_damaged_index_rebuilds_to_the_same_results(populated, clock, damage):
    before = populated.search("the server")
    populated.close()
    damage(populated.path / ".cache" / "index.db")
    with Workspace.open(clock=clock) as reopened:
        assert reopened.search("the server") == before


def test_a_locked_index_still_finds_the_newest_message(workspace, store, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    workspace.search("anything")
    with closing(sqlite3.connect(workspace.path / ".cache" / "index.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        store("a new walrus")
        assert workspace.search("walrus")[0].text == "a new walrus"
