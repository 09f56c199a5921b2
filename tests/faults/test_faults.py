import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from importlib import import_module

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hermesish import HermesishError, Workspace
from hermesish.context.request import replay
from hermesish.importers import hermes
from hermesish.importers.writer import ImportWriter
from hermesish.store.blobs import BlobStore
from tests.support import ROOT, run


@pytest.mark.parametrize(
    "campaign", [("points", "97"), ("kills", "20")], ids=lambda campaign: campaign[0]
)
def test_nothing_acknowledged_is_lost(campaign):
    command = [sys.executable, "-m", "tests.faults.campaign", *campaign]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


KEYS = st.sampled_from(
    """type role text time id content message mapping current_node parent parentId author parts
    timestamp session uuid title hits memories target outcomes emotions path upto ids""".split()  # noqa: SIM905
)
WORDS = st.sampled_from(
    """message user assistant session recall remember compression undo erase feedback change pin
    a 2026-01-01 0001-01-01 9999-12-31T23:59:59-23:00""".split()  # noqa: SIM905
)
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | WORDS, inner, max_size=5),
    max_leaves=12,
)
RECORDS = st.builds(
    dict.__or__,
    st.fixed_dictionaries(
        {"type": WORDS, "role": WORDS, "text": WORDS, "time": st.just("2026-01-01")}
    ),
    st.dictionaries(KEYS, VALUES, max_size=4),
)
LINES = st.lists(
    RECORDS.map(lambda record: json.dumps(record).encode()) | st.binary(max_size=20), max_size=8
)


@given(lines=LINES)
def test_no_log_stops_a_workspace_from_opening(tmp_path_factory, lines):
    path = tmp_path_factory.mktemp("fuzz")
    valid = b'{"type": "message", "role": "user", "text": "a walrus", "time": "2026-01-01"}'
    for name in ("sessions/s.jsonl", "journal/j.jsonl"):
        (path / name).parent.mkdir()
        (path / name).write_bytes(b"\n".join([valid, *lines]))
    with Workspace.open(path, on_warning=lambda _: None) as workspace:
        assert workspace.search("walrus")
        workspace.recall("a walrus again"), workspace.memories(), workspace.export_session("s")
        workspace.forget("walrus")
        assert workspace.search("walrus") == []


IMPORTERS = ["chat_file", "claude_code", "openclaw", "chatgpt", "claude", "codex"]


@settings(max_examples=120)
@given(reader=st.sampled_from(IMPORTERS), lines=LINES)
def test_an_importer_reads_any_input_or_gives_a_clear_error(tmp_path_factory, reader, lines):
    path = tmp_path_factory.mktemp("fuzz")
    (file := path / "agents" / "main" / "sessions" / "s.jsonl").parent.mkdir(parents=True)
    is_array = reader in ("chatgpt", "claude")
    file.write_bytes(b"[" + b",".join(lines) + b"]" if is_array else b"\n".join(lines))
    warnings = []
    with Workspace.open(path / "ours", on_warning=warnings.append) as workspace:
        importer = ImportWriter(workspace, reader)
        with suppress(HermesishError):
            import_module(f"hermesish.importers.{reader}").run(
                importer, path if reader == "openclaw" else file
            )
        stored = sum(session.messages for session in workspace.sessions())
    assert (stored, warnings) == (importer.counts.imported["message"], [])


CELLS = WORDS | st.none() | st.integers(-9, 2**62) | st.floats() | st.binary(max_size=5)


@settings(max_examples=30)
@given(session=st.tuples(*[CELLS] * 3), messages=st.lists(st.tuples(WORDS, CELLS, CELLS)))
@example(session=(None, None, 1), messages=[("user", "late", "9999-12-31T23:59:59-23:00")])
def test_the_hermes_importer_takes_any_cells(tmp_path_factory, session, messages):
    path = tmp_path_factory.mktemp("fuzz")
    with closing(sqlite3.connect(path / "state.db")) as db, db:
        db.execute("CREATE TABLE sessions(id, title, started_at, parent_session_id)")
        db.execute("INSERT INTO sessions VALUES ('s', ?, ?, ?)", session)
        db.execute("CREATE TABLE messages(id, session_id, role, content, timestamp)")
        messages = [("user", "[CONTEXT SUMMARY] Earlier", 1), *messages, ("user", "a walrus", 9)]
        db.executemany("INSERT INTO messages VALUES (1, 's', ?, ?, ?)", messages)
    with Workspace.open(path / "workspace") as workspace:
        hermes.run(ImportWriter(workspace, "hermes"), path)
        assert workspace.search("walrus")


def test_a_database_with_other_columns_is_refused_by_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db")) as db:
        db.execute("CREATE TABLE sessions AS SELECT 's' AS id")
        db.execute("CREATE TABLE messages AS SELECT 1 AS id, 's' AS session_id")
    process = run("import", "hermes", tmp_path)
    assert (process.returncode, "no such column" in process.stderr) == (2, True)


WATCH_CONNECTIONS = """import os, sys
def note(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        address = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        with open(os.environ["CONNECTIONS"], "a") as file:
            print(os.fsdecode(address), file=file)
sys.addaudithook(note)
"""


@pytest.mark.xdist_group("tiny")
def test_with_local_models_no_connection_leaves_the_machine(
    tiny, embeddings, tmp_path, write_config, dead_address
):
    write_config('[model]\nname = "builtin/tiny"\n[recall]\nembeddings = "builtin"')
    (tmp_path / "sitecustomize.py").write_text(WATCH_CONNECTIONS)
    env = os.environ | {"PYTHONPATH": str(tmp_path), "CONNECTIONS": str(tmp_path / "connections")}
    process = run("--plain", stdin="Say hello in one word.\n/search hello\n/context\n", env=env)
    assert process.returncode == 0
    assert set((tmp_path / "connections").read_text().split()) == {"127.0.0.1"}


async def test_a_workspace_of_format_1_opens_without_loss(tmp_path, server):
    from hermesish import Agent

    shutil.copytree(ROOT / "tests" / "fixtures" / "workspace-v1", path := tmp_path / "old")
    expected = json.loads((ROOT / "tests" / "fixtures" / "workspace-v1.json").read_text())
    warnings = []
    with Workspace.open(path, on_warning=warnings.append) as workspace:
        assert {session.title: session.messages for session in workspace.sessions()} == expected[
            "sessions"
        ]
        memories = workspace.memories(superseded=True)
        found = {
            memory.text: [memory.times, memory.pinned, memory.uses, bool(memory.superseded_by)]
            for memory in memories
        }
        assert found == expected["memories"]
        assert [
            workspace.file_history.diff_of(item.change)
            for item in workspace.file_history.list_changes()
        ] == expected["changes"]
        assert [workspace.skills.info(skill).by for skill in workspace.skills.all().values()] == [
            "agent"
        ]
        for session in workspace.sessions():
            requests = replay(
                workspace.logs.read(session.id), BlobStore(path / ".history" / "context").get
            )
            assert [len(request.messages) for request in requests] == expected["requests"][
                session.id
            ]
        assert (workspace.search("宿題")[0].role, warnings) == ("user", [])
        async with Agent(workspace) as agent:
            for session in workspace.sessions():
                agent.resume(session.id)
                assert await agent.send("Still there?") == "Noted."
