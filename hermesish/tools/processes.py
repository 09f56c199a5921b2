"""Starting a shell command, reading its output, and ending it with its children."""

import asyncio
import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from hermesish.files import decode
from hermesish.text_file import TextFile
from hermesish.threads import in_daemon_thread


class Wrapper(Struct, frozen=True):
    """A program that runs the shell, such as a sandbox."""

    arguments: Sequence[str]
    variables: Mapping[str, str]
    piped_option: tuple[str, bytes] | None = None
    """An option that takes a file descriptor, and the few bytes to be read from that."""

    @contextmanager
    def invocation(self, command: str) -> Iterator[tuple[list[str], list[int]]]:
        """The arguments that run the command, and the file descriptors to pass on."""
        shell = ["--", find_bash() or "/bin/sh", "-c", command]
        if self.piped_option is None:
            yield [*self.arguments, *shell], []
            return
        option, data = self.piped_option
        read_end, write_end = os.pipe()
        try:
            with os.fdopen(write_end, "wb") as file:
                file.write(data)
            yield [*self.arguments, option, str(read_end), *shell], [read_end]
        finally:
            os.close(read_end)


def find_bash() -> str | None:
    # On Windows, `bash` is often the launcher of another system, with other files.
    return None if sys.platform == "win32" else shutil.which("bash")


def decode_output(data: bytearray) -> TextFile:
    # Names with a NUL after each, as from `find -print0`, would be taken for UTF-16.
    return decode(bytes(data), utf_16_needs_bom=True)


async def start(
    command: str, folder: Path, variables: Mapping[str, str], wrapper: Wrapper | None = None
) -> tuple[asyncio.subprocess.Process, int]:
    """The process, and the pipe that it writes to."""
    # Our own pipe: asyncio would wait for a process that was left running to close it.
    read_end, write_end = os.pipe()
    with ExitStack() as afterwards, ExitStack() as on_failure:
        afterwards.callback(os.close, write_end)
        on_failure.callback(os.close, read_end)
        options: dict[str, Any] = {
            "stdin": asyncio.subprocess.DEVNULL,
            "stdout": write_end,
            "stderr": write_end,
            "cwd": folder,
            "env": {**variables, **(wrapper.variables if wrapper else {})},
            "start_new_session": True,
        }
        if wrapper is None:
            shell = find_bash()
            process = await asyncio.create_subprocess_shell(command, executable=shell, **options)
        else:
            arguments, options["pass_fds"] = afterwards.enter_context(wrapper.invocation(command))
            process = await asyncio.create_subprocess_exec(*arguments, **options)
        on_failure.pop_all()
    return process, read_end


async def read_pipe(pipe: int, receive: Callable[[bytes], bool]) -> None:
    """Until the pipe ends, or `receive` returns False."""
    try:
        while (data := await in_daemon_thread(lambda: os.read(pipe, 1 << 18))) and receive(data):
            pass
    except asyncio.CancelledError:
        # A server that was left running keeps the pipe, and must be able to write on.
        threading.Thread(target=_drain, args=(pipe,), daemon=True).start()
        raise
    os.close(pipe)


def _drain(pipe: int) -> None:
    with os.fdopen(pipe, "rb", buffering=0) as file:
        while file.read(1 << 16):
            pass


def kill_with_children(process: asyncio.subprocess.Process) -> None:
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
