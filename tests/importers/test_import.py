"""The sources are made here, in the shapes that the other programs write."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from hermesish.store import chat_file
from tests.support import run
from tests.support.imports import T, assert_all_counted, run_import, stored_texts, write, zstd


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def hermes(tmp_path):
    home = tmp_path / ".hermes"
    write(home / "SOUL.md", "You are terse.")
    write(home / "memories" / "USER.md", "Name is Aki.\nLikes tea.\n§\n京都在住")
    write(
        home / "skills" / "ops" / "ship" / "SKILL.md", "---\nname: ship\ndescription: Ship\n---\nGo"
    )
    write(home / "skills" / "ops" / "ship" / "references" / "list.md", "A list")
    merged = "[PRIOR CONTEXT — for reference]\nok\n[END OF PRIOR CONTEXT — SUMMARY BELOW]\nSummary"
    rows = [
        ("user", "first", 0, 0, 1),
        ("assistant", "ok", 1, 0, 1),
        ("tool", "output", 2, 0, 1),
        ("user", '\0json:[{"type": "text", "text": "a picture"}, {"type": "image_url"}]', 3, 0, 1),
        ("assistant", "ok", 4, 0, 1),
        ("user", "undone", 5, 0, 0),
        ("user", "first", 9, 1, 0),
        ("assistant", "[CONTEXT COMPACTION] Summary", 9, 1, 0),
        ("assistant", merged, 9, 1, 0),
        ("user", "first", 20, 1, 0),
    ]
    with closing(sqlite3.connect(home / "state.db", isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("CREATE TABLE sessions AS SELECT 's1' id, 'My chat' title, ? started_at", (T,))
        db.execute(
            "CREATE TABLE messages(id INTEGER PRIMARY KEY, session_id, role, content, timestamp, "
            "active, compacted)"
        )
        db.executemany(f"INSERT INTO messages VALUES (NULL, 's1', ?, ?, {T} + ?, ?, ?)", rows)
        yield home  # Still open, as while Hermes Agent runs.


def test_a_hermes_home_imported_twice_holds_each_message_once(hermes, workspace, server):
    (workspace.path / "USER.md").write_text("- My own line\n")
    before = snapshot(hermes)
    first = run_import("hermes")
    assert first["imported"] == {"session": 1, "message": 5, "memory file": 2, "skill": 1}
    assert first["skipped"]["copy made by a compression"] == 2
    assert run_import("hermes", hermes)["imported"] == {}
    assert stored_texts(workspace) == ["first", "ok", "a picture", "ok", "first"]
    (session,) = workspace.sessions()
    assert (session.title, session.started.timestamp()) == ("My chat", T)
    merged = "- My own line\n- Name is Aki.\n  Likes tea.\n- 京都在住\n"
    assert (workspace.path / "USER.md").read_text() == merged
    assert (workspace.path / "skills" / "ops" / "ship" / "references" / "list.md").exists()
    assert (snapshot(hermes), server.requests) == (before, [])


def test_what_was_forgotten_does_not_come_back_with_a_second_import(hermes, workspace):
    run_import("hermes")
    for text in ("a picture", "京都在住"):
        workspace.forget(text)
    assert run_import("hermes")["imported"] == {}


def test_a_dry_run_counts_the_same_and_writes_nothing(hermes, home):
    counted = run_import("hermes", "--dry-run")
    assert not (home / "workspace").exists()
    assert counted | {"dry_run": False} == run_import("hermes")


def test_only_what_was_typed_to_hermes_is_the_users(tmp_path, workspace):
    image = "[The user sent an image~ I see:\nA [red]\nboat]\n[Look with vision_analyze: a.png ~]"
    skill = (
        '[IMPORTANT: The user has invoked the "ship" skill.]\n\nAlways tag.\n\nThe user has '
        "provided the following instruction alongside the skill invocation: 今すぐ"
    )
    interjection = "[OUT-OF-BAND USER MESSAGE — direct]\nStop\n[/OUT-OF-BAND USER MESSAGE]"
    rows = [
        ("chat", "user", f"[System note: The session was reset.]\n\n{image}\n\nWhose is it?"),
        ("chat", "assistant", "Operation interrupted."),
        ("chat", "user", skill),
        ("chat", "tool", f"output\n\n{interjection}"),
        ("chat", "user", "[IMPORTANT: Background process 1 completed.\nOutput:\n[ok]\nmore]"),
        ("chat", "user", "[IMPORTANT: read this] @a\n\n--- Attached Context ---\n\nThe file"),
        ("branch", "user", skill),
        ("branch", "user", "In the branch"),
        ("helper", "user", "Find the owner."),
        ("without a session row", "user", "Orphan"),
    ]
    sessions = [
        ("chat", "cli", None, None),
        ("branch", "cli", "chat", '{"_branched_from": "chat"}'),
        ("helper", "subagent", "chat", None),
    ]
    with closing(sqlite3.connect(tmp_path / "state.db")) as db, db:
        db.execute("CREATE TABLE sessions(id, source, parent_session_id, model_config)")
        db.executemany("INSERT INTO sessions VALUES (?, ?, ?, ?)", sessions)
        db.execute("CREATE TABLE messages(id, timestamp, session_id, role, content)")
        numbered = [(number, T + number, *row) for number, row in enumerate(rows)]
        db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", numbered)
    assert_all_counted(run_import("hermes", tmp_path / "state.db"), len(rows))
    typed = ["Whose is it?", "/ship 今すぐ", "Stop", "[IMPORTANT: read this] @a", "In the branch"]
    assert stored_texts(workspace) == [*typed, "Orphan"]


def test_openclaw_in_all_three_forms(tmp_path, workspace):
    def events(word, start):
        def message(id, parent, role, content):
            stamp = {
                "timestamp": (T + start + id) * 1000,
                "message": {"role": role, "content": content},
            }
            return {"type": "message", "id": f"m{id}", "parentId": parent and f"m{parent}"} | stamp

        call = [{"type": "toolCall", "name": "x"}, {"type": "text", "text": f"{word} answer"}]
        return [
            {"type": "session", "id": word},
            message(1, None, "user", word),
            message(2, 1, "assistant", "abandoned"),
            message(3, 1, "assistant", call),
            message(4, 3, "toolResult", "output"),
        ]

    root = tmp_path / ".openclaw"
    write(root / "agents/main/sessions/a.jsonl", events("plain", 0))
    packed = zstd.compress("\n".join(map(json.dumps, events("packed", 10))).encode())
    (root / "agents/main/sessions/b.jsonl.zst").write_bytes(packed)
    (root / "agents/main/agent").mkdir()
    with closing(sqlite3.connect(root / "agents/main/agent/openclaw-agent.sqlite")) as db, db:
        db.execute("CREATE TABLE transcript_events(session_id, seq, event_json, event_zstd)")
        for seq, text in enumerate(map(json.dumps, events("stored", 20))):
            both = (text, None) if seq % 2 else (None, zstd.compress(text.encode()))
            db.execute("INSERT INTO transcript_events VALUES ('c', ?, ?, ?)", (seq, *both))
    write(root / "workspace/memory/2025-01-02-trip.md", "# Trip\n\nSaw a walrus")
    write(root / "workspace/SOUL.md", "# Soul\n\nBe kind.\n\n```\na\n\nb\n```\n")
    write(root / "workspace/IDENTITY.md", "- Name: Claw")
    run_import("openclaw")
    assert stored_texts(workspace) == [
        text for word in ("plain", "packed", "stored") for text in (word, f"{word} answer")
    ]
    assert f"{workspace.search('walrus')[0].time:%F}" == "2025-01-02"
    assert (workspace.path / "SOUL.md").read_text().endswith("a\n\nb\n```\n\n- Name: Claw\n")
    assert run_import("openclaw")["imported"] == {}


def test_a_turn_that_the_hook_captured_is_not_imported_again(tmp_path, workspace):
    for event, key, text in (
        ("UserPromptSubmit", "prompt", "Fix it"),
        ("Stop", "last_assistant_message", "Fixed"),
    ):
        run("hook", stdin=json.dumps({"session_id": "abc", "hook_event_name": event, key: text}))
    lines = [
        ("user", "Fix it<system-reminder>hidden</system-reminder>", {}),
        ("user", [{"type": "tool_result", "content": "output"}], {}),
        (
            "assistant",
            [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Fixed"}],
            {},
        ),
        ("user", "side", {"isSidechain": True}),
        ("user", "Thanks", {}),
    ]
    write(
        tmp_path / ".claude/projects/-a/abc.jsonl",
        [
            {"type": role, "message": {"content": content}, "timestamp": T + n} | more
            for n, (role, content, more) in enumerate(lines)
        ],
    )
    assert run_import("claude-code")["imported"] == {"message": 1}
    assert stored_texts(workspace) == ["Fix it", "Fixed", "Thanks"]


def test_a_chatgpt_export_gives_its_live_branch(tmp_path, workspace):
    def node(parent, role, *parts, **more):
        content = {"content_type": "multimodal_text", "parts": parts}
        return {"parent": parent, "message": {"author": {"role": role}, "content": content} | more}

    mapping = {
        "root": {"message": None},
        "s": node("root", "system", ""),
        "u": node("s", "user", {"asset_pointer": "x"}, "これは何？", create_time=T + 0.5),
        "old": node("u", "assistant", "regenerated"),
        "call": node("u", "assistant", "search()", recipient="web"),
        "new": node("call", "assistant", "猫です\ue200cite\ue202turn0\ue201"),
    }
    export = json.dumps([{"id": "c1", "title": "猫", "mapping": mapping, "current_node": "new"}])
    (tmp_path / "Downloads").mkdir()
    with zipfile.ZipFile(tmp_path / "Downloads" / "export.zip", "w") as archive:
        archive.writestr("conversations-000.json", export)
    run_import("chatgpt")
    assert stored_texts(workspace) == ["これは何？", "猫です"]
    write(tmp_path / "cut.json", export[:-20])
    assert "damaged after 0 conversations" in run("import", "chatgpt", tmp_path / "cut.json").stderr


CLEAN = [
    {
        "session": "../a b",
        "time": "2023-11-14T22:13:20Z",
        "role": "user",
        "text": "こんにちは、猫です",
    },
    {
        "session": "../a b",
        "time": "2023-11-14T22:13:20Z",
        "role": "user",
        "text": "こんにちは、猫です",
    },
]
LINES = "\n".join(json.dumps(line, ensure_ascii=False) for line in CLEAN)


@pytest.mark.parametrize(
    "data",
    [
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.encode("cp932"),
        json.dumps(CLEAN, indent=1).encode(),
        LINES.replace('"text"', '"Content"').replace("user", "Human").encode(),
        LINES.replace('"2023-11-14T22:13:20Z"', f"{T}000").encode(),
        LINES.replace("2023-11-14T22:13:20Z", "2023/11/14 22:13:20").encode(),
    ],
)
def test_a_chat_file_as_people_make_it_is_the_same_as_a_clean_one(tmp_path, workspace, data):
    (tmp_path / "mine.jsonl").write_bytes(data)
    write(tmp_path / "clean.jsonl", CLEAN)
    assert run_import("chat", tmp_path / "mine.jsonl")["imported"]["message"] == 2
    assert run_import("chat", tmp_path / "clean.jsonl")["imported"] == {}
    assert len(list((workspace.path / "sessions").iterdir())) == 1


def test_an_ambiguous_line_is_named_and_nothing_is_written(tmp_path, workspace):
    write(tmp_path / "bad.jsonl", [*CLEAN, CLEAN[0] | {"time": "03/04/2026"}])
    done = run("import", "chat", tmp_path / "bad.jsonl")
    assert (done.returncode, "line 3: the time" in done.stderr, stored_texts(workspace)) == (
        2,
        True,
        [],
    )


def test_a_large_file_is_streamed_in_parts(tmp_path, workspace, monkeypatch):
    from hermesish.importers import chat_file as chat_importer
    from hermesish.importers.writer import ImportWriter

    monkeypatch.setattr(chat_file, "_MIN_STREAMED_BYTES", 10)
    monkeypatch.setattr(chat_file, "read_text", None)
    monkeypatch.setattr(chat_importer, "_LINES_PER_BATCH", 3)
    write(tmp_path / "big.jsonl", [{"role": "user", "text": "ok"}] * 10)
    for _ in range(2):
        chat_importer.run(ImportWriter(workspace, "chat"), tmp_path / "big.jsonl")
    assert stored_texts(workspace) == ["ok"] * 10
