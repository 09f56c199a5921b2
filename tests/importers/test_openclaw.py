"""Model-written transcripts, in the shapes that OpenClaw's source writes."""

import json
import sqlite3
from contextlib import closing

import pytest

from hermesish.importers import openclaw_text, skip_reasons
from hermesish.importers.writer import ImportedMessage
from tests.support import run
from tests.support.imports import T, assert_all_counted, run_import, stored_texts, write, zstd

STAMP = "[Tue 2023-11-14 22:13 GMT+9] "
EVENT = "System: [2023-11-14 22:13:20 GMT+9] Exec completed (red-elk, code 0) :: done"
INFO = 'Conversation info (untrusted metadata):\n```json\n{"sender": "u7"}\n```\n\n'
ARCHIVED = "2023-11-15T04-00-00.000Z"


def transcript(*texts, start=0):
    """The user and the assistant take turns."""
    events = [{"type": "session", "version": 3, "id": "s"}]
    for number, text in enumerate(texts, start):
        message = {"role": "assistant" if number % 2 else "user", "content": text}
        link = {"id": f"e{number}", "parentId": f"e{number - 1}" if number > start else None}
        events.append({"type": "message", "timestamp": T + number * 60, "message": message} | link)
    return events


@pytest.fixture
def sessions(tmp_path):
    return tmp_path / ".openclaw/agents/main/sessions"


@pytest.mark.parametrize("typed", ["Book the ferry.", "明日の船を予約して。\n\n窓側で。"])
@pytest.mark.parametrize(
    "template",
    [
        STAMP + "@",
        f"{EVENT}\nSystem: a second line\n\n{INFO}{STAMP}@",
        f"{EVENT}\nunmarked\n\nmore output\n\n[Telegram Aki id:7 +2m 2023-11-14 22:13 UTC] @",
        f"{EVENT}\n\n@",
        f"{INFO}[message_id: m1]\nu7: @",
        "[WhatsApp +8100 2023-11-14T22:13Z] @\n[message_id: 3]",
        "Sender: ⟦openclaw:ctx⟧\n```json\n{}\n```\n\n@\n\nContext: ⟦openclaw:ctx⟧\nA topic",
        "<relevant-memories>\n- Likes boats\n</relevant-memories>\n\n" + INFO + "@",
        f"[media attached: /a.png (image/png)]\nTo send an image back, prefer the tool.\n{INFO}@",
        "[Image]\nUser text:\n" + STAMP + "@\nDescription:\nA harbour at dusk.",
        "[Audio]\nUser text:\n<media:audio>\nTranscript:\n@",
        "[Queued messages while agent was busy]\n\n---\nQueued #1 (from Aki)\n" + INFO + "@",
        "@\n\n<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nx\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>",
    ],
)
def test_only_the_typed_part_of_a_message_is_kept(template, typed):
    message = ImportedMessage("user", template.replace("@", typed), None)
    assert openclaw_text.user_message(message, {}).text == typed


@pytest.mark.parametrize(
    "typed",
    [
        "[todo] System: is the word for the label.",
        "System: Debian 12. Why no sound?",
        f"{EVENT}\nWhat does this line mean?",
        f"{STAMP}ログのこの行は何？",
        "What is HEARTBEAT_OK, and [OpenClaw heartbeat poll]?",
        "[Slack is down] tell the team",
        "From the mail:\n[from: Ben]\nCome at six.",
    ],
)
def test_typed_text_that_resembles_the_gateways_is_kept(typed):
    message = openclaw_text.user_message(ImportedMessage("user", STAMP + typed, None), {})
    assert (message.text, message.skip) == (typed, "")


@pytest.mark.parametrize(
    ("text", "record"),
    [
        ("[OpenClaw heartbeat poll]", {}),
        (f"{EVENT}\n\nRead HEARTBEAT.md if it exists (workspace context).", {}),
        (EVENT, {}),
        ("Look at the tide.\nCurrent time: Tuesday, November 14th, 2023 — 22:13 (Asia/Tokyo)", {}),
        ("[cron:7f tide] Report the tide.", {}),
        (STAMP + '[System Message] [sessionId: 1] A subagent task "x" just completed.', {}),
        ("A new session was started via /new or /reset. Greet the user.", {}),
        ("I prefer trains.", {"provenance": {"kind": "inter_session"}}),
    ],
)
def test_a_prompt_from_the_gateway_is_skipped(text, record):
    message = openclaw_text.user_message(ImportedMessage("user", text, None), record)
    assert message.skip == skip_reasons.PROGRAM_TEXT


def test_a_speaker_in_a_group_keeps_their_name():
    info = INFO.replace('"u7"', '"Ben", "is_group_chat": true')
    message = openclaw_text.user_message(ImportedMessage("user", info + "I eat no fish.", None), {})
    assert (message.name, message.text) == ("Ben", "I eat no fish.")


def test_every_line_of_every_kind_of_transcript_is_counted(sessions, workspace):
    failed = "[assistant turn failed before producing content]"
    chat = transcript("Hello", failed, "[OpenClaw heartbeat poll]", "HEARTBEAT_OK", "元気？")
    chat += transcript("[[reply_to_current]] はい", start=5)[1:]
    mirror = {"role": "assistant", "model": "delivery-mirror", "content": "はい"}
    brief = STAMP + "[Subagent Context] You are running as a subagent (depth 1/1)."
    files = {
        f"a.jsonl.reset.{ARCHIVED}": transcript("Before the reset", "Noted", start=-10),
        "a.checkpoint.1.jsonl": chat[:2],
        "a.jsonl": [*chat, {"type": "message", "message": mirror}],
        f"b.jsonl.deleted.{ARCHIVED}": transcript("Thrown away", start=10),
        "b.checkpoint.1.jsonl": transcript("Thrown away too", start=8),
        "c.jsonl": transcript(brief, "I prefer trains.", "Go on", start=20),
        "d.jsonl": transcript("Find a ferry.", "Found.", start=30),
        "e.jsonl": transcript("[cron:7f tide] Report.", "High at six.", start=40),
        "a.trajectory.jsonl": [{"type": "trace"}],
    }
    for name, events in files.items():
        write(sessions / name, events)
    write(sessions / "sessions.json", [{"agent:main:subagent:1": {"sessionId": "d"}}])
    report = run_import("openclaw")
    assert stored_texts(workspace) == ["Before the reset", "Noted", "Hello", "元気？", "はい"]
    assert (report["imported"]["session"], report["skipped"][skip_reasons.DELETED]) == (1, 2)
    assert_all_counted(report, sum(map(len, files.values())))
    assert run_import("openclaw")["imported"] == {}


def test_replies_to_a_heartbeat_are_kept_only_if_they_were_delivered(sessions, workspace):
    poll = "[OpenClaw heartbeat poll]"
    texts = ["Watch the tide.", "I will.", poll, "All calm. HEARTBEAT_OK", poll, "It is rising."]
    write(sessions / "a.jsonl", transcript(*texts))
    run_import("openclaw")
    assert stored_texts(workspace) == ["Watch the tide.", "I will.", "It is rising."]


def test_checkpoints_and_their_session_are_one_conversation(sessions, workspace):
    texts = ["one", "two", "three", "four", "five", "six"]
    write(sessions / "a.checkpoint.9.jsonl", transcript(*texts[:2]))
    write(sessions / "a.checkpoint.1.jsonl", transcript(*texts[:4]))
    write(sessions / "a.jsonl", transcript(*texts[2:], start=2))  # Cut short by a compaction.
    assert run_import("openclaw")["imported"] == {"session": 1, "message": 6}
    assert stored_texts(workspace) == texts


def test_a_leaf_entry_chooses_the_branch(sessions, workspace):
    leaf = {"type": "leaf", "id": "l", "parentId": "e3", "targetId": "e1"}
    write(sessions / "a.jsonl", [*transcript("Kept", "Yes", "Rewound", "No"), leaf])
    run_import("openclaw", sessions / "a.jsonl")
    assert stored_texts(workspace) == ["Kept", "Yes"]


def test_archives_in_the_database_are_read(sessions, workspace):
    def packed(records):
        return zstd.compress("\n".join(map(json.dumps, records)).encode())

    cold = [{"kind": "event", "row": {"event_json": json.dumps(e)}} for e in transcript("Cold")]
    (sessions / "cold").mkdir(parents=True)
    (sessions / "cold/0a.jsonl.zst").write_bytes(packed([{"kind": "header"}, *cold]))
    (sessions / "torn.jsonl.zst").write_bytes(zstd.compress(b"")[:4] + b"\xff" * 20)
    (sessions.parent / "agent").mkdir()
    with closing(sqlite3.connect(sessions.parent / "agent/openclaw-agent.sqlite")) as db, db:
        db.execute(
            "CREATE TABLE session_transcript_cold_archives AS "
            "SELECT 'a' session_id, '0a.jsonl.zst' archive_name, NULL archive_blob"
        )
        db.execute("CREATE TABLE session_transcript_archives(session_id, reason, archive_blob)")
        for start, reason in ((2, "reset"), (4, "deleted")):
            row = (reason, reason, packed(transcript(reason, start=start)))
            db.execute("INSERT INTO session_transcript_archives VALUES (?, ?, ?)", row)
    assert run_import("openclaw")["skipped"]["damaged file"] == 1
    assert stored_texts(workspace) == ["Cold", "reset"]


def test_notes_in_subfolders_and_a_skill_without_front_matter(tmp_path, workspace):
    notes = tmp_path / ".openclaw/workspace"
    write(notes / "memory/boats/dinghy.md", "- The mast is spruce.")
    write(notes / "memory/2023/2023-05-06.md", "- 帆を繕った。")
    write(notes / "memory/state.json", "{}")
    write(notes / "TOOLS.md", "A camera")
    write(notes / "skills/rig-sail/SKILL.md", "# Rig\n\nUse before: sailing.\n\n1. Hoist.")
    assert run_import("openclaw")["skipped"] == {skip_reasons.OTHER_FILE: 2}
    assert workspace.search("spruce")
    assert f"{workspace.search('帆')[0].time:%F}" == "2023-05-06"
    skill = workspace.skills.all()["rig-sail"]
    assert (skill.description, skill.body[-6:]) == ("Use before: sailing.", "Hoist.")
    assert run_import("openclaw")["imported"] == {}


def test_importing_over_an_import_by_the_first_release(sessions, workspace):
    texts = [INFO + "Book the ferry.", "[[reply_to_current]] Booked.", "[OpenClaw heartbeat poll]"]
    write(sessions / f"a.jsonl.reset.{ARCHIVED}", transcript(*texts, "", "Missed"))
    # The ids that it gave them.
    ids = ["23bf9eec8fbfb163", "e5394aedfe9223e4", "1fc5fdfbac051126"]
    lines = [
        {"v": 1, "type": "message", "id": id, "time": "2023-11-14T22:13:20Z"}
        | {"role": role, "text": text}
        for id, role, text in zip(ids, ["user", "assistant", "user"], texts, strict=True)
    ]
    write(workspace.path / "sessions/openclaw-a.jsonl", lines)
    done = run("import", "openclaw")
    assert stored_texts(workspace) == [*texts, "Missed"]
    assert "the program's own text or markup, such as openclaw-a" in done.stderr
    run("sessions", "delete", "openclaw-a", "--yes")
    run_import("openclaw")
    assert stored_texts(workspace) == ["Book the ferry.", "Booked.", "Missed"]
