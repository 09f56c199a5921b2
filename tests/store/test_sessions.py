import errno
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermesish.errors import HermesishError, StorageError, UsageError
from hermesish.schema.events import Message
from hermesish.store import jsonl
from hermesish.store.sessions import SessionBusy
from tests.support import files_holding, json_lines


def texts(events):
    return [event.text for event in events if isinstance(event, Message)]


def test_a_line_is_greppable_and_has_the_promised_keys(store):
    log = store("宿題は  <b>まだ</b>")
    assert "宿題は  <b>まだ</b>" in log.path.read_text()
    line = json_lines(log.path.read_text())[-1]
    assert list(line) == ["v", "id", "time", "type", "role", "text"]
    assert (line["v"], line["type"], line["time"][-6:]) == (1, "message", "+00:00")


@given(st.text())
def test_any_text_is_one_line_and_comes_back(text):
    line = jsonl.dumps({"text": text})
    assert len(line.splitlines()) == 1
    assert list(jsonl.parse(f"{line}\n".encode())) == [(1, {"text": text})]


@pytest.mark.parametrize(
    "damage",
    [
        b'{"v": 1, "type": "mess',
        b"\0\0\0\0",
        b"broken by hand\n",
        b"[1]\n",
        b'{"type": "message", "role": "user", "text": 5, "time": "2026-01-01"}\n',
        b'{"type": "message", "role": "user", "text": "x", "time": "today"}\n',
    ],
)
def test_damage_is_reported_by_line_and_the_next_append_is_clean(
    workspace, store, warnings, damage
):
    stored = store("one\u2028line", "two")
    stored.path.write_bytes(stored.path.read_bytes() + damage)
    log = workspace.logs.open(stored.id)
    log.append(Message(role="user", text="three"))
    assert texts(workspace.logs.read(log.id)) == ["one\u2028line", "two", "three"]
    assert workspace.search("three")[0].text == "three"
    assert len(warnings) == 1
    assert f"{stored.path}, line 4" in warnings[0]


def test_whichever_byte_a_write_is_cut_at_earlier_messages_survive(workspace, store):
    stored = store("acknowledged", "途中の返事")
    data = stored.path.read_bytes()
    for end in range(data.rindex(b'{"v"'), len(data)):
        stored.path.write_bytes(data[:end])
        log = workspace.logs.open(stored.id)
        log.append(Message(role="user", text="next"))
        log.close()
        found = texts(workspace.logs.read(log.id))
        assert (found[0], found[-1]) == ("acknowledged", "next")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp932"])
def test_a_log_saved_by_an_editor_can_be_resumed(workspace, store, warnings, encoding):
    stored = store("京都へ行く", "いいですね")
    stored.path.write_bytes(stored.path.read_text().replace("\n", "\r\n\r\n").encode(encoding))
    assert workspace.search("京都")[0].text == "京都へ行く"
    workspace.logs.open(stored.id).append(Message(role="user", text="明日"))
    assert texts(workspace.logs.read(stored.id)) == ["京都へ行く", "いいですね", "明日"]
    assert warnings == []


def test_a_utf_16_log_with_a_torn_last_line_keeps_the_others(workspace, store):
    stored = store("京都へ行く", "いいですね")
    stored.path.write_bytes(stored.path.read_text().encode("utf-16")[:-9])
    workspace.logs.open(stored.id).append(Message(role="user", text="明日"))
    assert texts(workspace.logs.read(stored.id)) == ["京都へ行く", "明日"]


def test_a_full_disk_leaves_the_log_as_it_was(store, monkeypatch):
    log = store("first")
    before = log.path.read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageError, match="disk is full"):
        log.append(Message(role="user", text="second"))
    assert (log.path.read_bytes(), texts(log.events)) == (before, ["first"])


def test_unknown_types_and_keys_survive_a_fork(workspace, store, warnings):
    stored = store("hello")
    future = {"v": 2, "id": "x", "time": "2027-01-01T00:00:00+00:00", "type": "new", "deep": [1]}
    text = stored.path.read_text().replace('"text"', '"mood": "fine", "text"')
    stored.path.write_text(text + json.dumps(future) + "\n")
    lines = json_lines(workspace.logs.fork(stored.id).path.read_text())
    assert (lines[0]["forked_from"], lines[1]["mood"], lines[2]) == (stored.id, "fine", future)
    assert warnings == []


def test_an_open_session_can_be_neither_opened_nor_deleted(workspace, store):
    log = workspace.logs.open(store("hello").id)
    with pytest.raises(SessionBusy, match="--fork"):
        workspace.logs.open(log.id)
    with pytest.raises(HermesishError, match="open in a chat"):
        workspace.delete_session(log.id)


def test_another_machines_session_is_forked(workspace, store, monkeypatch):
    stored = store("hello")
    monkeypatch.setattr("platform.node", lambda: "another")
    log = workspace.logs.open(stored.id)
    assert log.id != stored.id
    assert texts(log.events) == ["hello"]


def test_an_id_may_be_given_by_its_end(workspace, store):
    first, _ = store("a"), store("b")
    assert workspace.logs.resolve(first.id[-6:]) == first.id
    for bad, message in [("2026", "fits 2 sessions"), ("../../x", "no session")]:
        with pytest.raises(UsageError, match=message):
            workspace.logs.resolve(bad)


def test_a_deleted_session_leaves_no_trace(workspace, store):
    store("keep this")
    gone = store("zanzibar")
    assert workspace.search("zanzibar")
    workspace.delete_session(gone.id)
    assert files_holding(workspace.path, "zanzibar") == []
    assert [session.title for session in workspace.sessions()] == ["keep this"]


def test_an_export_keeps_typed_text_as_text(workspace, store):
    from markdown_it import MarkdownIt

    typed = "# not a heading <script>\n```\nfenced"
    markdown = workspace.export_session(store(typed, "```py\nstopped here", "last").id)
    parsed = MarkdownIt().parse(markdown)
    assert [token.content for token in parsed if token.type == "fence"] == [
        f"{typed}\n",
        "stopped here\n",
        "last\n",
    ]
    assert "<script>" not in MarkdownIt().render(markdown)


def test_another_program_can_add_to_a_log_that_was_saved_as_utf_16(workspace, warnings):
    workspace.record("diary", "user", "the first walrus")
    path = workspace.logs.path("diary")
    path.write_bytes(path.read_text().encode("utf-16"))
    workspace.record("diary", "user", "the second walrus")
    assert (len(workspace.search("walrus")), warnings) == (2, [])


@pytest.mark.parametrize(
    ("kind", "is_read"), [("Message", True), ("ｍessage ", True), ("mesage", False)]
)
def test_a_type_spelt_by_hand_is_read_or_reported(workspace, store, warnings, kind, is_read):
    path = store("a walrus").path
    path.write_text(path.read_text().replace('"message"', f'"{kind}"'))
    assert (bool(workspace.search("walrus")), warnings == []) == (is_read, is_read)
