import json

import pytest

from hermesish import Agent
from hermesish.integrations.hook import handle_event
from hermesish.schema.events import FolderChanged
from tests.support.imports import run_import, write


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
