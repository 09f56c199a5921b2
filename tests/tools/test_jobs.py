import asyncio
from pathlib import Path

import psutil
import pytest

from hermesish.agent.updates import CommandOutput
from hermesish.cli.line_frontend import LineFrontend
from hermesish.tools import jobs
from hermesish.tools.builtin import shell
from tests.support import until

WAIT_FOR_GO = "until [ -e go ]; do sleep 0.05; done"


@pytest.fixture(autouse=True)
def _no_wait_at_start(monkeypatch):
    monkeypatch.setattr(shell, "_JOB_START_SECONDS", 0)


async def test_each_read_gives_only_new_output(auto_user):
    command = f"echo 一; {WAIT_FOR_GO}; echo 二; exit 3"
    started = await auto_user.call("shell", command=command, background=True)
    assert "Started job 1" in started
    job = auto_user.agent.session.shell.jobs.get(1)
    await until(job.output)
    early = started + await auto_user.call("shell", command="job read 1", timeout=0.01)
    assert early.splitlines().count("一") + early.count("一Job") == 1 and "running" in early
    Path("go").touch()
    status, *output = (await auto_user.call("shell", command="job read 1", timeout=60)).split("\n")
    assert status.startswith("Error: Job 1 ended with exit status 3") and output == ["二"]
    assert "no job 2" in await auto_user.call("shell", command="job read 2")


@pytest.mark.parametrize("mode", ["auto", "sandbox"])
@pytest.mark.parametrize("by", ["model", "user", "closing"])
async def test_a_job_ends_with_its_children(user, mode, by):
    user.open(tools={"approval": mode}).answers = ["once"]
    earlier = set(psutil.Process().children(recursive=True))
    await user.call("shell", command="sleep 600 & echo up; wait", background=True)
    await until(user.agent.session.shell.jobs.get(1).output)
    started = set(psutil.Process().children(recursive=True)) - earlier
    assert len(started) >= 2
    if by == "model":
        assert "was stopped" in await user.call("shell", command="job stop 1")
    elif by == "user":
        frontend = LineFrontend(user.agent, as_json=False, one_turn=False)
        await frontend.controller.submit("/jobs 1")
        assert frontend._output[-1].endswith("\nup")
        await frontend.controller.submit("/jobs stop １")
        assert "Job 1 was stopped by the user" in await user.call("shell", command="true")
    else:
        await user.agent.close()
    await until(lambda: not any(map(is_alive, started)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_a_job_needs_approval_like_any_command(user):
    assert "nobody to ask" in await user.call("shell", command="touch a", background=True)
    assert "background" in user.asked[0].detail
    assert await user.call("shell", command="jobs") == "There are no jobs."


async def test_the_limits_on_number_time_and_output(auto_user, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_RUNNING", 1)
    monkeypatch.setattr(jobs, "MAX_KEPT_BYTES", 100)
    await auto_user.call("shell", command=f"{WAIT_FOR_GO}; seq 1000 &", background=True)
    assert "at most 1 jobs" in await auto_user.call("shell", command="true", background=True)
    Path("go").touch()
    result = await auto_user.call("shell", command="job read 1", timeout=60)
    assert "bytes were not kept.]\n977\n" in result and result.endswith("\n1000")
    await auto_user.call("shell", command="sleep 600", background=True, timeout=0.1)
    assert "time limit" in await auto_user.call("shell", command="job read 2", timeout=60)


@pytest.mark.parametrize("by", ["model", "user"])
async def test_a_cancelled_command_keeps_its_output(auto_user, server, workspace, updates, by):
    command, agent = "echo $((6 * 7)) passed; sleep 600", auto_user.agent
    work = auto_user.call("shell", command=command) if by == "model" else agent.run_command(command)
    task = asyncio.create_task(work)
    await until(lambda: any(isinstance(update, CommandOutput) for update in updates))
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and "42 passed" in agent.session.log.path.read_text()
    await agent.send("Go on")
    assert "so far:\\n42 passed" in str(server.sent()[-1]["messages"])
