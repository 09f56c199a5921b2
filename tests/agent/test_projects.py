import json

import pytest

from hermesish import Agent
from hermesish.integrations.hook import handle_event
from hermesish.schema.events import FolderChanged
from tests.support import files_holding, json_lines, run
from tests.support.imports import run_import, write
from tests.support.server import Say, all_text


@pytest.fixture
def lantern(tmp_path):
    (tmp_path / "lantern" / ".git").mkdir(parents=True)
    (tmp_path / "lantern" / "src").mkdir()
    return (tmp_path / "lantern").resolve()


@pytest.fixture
def harbour(tmp_path):
    (tmp_path / "harbour").mkdir()
    return (tmp_path / "harbour").resolve()


@pytest.fixture
def chat(workspace, server):
    """Holds a session in a folder, and gives its id."""

    async def chat(folder, *texts, resume=None, **options):
        async with Agent(workspace, folder=folder, **options) as agent:
            if resume:
                agent.resume(resume)
            for text in texts:
                await agent.send(text)
            return agent.session_id

    return chat


def location_of(workspace, session):
    start = workspace.logs.read(session)[0]
    return start.folder, start.project


async def test_a_log_opens_with_its_folder_and_project(workspace, chat, lantern, harbour):
    inside, plain = await chat(lantern / "src", "Hello"), await chat(harbour, "Hello")
    fork = workspace.logs.fork(inside)
    fork.close()
    assert location_of(workspace, inside) == (str(lantern / "src"), str(lantern))
    assert location_of(workspace, fork.id) == location_of(workspace, inside)
    assert location_of(workspace, plain) == (str(harbour), str(harbour))


async def test_resuming_elsewhere_is_logged_once(workspace, chat, lantern, harbour):
    session = await chat(lantern, "One", "Two")
    await chat(lantern, "Three", resume=session)
    await chat(harbour, "Four", "Five", resume=session)
    moves = [event for event in workspace.logs.read(session) if isinstance(event, FolderChanged)]
    assert [move.project for move in moves] == [str(harbour)]


def test_the_hook_logs_the_folder_that_it_is_given(workspace, lantern):
    prompt = {"hook_event_name": "UserPromptSubmit", "session_id": "a", "prompt": "Hello"}
    handle_event(workspace, prompt | {"cwd": str(lantern / "src")})
    assert location_of(workspace, "claude-code-a") == (str(lantern / "src"), str(lantern))


@pytest.mark.parametrize("folder", ["C:\\code\\lantern", "/no/longer/there"])
def test_an_import_keeps_a_folder_that_is_not_here_as_it_is_written(workspace, tmp_path, folder):
    said = {"role": "user", "content": "Hello"}
    claude = [{"type": "user", "cwd": folder, "message": said}]
    codex = [
        {"type": "session_meta", "payload": {"cwd": folder}},
        {"type": "response_item", "payload": {"type": "message", **said}},
    ]
    for source, lines in (("claude-code", claude), ("codex", codex)):
        write(file := tmp_path / source / "a.jsonl", "\n".join(map(json.dumps, lines)) + "\n")
        run_import(source, str(file))
        assert location_of(workspace, f"{source}-a") == (folder, folder)


@pytest.mark.parametrize(
    ("said", "asked", "word"),
    [
        (
            "This project uses pnpm as its package manager.",
            "Which package manager do we use?",
            "pnpm",
        ),
        ("We deploy to staging with Kamal here.", "How do we deploy to staging?", "Kamal"),
        ("このリポジトリのデプロイはKamalで行う。", "デプロイは何で行うんだっけ？", "Kamal"),
    ],
)
async def test_what_is_said_of_a_project_is_recalled_only_there(
    chat, server, lantern, harbour, said, asked, word
):
    server.script(Say(f"Understood: {said}"))
    await chat(lantern, said)
    await chat(harbour, asked, interactive=True)
    assert asked in server.last
    assert word not in server.last
    await chat(lantern / "src", asked)
    assert word in server.last


async def test_a_fact_about_the_person_is_recalled_everywhere(chat, server, lantern, harbour):
    await chat(lantern, "This repo uses pnpm. Never run yarn. My daughter is allergic to peanuts.")
    await chat(harbour, "What is my daughter allergic to?")
    assert "the user said: My daughter is allergic to peanuts." in server.last
    assert "pnpm" not in server.last
    assert "yarn" not in server.last


async def test_naming_a_project_recalls_it_from_another(chat, server, lantern, harbour):
    await chat(lantern, "This project uses pnpm as its package manager.")
    await chat(harbour, "Which package manager did I say we use in lantern?")
    assert "(in another project, lantern), the user said: This project" in server.last


async def test_a_session_without_a_project_is_recalled_everywhere(workspace, store, harbour):
    store("This project uses pnpm as its package manager.")
    assert workspace.recall("Which package manager do we use?", folder=harbour)


async def test_a_resumed_session_speaks_of_where_it_is_now(workspace, chat, lantern, harbour):
    session = await chat(lantern, "This project uses pnpm as its package manager.")
    await chat(harbour, "This project uses yarn as its package manager.", resume=session)
    for folder, word in ((lantern, "pnpm"), (harbour, "yarn")):
        hits = workspace.recall("Which package manager do we use?", folder=folder)
        assert [word in hit.text for hit in hits] == [True]
        assert [found.id for found in workspace.sessions(folder)] == [session]


async def test_memories_and_pins_of_a_project_stay_there(workspace, chat, server, lantern, harbour):
    text = "This project uses pnpm as its package manager."
    kept = workspace.remember(text, folder=lantern)
    assert not workspace.recall("Which package manager do we use?", folder=harbour)
    assert workspace.recall("Which package manager do we use?", folder=lantern)[0].id == kept.id
    assert workspace.remember(text, folder=harbour).id != kept.id
    await chat(lantern, "Remember that this repo is frozen until March")
    await chat(harbour, "Hello")
    assert "frozen" not in server.last
    await chat(lantern, "Hello")
    assert "frozen" in server.last


async def test_sessions_here_and_the_last_one_anywhere(workspace, chat, clock, lantern, harbour):
    first, last = await chat(lantern, "One"), await chat(harbour, "Two")
    listed = run("sessions", "list", "--here", "--json", cwd=lantern / "src")
    assert [line["session"] for line in json_lines(listed.stdout)] == [first]
    assert workspace.last_chat() == last


async def test_a_forgotten_folder_leaves_a_session_with_no_project(
    workspace, chat, lantern, warnings
):
    session = await chat(lantern, "Hello")
    workspace.forget("lantern")
    assert [(one.id, one.projects) for one in workspace.sessions()] == [(session, ())]
    assert files_holding(workspace.path, "lantern") == []
    assert warnings == []


async def test_a_title_is_the_first_message_that_still_stands(workspace, agent):
    await agent.send("A false start")
    agent.undo()
    await agent.send("The zebrafinch password")
    assert workspace.sessions()[0].title == "The zebrafinch password"
    await agent.send("The boiler")
    workspace.forget("zebrafinch")
    assert workspace.sessions()[0].title == "The boiler"


async def test_extracted_memories_hold_where_their_words_do(
    workspace, chat, server, lantern, harbour
):
    async def extract(folder, said, *memories):
        items = [{"kind": "facts", "text": text, "quote": text} | more for text, more in memories]
        server.script(json.dumps({"memories": items}), model="extract")
        await chat(folder, said)
        async with Agent(workspace, folder=folder) as agent:
            await agent.consolidate()

    usual = workspace.remember("The user installs packages with npm.")
    await extract(
        lantern,
        "In this project, packages are installed with pnpm. My daughter is allergic to peanuts.",
        ("packages are installed with pnpm", {"supersedes": usual.id}),
        ("My daughter is allergic to peanuts", {}),
    )
    await extract(
        harbour,
        "In this repo, packages are installed with pnpm.",
        ("packages are installed with pnpm", {}),
    )
    assert all_text(server.sent("extract")[-1]).count("pnpm") == 1
    assert [memory.project for memory in workspace.memories("/facts")].count(None) == 2
    assert {memory.project for memory in workspace.memories() if "pnpm" in memory.text} == {
        str(lantern),
        str(harbour),
    }


async def test_the_models_note_about_a_project_names_it(workspace, chat, server, lantern):
    note = {"action": "add", "target": "memory", "text": "Uses pnpm"}
    server.script(Say(calls=[("memory", note)]), "Noted.")
    await chat(lantern, "This project uses pnpm.")
    assert "/lantern)" in (workspace.path / "MEMORY.md").read_text()
