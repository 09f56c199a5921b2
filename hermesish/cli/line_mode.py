"""The loops of -p and --plain."""

import asyncio
import os
import select
import signal
import stat
import sys
from collections.abc import Awaitable, Coroutine, Iterator
from contextlib import suppress
from typing import Any

from hermesish.agent import Agent
from hermesish.agent.agent import MAX_MESSAGE_CHARACTERS
from hermesish.cli.line_frontend import LineFrontend
from hermesish.cli.output import warn
from hermesish.errors import HermesishError, UsageError
from hermesish.files import decode
from hermesish.threads import in_daemon_thread

_SLOW_PIPE_SECONDS = 3


def run_once(agent: Agent, prompt: str, as_json: bool) -> int:
    async def run(piped: str) -> int:
        frontend = LineFrontend(agent, as_json=as_json, one_turn=True)
        async with agent:
            code = await _print_result(frontend, frontend.controller.send(prompt, piped=piped))
            if code == 0:
                await agent.settle()
                frontend.end_line()
            return code

    return _run(run(_piped_input()))


def run_lines(agent: Agent, as_json: bool) -> int:
    async def submit(frontend: LineFrontend, line: str) -> None:
        await frontend.controller.submit(line)
        if as_json and not frontend.leaving and not frontend.error:
            await frontend.controller.start()  # The model's window is part of the record.

    async def run() -> int:
        frontend = LineFrontend(agent, as_json=as_json, one_turn=False)
        code, lines = 0, _input_lines()
        async with agent:
            agent.start_background_work()
            while not frontend.leaving and (
                line := await in_daemon_thread(lambda: next(lines, ""))
            ):
                if line.strip():
                    work = submit(frontend, line.removesuffix("\n"))
                    code = max(code, await _print_result(frontend, work))
        return 0 if sys.stdin.isatty() else code

    return _run(run())


async def _print_result(frontend: LineFrontend, work: Awaitable[None]) -> int:
    try:
        await work
    except asyncio.CancelledError:
        frontend.error = HermesishError("Stopped.")
        raise
    finally:
        code = frontend.print_result()
    return code


def _run(work: Coroutine[Any, Any, int]) -> int:
    async def until_terminated() -> int:
        task = asyncio.current_task()
        assert task
        with suppress(NotImplementedError):  # Windows has no such handlers.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await work

    try:
        return asyncio.run(until_terminated())
    except KeyboardInterrupt:
        return 130
    except asyncio.CancelledError:
        return 143


def _piped_input() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    is_pipe = os.name == "posix" and not stat.S_ISREG(os.fstat(0).st_mode)
    if is_pipe and not select.select([0], [], [], _SLOW_PIPE_SECONDS)[0]:
        warn("Waiting for piped input. If none is meant, add </dev/null.")
    file = decode(sys.stdin.buffer.read(4 * MAX_MESSAGE_CHARACTERS + 1))
    if "\0" in file.text:
        raise UsageError("The piped input is not text.")
    if file.damaged:
        warn("The piped input has bytes that are not UTF-8; the rest was read.")
    return file.text.rstrip("\n")


def _input_lines() -> Iterator[str]:
    # By descriptor: a thread that waits inside sys.stdin would abort the interpreter's exit.
    pending = b""
    while True:
        if sys.stdin.isatty() and not pending:
            os.write(2, b"> ")
        if not (data := os.read(0, 65536)):
            break
        pending += data
        if pending.startswith((b"\xff\xfe", b"\xfe\xff")):  # UTF-16 is decoded whole, at its end.
            continue
        *lines, pending = pending.split(b"\n")
        yield from (decode(line + b"\n").text for line in lines)
    yield from (f"{line}\n" for line in decode(pending).text.split("\n"))
