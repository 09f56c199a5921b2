"""Running a command: with a time limit, live output, and no provider's key."""

import asyncio
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Annotated

from msgspec import Meta, Struct

from hermesish.errors import UsageError
from hermesish.permissions.command_prefixes import command_prefix
from hermesish.permissions.patterns import Call, ToolPattern
from hermesish.prompts import prompt
from hermesish.text import lazy_pattern
from hermesish.tools import guard, jobs, processes, shell_environment
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.definition import ERROR_PREFIX, Tool, ToolContext, define_tool
from hermesish.tools.processes import Wrapper, decode_output
from hermesish.tools.sandbox.failures import sandbox_note
from hermesish.tools.sandbox.new_files import NewProtectedFiles
from hermesish.tools.shell_session import ShellSession

_MAX_OUTPUT_BYTES = 50_000_000
_MAX_TIMEOUT_SECONDS = 3600
_JOB_START_SECONDS = 0.5
_JOB_READ_SECONDS = 10
_NETWORK_USE = lazy_pattern(r"\b(?:curl|wget|ssh|gh|nc)\b|https?://")
# Commands in place of more arguments, which every request would pay for.
_JOB_COMMAND = lazy_pattern(r"jobs|job +(read|stop) +(\d{1,9})")
_LEAVES_SANDBOX = "It would run outside the sandbox, with the network and all your files."


class ShellArguments(Struct):
    command: Annotated[str, Meta(min_length=1)]
    timeout: Annotated[float, Meta(ge=0, description="Seconds")] = 0
    background: bool = False
    unsandboxed: bool = False


def shell_name(platform: str = sys.platform) -> str:
    """Without bash, Python runs a command with %COMSPEC% or /bin/sh."""
    if platform == "win32":
        return f"Windows {PureWindowsPath(os.environ.get('COMSPEC') or 'cmd.exe').name}"
    return "bash" if processes.find_bash() else "POSIX sh"


def uses_network(command: str) -> bool:
    return _NETWORK_USE.search(command) is not None


class _Output:
    """A command's output, which is shown as it comes."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self.data = bytearray()
        self._show = show
        self._shown = 0

    def add(self, chunk: bytes) -> bool:
        """A chunk may end inside a character, so an unfinished line waits unless it is ASCII."""
        is_plain = chunk.isascii() and self._shown == len(self.data)
        self.data += chunk
        if is_plain or chunk.endswith(b"\n\0"):  # The second is a line end in UTF-16.
            self.show_rest()
        elif line_end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
            self._show_up_to(len(self.data) - len(chunk) + line_end)
        return not self.is_too_long

    @property
    def is_too_long(self) -> bool:
        return len(self.data) > _MAX_OUTPUT_BYTES

    def show_rest(self) -> None:
        self._show_up_to(len(self.data))

    def _show_up_to(self, end: int) -> None:
        if end > self._shown:
            self._show(decode_output(self.data[self._shown : end]).raw_text)
            self._shown = end


async def _start(
    command: str, context: ToolContext, sandbox: Wrapper | None
) -> tuple[asyncio.subprocess.Process, int]:
    variables = shell_environment.variables(context.workspace.settings, sandboxed=bool(sandbox))
    return await processes.start(command, context.folder, variables, sandbox)


async def execute(
    command: str, seconds: float, context: ToolContext, sandbox: Wrapper | None = None
) -> str:
    """The command's output, after an error line if it failed or was stopped."""
    output = _Output(context.show_output)
    ending = ""
    process, pipe = await _start(command, context, sandbox)

    async def collect() -> None:
        await processes.read_pipe(pipe, output.add)
        if output.is_too_long:
            processes.kill_with_children(process)

    reader = asyncio.create_task(collect())
    try:
        async with asyncio.timeout(seconds):
            code = await process.wait()
        await asyncio.wait([reader], timeout=0.5)
        ending = f"exit status {code}" if code else ""
    except TimeoutError:
        ending = f"stopped at the time limit of {seconds:g} s"
    finally:
        try:
            if process.returncode is None:
                processes.kill_with_children(process)
                await process.wait()
                await asyncio.wait([reader], timeout=0.1)
        finally:
            reader.cancel()
            output.show_rest()
            text = shell_environment.redact(decode_output(output.data).text).rstrip()
            if text:
                context.interrupted_result = f"{ERROR_PREFIX}{prompt('command-stopped')}\n{text}"
    if output.is_too_long:
        ending = f"stopped after {_MAX_OUTPUT_BYTES:,} bytes of output"
    return f"{ERROR_PREFIX}{ending}.\n{text}".rstrip() if ending else text or "(no output)"


async def _run(arguments: ShellArguments, context: ToolContext) -> str:
    if (session := context.shell) is None:
        raise UsageError("commands run only in a chat.")
    command = arguments.command.strip()
    if job_command := _JOB_COMMAND.fullmatch(command):
        result = await _manage_job(job_command, arguments.timeout, session, context)
    else:
        is_sandboxed = await _require_approval(command, arguments, session, context)
        is_remote = uses_network(command) and not is_sandboxed
        context.untrusted_sources.add("remote" if is_remote else "local")
        if arguments.background:
            result = await _start_job(command, arguments.timeout, session, context, is_sandboxed)
        else:
            seconds = min(arguments.timeout, _MAX_TIMEOUT_SECONDS)
            seconds = seconds or context.workspace.settings.tools.timeout
            if is_sandboxed:
                async with context.checkpoint(None):
                    result = await _execute_sandboxed(command, seconds, session, context)
            else:
                approved = guard.evident_targets(command, context)
                async with guard.watch_for_changes("shell", context, approved):
                    result = await execute(command, seconds, context)
    return "\n".join([result, *(f"[{ending}]" for ending in session.jobs.take_endings())])


async def _require_approval(
    command: str, arguments: ShellArguments, session: ShellSession, context: ToolContext
) -> bool:
    """Whether it is to run in the sandbox."""
    if arguments.background:
        session.jobs.require_room()
    is_sandboxed, outside = False, ""
    if session.wants_sandbox:
        outside = session.sandbox.problem() or _LEAVES_SANDBOX * arguments.unsandboxed
        is_sandboxed = not outside
    warn = guard.secret_file_warning if is_sandboxed else guard.command_warning
    request = ApprovalRequest(
        "shell",
        command,
        "It goes on in the background." * arguments.background,
        warning=f"{outside} {warn(command, context)}".strip(),
        rule_pattern=_offered_pattern(command, context),
        sandboxed=is_sandboxed,
    )
    await context.require_approval(request)
    return is_sandboxed


def _offered_pattern(command: str, context: ToolContext) -> str:
    """A wildcard covers no pipe or second command, so such a line is approved as it is."""
    if not (prefix := command_prefix(command)):
        return ""
    rule = ToolPattern.parse(f"shell({prefix} *)")
    return f"{prefix} *" if rule.allows(Call("shell", command, context.folder)) else ""


async def _execute_sandboxed(
    command: str, seconds: float, session: ShellSession, context: ToolContext
) -> str:
    policy = await session.sandbox_policy()
    new_files = await asyncio.to_thread(NewProtectedFiles, session.sandbox, policy)
    try:
        result = await execute(command, seconds, context, session.sandbox.wrapper(policy))
    finally:
        renamed = await guard.approve_or_set_aside(new_files, context)
    note = sandbox_note(command, result, policy, failed=result.startswith(ERROR_PREFIX))
    return "\n".join(filter(None, (result, note, renamed)))


async def _start_job(
    command: str, seconds: float, session: ShellSession, context: ToolContext, is_sandboxed: bool
) -> str:
    command = re.sub(r"(?<![&\\])&$", "", command).rstrip()  # The job would end at once.
    wrapper = policy = new_files = None
    if is_sandboxed:
        policy = await session.sandbox_policy()
        wrapper = session.sandbox.wrapper(policy)
        new_files = await asyncio.to_thread(NewProtectedFiles, session.sandbox, policy)

    async def final_warning() -> str:
        # In that time the user may well have made them, so they are left in place.
        found = await asyncio.to_thread(new_files.find) if new_files else []
        return guard.new_files_warning(found) if found else ""

    async with guard.watch_for_changes("shell", context, guard.evident_targets(command, context)):
        started = await _start(command, context, wrapper)
        seconds = min(seconds or jobs.MAX_SECONDS, jobs.MAX_SECONDS)
        job = session.jobs.add(command, started, seconds, final_warning)
        await _wait(job.finished, _JOB_START_SECONDS)
    if job.ending:
        report = _job_report(job)
        note = sandbox_note(command, report, policy, failed=job.failed) if policy else ""
        return f"{report}\n{note}".rstrip()
    lines = (prompt("job-started", number=job.number), prompt("job-sandboxed") * is_sandboxed)
    return "\n".join(filter(None, (*lines, job.read())))


async def _manage_job(
    command: re.Match[str], seconds: float, session: ShellSession, context: ToolContext
) -> str:
    if command[0] == "jobs":
        session.jobs.take_endings()
        return session.jobs.listing()
    job = session.jobs.get(int(command[2]))
    if command[1] == "stop":
        await job.stop("by the assistant")
    elif seconds:
        await _wait(job.finished, min(seconds, _MAX_TIMEOUT_SECONDS))
    elif not job.ending:
        await _wait(job.has_news, _JOB_READ_SECONDS)
    context.untrusted_sources.add("remote" if uses_network(job.command) else "local")
    return _job_report(job)


def _job_report(job: jobs.Job) -> str:
    job.is_reported = bool(job.ending)
    return f"{ERROR_PREFIX * job.failed}{job.status()}\n{job.read() or '(no new output)'}"


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


def shell_tool() -> Tool:
    return define_tool("shell", ShellArguments, _run, prompt("tool-shell", shell=shell_name()))
