"""Runs the `run:` lines of REMINDERS.md, each as a session with nobody to approve its tools."""

import asyncio
from contextlib import suppress
from datetime import datetime

from hermesish.agent.agent import Agent
from hermesish.agent.updates import Update
from hermesish.consolidation.budgeted_model import background_calls_today
from hermesish.errors import HermesishError
from hermesish.reminders.entry import Due
from hermesish.schema.events import Failure, Message, ModelCall
from hermesish.schema.journal import BackgroundCall
from hermesish.store.locks import try_lock
from hermesish.store.sessions import SessionLog
from hermesish.workspace import Workspace

MAX_JOB_MINUTES = 15
MAX_JOB_ATTEMPTS = 3

_OVER_BUDGET = "today's budget for background work is used up"
_RAISE_BUDGET = "memory.daily_calls and memory.daily_tokens raise it."


async def run_due_jobs(workspace: Workspace, now: datetime) -> list[str]:
    """Returns what went wrong. The results are left for `deliver`."""
    agenda, problems = workspace.reminders.agenda, list[str]()
    if (lock := try_lock(workspace.path, "reminder-jobs")) is None:
        return problems
    with lock:
        for id in [entry.id for entry in agenda.entries(now) if entry.reminder.is_job]:
            # Read again, since it may have been deleted while the one before it ran.
            entry = next((entry for entry in agenda.entries(now) if entry.id == id), None)
            if not (entry and (due := entry.due(now)) and due.needs_run):
                continue
            job = f"The job on line {entry.reminder.line} of {agenda.path.name}"
            if _is_final(workspace, due.session, len(due.records("started"))):  # It was killed.
                agenda.log.append(due.record("answered", now))
            elif not _has_budget(workspace):
                problems.append(f"{job} waits, because {_OVER_BUDGET}. {_RAISE_BUDGET}")
            elif error := await _run_job(workspace, due, now):
                problems.append(f"{job} failed. {error}")
    return problems


async def _run_job(workspace: Workspace, due: Due, now: datetime) -> str:
    reminder_log, log = workspace.reminders.agenda.log, workspace.logs.create_for_job()
    reminder_log.append(due.record("started", now, session=log.id))
    error = ""
    try:
        await _send(workspace, log, due.entry.reminder.text)
    except HermesishError as failure:
        error = str(failure)
        if not failure.logged:
            with suppress(HermesishError):
                log.append(Failure(text=error))
        log.close()
    if not error or _is_final(workspace, log.id, len(due.records("started")) + 1):
        reminder_log.append(due.record("answered", now, session=log.id))
    return error


def _is_final(workspace: Workspace, session: str, attempts: int) -> bool:
    """What a tool has done must not be done again, so only a job that got nowhere is repeated."""
    events = workspace.logs.read(session) if workspace.logs.path(session).exists() else []
    has_acted = any(isinstance(event, Message) and event.tool_calls for event in events)
    return has_acted or attempts >= MAX_JOB_ATTEMPTS


async def _send(workspace: Workspace, log: SessionLog, text: str) -> None:
    def count_call(update: Update) -> None:
        if isinstance(update, Message | ModelCall) and update.usage:
            call = BackgroundCall(
                purpose="reminder", model=update.model or "", usage=update.usage, session=log.id
            )
            workspace.long_term.journal.append(call)
        # The next step would be another call.
        if isinstance(update, Message) and update.role == "tool" and not _has_budget(workspace):
            raise HermesishError(f"Stopped, because {_OVER_BUDGET}. {_RAISE_BUDGET}")

    async def refuse_download(question: str) -> bool:
        return False

    async with Agent(
        workspace, folder=workspace.path, on_update=count_call, confirm=refuse_download, _log=log
    ) as agent:
        try:
            async with asyncio.timeout(60 * MAX_JOB_MINUTES):
                await agent.catch_up()
                await agent.send(text)
        except TimeoutError:
            raise HermesishError(f"Stopped after {MAX_JOB_MINUTES} minutes.") from None


def _has_budget(workspace: Workspace) -> bool:
    today, limits = background_calls_today(workspace), workspace.settings.memory
    used = sum(call.usage.input_tokens + call.usage.output_tokens for call in today)
    return len(today) < limits.daily_calls and used < limits.daily_tokens
