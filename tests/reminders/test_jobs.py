from datetime import timedelta
from pathlib import Path

import pytest

from hermesish.agent.reminder_jobs import run_due_jobs
from hermesish.reminders.delivery import deliver
from tests.support import files_holding
from tests.support.server import Say, refuse

JOB = "- every day at 06:00, run: Sum up my week\n"


@pytest.fixture
def run_jobs(server, workspace, clock, write):
    """Returns what went wrong, and what was delivered."""
    write(JOB)
    clock.now += timedelta(hours=18)

    async def run_jobs():
        problems, shown = await run_due_jobs(workspace, clock()), []
        deliver(workspace.reminders.agenda, workspace.logs, clock(), {"chat": shown.append})
        return problems, [str(each) for each in shown]

    return run_jobs


async def test_a_job_runs_once_as_a_logged_session_that_is_no_chat(run_jobs, server, workspace):
    server.script("You planned Zanzibar.")
    assert await run_jobs() == ([], ["Scheduled job: Sum up my week\nYou planned Zanzibar."])
    assert await run_jobs() == ([], []) and len(server.sent()) == 1
    assert len(workspace.logs.ids()) == 1 and workspace.logs.latest_chats(5) == []
    workspace.forget("Zanzibar")
    assert files_holding(workspace.path, "Zanzibar") == []


async def test_a_job_leaves_the_briefing_for_the_user(run_jobs, write, open_agent, server):
    write(f"{JOB}- 2026-03-15 18:00: Wind the clock\n- 2026-03-15 05:00: Overdue\n")
    await run_jobs()
    await open_agent().send("Sort these numbers: 3, 1, 2")
    assert "18:00, a reminder: Wind the clock" in server.last


async def test_nobody_approves_a_jobs_tools(run_jobs, server, workspace):
    calls = [
        ("write_file", {"path": "made.txt", "content": "x"}),
        ("remind", {"when": "every minute, run", "text": "Again"}),
    ]
    server.script(Say(calls=calls), "I could not.")
    assert (await run_jobs())[1] == ["Scheduled job: Sum up my week\nI could not."]
    assert not list(Path.home().rglob("made.txt")) and workspace.reminders.path.read_text() == JOB


async def test_a_failing_job_is_tried_three_times_and_then_reported(run_jobs, server):
    server.defaults["chat"] = lambda request: refuse(400, "Out of order")
    results = [await run_jobs() for _ in range(4)]
    assert [len(problems) for problems, _ in results] == [1, 1, 1, 0]
    assert [len(shown) for _, shown in results] == [0, 0, 1, 0]
    assert "It failed" in results[2][1][0]


async def test_jobs_stay_under_the_daily_cap(server, workspace, run_jobs, write):
    write(f"{JOB}- 2026-03-15 06:00, run: Plan my meals\n")
    memory = workspace.settings.memory.model_copy(update={"daily_calls": 1})
    capped = workspace.with_settings(workspace.settings.model_copy(update={"memory": memory}))
    (problem,) = await run_due_jobs(capped, workspace.clock())
    assert "line 2" in problem and "budget" in problem and len(server.sent()) == 1


def test_reminders_run_sends_the_result(server, reminders, ntfy):
    server.script("A quiet week.")
    reminders("add", "2090-01-14 09:00, run", "Sum up my week")
    assert reminders("run", "--now", "2090-01-14T09:00")[0] == 0
    assert ntfy.messages == ["Scheduled job: Sum up my week\nA quiet week."]
