"""Running a command: with a time limit, live output, and no provider's key."""

import asyncio
import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import PureWindowsPath

from pydantic import BaseModel, Field

from hermesish.files import decode
from hermesish.prompts import prompt
from hermesish.text import lazy_pattern
from hermesish.text_file import TextFile
from hermesish.threads import in_daemon_thread
from hermesish.tools import guard, shell_environment
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.definition import ERROR_PREFIX, Tool, ToolContext, define_tool

_MAX_OUTPUT_BYTES = 50_000_000
_MAX_TIMEOUT_SECONDS = 3600
_NETWORK_USE = lazy_pattern(r"\b(?:curl|wget|ssh|gh|nc)\b|https?://")


class ShellArguments(BaseModel):
    command: str = Field(min_length=1)
    timeout: float = Field(0, ge=0, description="Seconds")


def shell_name(platform: str = sys.platform) -> str:
    """Without bash, Python runs a command with %COMSPEC% or /bin/sh."""
    if platform == "win32":
        return f"Windows {PureWindowsPath(os.environ.get('COMSPEC') or 'cmd.exe').name}"
    return "bash" if _bash() else "POSIX sh"


def _bash() -> str | None:
    # On Windows, `bash` is often the launcher of another system, with other files.
    return None if sys.platform == "win32" else shutil.which("bash")


def uses_network(command: str) -> bool:
    return _NETWORK_USE.search(command) is not None


def _decode_output(data: bytearray) -> TextFile:
    # Names with a NUL after each, as from `find -print0`, would be taken for UTF-16.
    return decode(bytes(data), utf_16_needs_bom=True)


class _Output:
    """A command's output, which is shown as it comes."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self.data = bytearray()
        self._show = show
        self._shown = 0

    def add(self, chunk: bytes) -> None:
        """A chunk may end inside a character, so an unfinished line waits unless it is ASCII."""
        is_plain = chunk.isascii() and self._shown == len(self.data)
        self.data += chunk
        if is_plain or chunk.endswith(b"\n\0"):  # The second is a line end in UTF-16.
            self.show_rest()
        elif line_end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
            self._show_up_to(len(self.data) - len(chunk) + line_end)

    def show_rest(self) -> None:
        self._show_up_to(len(self.data))

    def _show_up_to(self, end: int) -> None:
        if end > self._shown:
            self._show(_decode_output(self.data[self._shown : end]).raw_text)
            self._shown = end


async def execute(command: str, seconds: float, context: ToolContext) -> str:
    """The command's output, after an error line if it failed or was stopped."""
    output = _Output(context.show_output)
    ending = ""
    # Our own pipe: asyncio would wait for a process that was left running to close it.
    read_end, write_end = os.pipe()
    try:
        process = await asyncio.create_subprocess_shell(
            command,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=write_end,
            stderr=write_end,
            cwd=context.folder,
            env=shell_environment.variables(context.workspace.settings),
            executable=_bash(),
            start_new_session=True,
        )
    except BaseException:
        os.close(read_end)
        raise
    finally:
        os.close(write_end)
    reader = asyncio.create_task(_collect(read_end, output, process))
    try:
        async with asyncio.timeout(seconds):
            code = await process.wait()
        await asyncio.wait([reader], timeout=0.5)
        ending = f"exit status {code}" if code else ""
    except TimeoutError:
        ending = f"stopped at the time limit of {seconds:g} s"
    finally:
        if process.returncode is None:
            _kill_with_children(process)
            await process.wait()
        reader.cancel()
        output.show_rest()
    text = shell_environment.redact(_decode_output(output.data).text)
    if len(output.data) > _MAX_OUTPUT_BYTES:
        ending = f"stopped after {_MAX_OUTPUT_BYTES:,} bytes of output"
    return f"{ERROR_PREFIX}{ending}.\n{text}".rstrip() if ending else text.rstrip() or "(no output)"


async def _collect(pipe: int, output: _Output, process: asyncio.subprocess.Process) -> None:
    try:
        while len(output.data) <= _MAX_OUTPUT_BYTES and (
            data := await in_daemon_thread(lambda: os.read(pipe, 1 << 18))
        ):
            output.add(data)
    except asyncio.CancelledError:
        # A server that was left running keeps the pipe, and must be able to write on.
        threading.Thread(target=_drain, args=(pipe,), daemon=True).start()
        raise
    os.close(pipe)
    if len(output.data) > _MAX_OUTPUT_BYTES:
        _kill_with_children(process)


def _drain(pipe: int) -> None:
    with os.fdopen(pipe, "rb", buffering=0) as file:
        while file.read(1 << 16):
            pass


def _kill_with_children(process: asyncio.subprocess.Process) -> None:
    """Windows has no process groups to kill, and elsewhere a child may have left its group."""
    import psutil

    tree: list[psutil.Process] = []
    if process.returncode is None:  # Afterwards its id may be another process's.
        with suppress(psutil.Error):
            tree.append(psutil.Process(process.pid))
            tree[0].suspend()  # Or it could start its next command meanwhile.
            tree += tree[0].children(recursive=True)
    for member in tree:
        with suppress(psutil.Error):
            member.kill()
    if os.name == "posix":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


async def _run(arguments: ShellArguments, context: ToolContext) -> str:
    command = arguments.command.strip()
    warning = guard.command_warning(command, context)
    await context.require_approval(ApprovalRequest("shell", command, warning=warning))
    context.untrusted_sources.add("remote" if uses_network(command) else "local")
    default_seconds = context.workspace.settings.tools.timeout
    seconds = min(arguments.timeout, _MAX_TIMEOUT_SECONDS) or default_seconds
    async with guard.watch_for_changes("shell", context, guard.evident_targets(command, context)):
        return await execute(command, seconds, context)


def shell_tool() -> Tool:
    return define_tool("shell", ShellArguments, _run, prompt("tool-shell", shell=shell_name()))
