"""/jobs."""

import re
import unicodedata

from hermesish.agent.agent import Agent
from hermesish.commands.definition import command
from hermesish.commands.frontend import Frontend
from hermesish.errors import UsageError

_LINES_SHOWN = 40


@command("jobs", "[[stop] N]", "List background commands; show or stop one", any_time=True)
async def _jobs(agent: Agent, frontend: Frontend, argument: str) -> None:
    jobs = agent.session.shell.jobs
    if not argument:
        frontend.show(jobs.listing())
        return
    typed = re.fullmatch(r"(stop\s+)?(\d{1,9})", unicodedata.normalize("NFKC", argument).lower())
    if typed is None:
        raise UsageError("Write /jobs, /jobs NUMBER or /jobs stop NUMBER.")
    job = jobs.get(int(typed[2]))
    if typed[1]:
        await job.stop("by the user")
    lines = [] if typed[1] else job.output().splitlines()[-_LINES_SHOWN:]
    frontend.show("\n".join([job.status(), *(line[:500] for line in lines)]))
