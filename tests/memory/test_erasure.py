import json
import shutil
import sqlite3
from contextlib import closing, suppress
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import inspect

from hermesish import Workspace
from hermesish.config import secret_store
from hermesish.memory.erasure import eraser
from hermesish.schema.events import Compression, Event, Message, ToolCall
from hermesish.schema.journal import Erase, JournalEntry
from hermesish.store import database, jsonl, rewrite
from hermesish.store.logs import parse_lines
from tests.support import chatter, files_holding, run
from tests.support.server import Say

SECRET = "zanzibarquux"


def files_with_secret(workspace):
    return [
        path for form in (SECRET, SECRET.upper()) for path in files_holding(workspace.path, form)
    ]


async def test_text_is_erased_everywhere_and_every_session_resumes(open_agent, server, workspace):
    (workspace.path / "USER.md").write_bytes(f"- tea\r\n- {SECRET.upper()}\r\n- cats\r\n".encode())
    workspace.remember(f"My codeword is {SECRET}")
    agent = open_agent(compression={"strategy": "extractive"})
    server.script(Say(calls=[("search_sessions", {"query": SECRET})]), f"Yes, {SECRET}.")
    await agent.send(f"Never tell anyone: we decided that my codeword is {SECRET}")
    for number in range(10):
        await agent.send(chatter(number, 500))
        await agent.settle()
    first = agent.session_id
    agent.resume(first, fork=True)
    agent.new_session()
    await agent.send("What was my codeword again?")
    folders = {path.relative_to(workspace.path).parts[0] for path in files_with_secret(workspace)}
    assert folders == {"USER.md", "sessions", "journal", "memory", "topics", ".history", ".cache"}

    assert run("forget", SECRET).returncode == 2
    report = run("forget", SECRET, "--yes").stdout
    assert ["provider" in report, "backups" in report, files_with_secret(workspace)] == [
        True,
        True,
        [],
    ]
    assert (workspace.path / "USER.md").read_bytes() == b"- tea\r\n- cats\r\n"

    await agent.send("The open chat goes on")
    assert SECRET not in server.last
    agent.resume(first)
    await agent.send("And so does the old one")
    workspace.reindex()
    assert (SECRET in server.last, files_with_secret(workspace), workspace.search(SECRET)) == (
        False,
        [],
        [],
    )
    assert workspace.search("Entry 3")


@settings(max_examples=25)
@given(
    secret=st.text('ab猫のé"\\ %', min_size=3, max_size=8).map(lambda text: f"qz{text}xj"),
    places=st.sets(
        st.sampled_from(["text", "call", "summary", "note", "memory", "unknown", "torn"]),
        min_size=1,
    ),
)
def test_erased_text_is_in_no_byte(tmp_path_factory, secret, places):
    def text_for(place):
        return f"before {secret} after" if place in places else "harmless"

    with Workspace.open(tmp_path_factory.mktemp("workspace")) as workspace:
        log = workspace.logs.create()
        first = log.append(Message(role="user", text=text_for("text")))
        call = ToolCall("c", "shell", json.dumps({"command": text_for("call")}))
        log.append(Message(role="assistant", text="", tool_calls=(call,)))
        log.append(
            Compression(
                strategy="summary", first_kept=first.id, summary=f"kept\n{text_for('summary')}"
            )
        )
        log.append(Message(role="user", text="a walrus"))
        log.close()
        with log.path.open("a") as file:
            file.write(json.dumps({"type": "later", "deep": [{"er": text_for("unknown")}]}) + "\n")
            file.write(f'{{"type": "message", "text": "{text_for("torn")}')
        (workspace.path / "memory" / "2026-01-01.md").write_text(f"- {text_for('note')}\n- stays\n")
        workspace.remember(text_for("memory"))
        workspace.search("anything")
        assert workspace.forget(secret) == len(places)
        assert files_holding(workspace.path, "before qz") == []
        assert [len(workspace.search(word)) for word in ("walrus", "stays")] == [1, 1]


def test_a_crash_at_any_write_is_finished_at_the_next_start(tmp_path, monkeypatch):
    real = eraser.replace_file
    for writes_before_crash in count(1):
        writes = count()

        def crashing(path, data, writes=writes, writes_before_crash=writes_before_crash, **options):
            if next(writes) >= writes_before_crash:
                raise KeyboardInterrupt
            return real(path, data, **options)

        with Workspace.open(tmp_path / str(writes_before_crash)) as workspace:
            workspace.record("s", "user", f"my codeword is {SECRET}")
            workspace.remember(SECRET)
            (workspace.path / "MEMORY.md").write_text(SECRET)
            workspace.search(SECRET)
            with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
                for module in (eraser, rewrite):
                    patch.setattr(module, "replace_file", crashing)
                workspace.forget(SECRET)
                break
        assert files_holding(workspace.path / ".cache" / "erasing", SECRET) == []
        with Workspace.open(workspace.path) as reopened:
            assert files_with_secret(reopened) == []
    assert writes_before_crash > 3


def test_another_machine_applies_an_erase_from_its_ids(workspace, store, tmp_path):
    store(f"my codeword is {SECRET}", "a walrus")
    shutil.copytree(workspace.path, tmp_path / "other")
    workspace.forget(SECRET)
    shutil.copytree(workspace.path / "journal", tmp_path / "other" / "journal")
    with Workspace.open(tmp_path / "other") as other:
        assert (files_with_secret(other), len(other.search("walrus"))) == ([], 1)


@pytest.mark.parametrize("encoding", ["utf-16", "cp932"])
def test_a_wrapped_phrase_is_erased_from_a_file_in_any_encoding(workspace, encoding):
    path = workspace.path / "MEMORY.md"
    path.write_bytes(
        "これは残ります\nthe safe is behind\nthe Painting\nおわりです\n".encode(encoding)
    )
    workspace.forget("behind the painting")
    assert path.read_bytes() == "これは残ります\nおわりです\n".encode(encoding)


def test_a_short_word_matches_whole_words_only_and_the_report_warns_of_git(workspace, store):
    store("Ann called", "annual planning")
    (workspace.path / ".git").mkdir()
    assert ".git may still hold it" in run("forget", "ann", "--yes").stdout
    assert [hit.text for hit in workspace.search("called planning")] == ["annual planning"]


async def test_a_recall_that_was_found_before_an_erase_is_not_logged(agent, workspace, monkeypatch):
    workspace.record("s", "user", f"my boiler code is {SECRET}")
    real = workspace.retriever.recall

    def erased_meanwhile(*arguments):
        hits = real(*arguments)
        assert hits
        with Workspace.open(workspace.path) as other:
            other.forget(SECRET)
        return hits

    monkeypatch.setattr(workspace.retriever, "recall", erased_meanwhile)
    await agent.send("What was my boiler code?")
    assert files_with_secret(workspace) == []


def test_a_copy_written_during_an_erase_is_erased_too(workspace, monkeypatch):
    workspace.record("s", "user", f"my codeword is {SECRET}")
    real, copies = rewrite.replace_file, [SECRET]

    def with_a_copy(*arguments, **options):
        if copies:
            (workspace.path / "memory" / "2026-01-01.md").write_text(f"- {copies.pop()}\n")
        return real(*arguments, **options)

    monkeypatch.setattr(rewrite, "replace_file", with_a_copy)
    workspace.forget(SECRET)
    assert files_with_secret(workspace) == []


def test_an_index_that_another_process_is_reading_keeps_no_trace(workspace, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    workspace.record("s", "user", f"my codeword is {SECRET}")
    workspace.search(SECRET)
    with closing(sqlite3.connect(workspace.path / ".cache" / "index.db")) as other:
        other.execute("BEGIN")
        other.execute("SELECT count(*) FROM documents")
        workspace.forget(SECRET)
        assert files_with_secret(workspace) == []


TIME = "2026-01-01T00:00:00+00:00"
PHRASE = "合言葉は山"


def examples(kind, text):
    """A plain value of this type, and then one with the text in each place that takes a string."""
    match kind:
        case inspect.StructType():
            fields = {field.encode_name: examples(field.type, text) for field in kind.fields}
            fixed = {"time": TIME} if "time" in fields else {}
            fixed |= {"type": kind.tag} if kind.tag else {}
            plain = {name: values[0] for name, values in fields.items()} | fixed
            # These hold only references, which nobody types.
            free = fields.keys() - {"id", "time", "tool_call_id", "sections"}
            if kind.cls is ToolCall:
                free.remove("name")
            return [plain, *(plain | {name: one} for name in free for one in fields[name][1:])]
        case inspect.StrType() | inspect.AnyType():
            return ["x", text]
        case inspect.UnionType():
            return [value for member in kind.types for value in examples(member, text)]
        case inspect.CollectionType():
            return [[value] for value in examples(kind.item_type, text)]
        case inspect.DictType():
            return [{"key": value} for value in examples(kind.value_type, text)]
        case inspect.LiteralType():
            return [kind.values[0]]
        case inspect.NoneType():
            return []
    return [False if isinstance(kind, inspect.BoolType) else 1]


@pytest.mark.parametrize(("base", "folder"), [(Event, "sessions"), (JournalEntry, "journal")])
@pytest.mark.parametrize("knows_text", [True, False])
def test_every_field_of_every_record_is_erased(workspace, base, folder, knows_text):
    kinds = [inspect.type_info(kind) for kind in base.__subclasses__() if kind is not Erase]
    records = [record for kind in kinds for record in examples(kind, PHRASE)]
    records += [{"type": "later", "time": TIME, "target": [{"deep": [PHRASE]}], "state": PHRASE}]
    records = json.loads(json.dumps(records))
    for number, record in enumerate(records):
        record["id"] = f"record{number}"
        for memory in record.get("memories", ()):
            memory["id"] = f"memory{number}"
    path, data = workspace.path / folder / "all.jsonl", jsonl.encode(records)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    listed = (record for record in records if record["type"] != "page")
    assert workspace.forget(PHRASE) == sum(PHRASE in jsonl.dumps(record) for record in listed)
    if not knows_text:
        path.write_bytes(data)
        Workspace.open(workspace.path).close()
    assert files_holding(workspace.path, PHRASE) == []
    assert all(isinstance(line, base) for line in parse_lines(path.read_bytes(), base))


def test_text_beside_the_memories_of_a_record_does_not_take_them_with_it(workspace):
    workspace.remember("a walrus")
    (path,) = (workspace.path / "journal").iterdir()
    remembered, page = map(json.loads, path.read_text().splitlines())
    data = jsonl.encode([remembered | {"remarks": [SECRET, "kept"]}, page])
    path.write_bytes(data)
    assert workspace.forget(SECRET) == 1
    assert '["kept"]' in path.read_text()
    path.with_stem("synced").write_bytes(data)
    with Workspace.open(workspace.path) as reopened:
        assert (files_with_secret(reopened), len(reopened.memories())) == ([], 1)


def test_an_erase_that_an_earlier_release_left_unfinished_is_finished(workspace):
    (workspace.path / "USER.md").write_text(f"- tea\n- {SECRET}\n")
    (folder := workspace.path / ".cache" / "erasing").mkdir()
    (folder / "a.json").write_text(json.dumps({"texts": [SECRET], "ids": []}))
    with Workspace.open(workspace.path) as reopened:
        assert files_with_secret(reopened) == []


@pytest.mark.parametrize("in_keyring", [False, True])
def test_a_stored_key_is_erased_with_the_message_that_held_it(
    workspace, store, home, request, in_keyring
):
    if in_keyring:
        request.getfixturevalue("keyring")
    secret_store.put("key:groq", key := "gsk_0123456789abcdef")
    secret_store.put("key:xai", "xai-another-key-0123")
    store(f"Is {key} the right one?")
    assert workspace.forget(key) == 2
    assert secret_store.names() == ["key:xai"]
    assert files_holding(home.parent, key) == []
