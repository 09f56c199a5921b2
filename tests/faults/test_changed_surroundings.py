"""The clock, git and other programs change things around a chat."""

import json
import os
import shutil
from datetime import timedelta

import pytest

from hermesish import Workspace
from hermesish.store.locks import try_lock
from hermesish.store.merge_conflicts import conflict_problem
from hermesish.store.sessions import SessionBusy
from tests.support import json_lines, run


def continued():
    return json_lines(run("-c", "-p", "More", "--json").stdout)[0]["session"]


def test_continue_passes_over_the_sessions_of_other_programs(server, store, workspace):
    chat = store("Plan the trip", "Where to?")
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "abc", "prompt": "Fix the build"}
    run("hook", stdin=json.dumps(event))
    workspace.record("my-bot", "user", "Hello")
    shutil.rmtree(workspace.path / ".history")  # As in a workspace of an earlier version.
    assert (len(workspace.sessions()), continued()) == (3, chat.id)


def test_continue_says_when_there_is_only_another_programs_session(server, workspace):
    workspace.record("my-bot", "user", "Hello")
    assert "no chat here yet, so this continues my-bot" in run("-c", "-p", "More").stderr


def test_the_last_chat_is_found_after_the_clock_went_back(server, store, workspace, clock):
    clock.now += timedelta(days=9000)
    first = store("Said while the clock was wrong")
    os.utime(first.path, (clock.now.timestamp(),) * 2)
    clock.now -= timedelta(days=9000)
    second = store("Said afterwards")
    shutil.rmtree(workspace.path / ".cache")
    assert continued() == second.id
    assert workspace.logs.latest_chats(5) == [second.id, first.id]
    workspace.delete_session(second.id)
    assert workspace.last_chat() == first.id


async def test_the_last_chat_is_the_one_last_spoken_in(agent, store, workspace):
    older, _ = store("One"), store("Two")
    agent.resume(older.id)
    await agent.send("Back again")
    assert workspace.last_chat() == older.id


async def test_a_session_keeps_one_writer_when_the_cache_is_deleted(agent, workspace, tmp_path):
    await agent.send("Hello")
    shutil.rmtree(workspace.path / ".cache")
    assert "is open in another hermesish" in run("-r", agent.session_id, "-p", "Me too").stderr
    (tmp_path / "link").symlink_to(workspace.path)
    with Workspace.open(tmp_path / "link") as other, pytest.raises(SessionBusy):
        other.logs.open(agent.session_id)
    assert await agent.send("Still mine") == "Noted."
    await agent.close()
    workspace.logs.open(agent.session_id).close()
    assert list((tmp_path / "cache" / "locks").iterdir()) == []


def test_a_lock_works_without_a_cache_folder_outside_the_workspace(tmp_path):
    (tmp_path / "cache").touch()
    with try_lock(tmp_path / "workspace", "jobs"):
        assert try_lock(tmp_path / "workspace", "jobs") is None


CONFLICT = """# User
<!-- A comment
of two lines -->
<<<<<<< HEAD
- 仙台に住んでいる
||||||| 1f2e3d4
- Lives in Leeds
=======
- Lives in Porto
>>>>>>> origin/main
"""


@pytest.mark.parametrize("name", ["USER.md", "SOUL.md", "memory/2026-03-14.md"])
async def test_conflict_markers_are_named_and_not_sent(agent, server, workspace, warnings, name):
    (workspace.path / name).write_text(CONFLICT, newline="\r\n")
    await agent.send("Hello")
    [warning] = warnings
    assert f"{name} has git's conflict markers at line 4" in warning
    assert "# User\n- 仙台に住んでいる\n- Lives in Porto" in server.last
    assert ">>>>>>>" not in server.last


def test_doctor_names_conflicts(server, workspace):
    (skill := workspace.path / "skills" / "move").mkdir(parents=True)
    (skill / "SKILL.md").write_text(f"---\ndescription: Move house\n---\n{CONFLICT}")
    (workspace.path / "MEMORY.md").write_text("- One\n>>>>>>> a marker that was overlooked\n")
    (workspace.path / "USER.sync-conflict-20260314-120000-ABCDEFG.md").write_text("- Keeps bees")
    done = run("doctor")
    assert "ABCDEFG.md: This copy from a sync conflict is not sent" in done.stdout
    assert "PROBLEM MEMORY.md: It has git's conflict markers at line 2" in done.stdout
    assert "SKILL.md is left out: it has git's conflict markers at line 7" in done.stdout


@pytest.mark.parametrize("text", ["Heading\n=======", f"```\n{CONFLICT}```", ">>>>>>>> Quoted"])
def test_what_only_looks_like_a_conflict(text):
    assert conflict_problem(text) is None


async def test_a_note_from_a_time_zone_further_east_is_sent(agent, server, workspace):
    for day, word in ((12, "herons"), (13, "otters"), (15, "puffins"), (20, "walruses")):
        (workspace.path / "memory" / f"2026-03-{day}.md").write_text(f"- Saw {word}")
    await agent.send("Hello")
    assert "otters" in server.last and "puffins" in server.last
    assert "herons" not in server.last and "walruses" not in server.last
