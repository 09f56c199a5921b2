"""The loops of -p and --plain."""

import asyncio
import codecs
import os
import select
import stat
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from typing import Any

from hermesish.agent import Agent
from hermesish.agent.user_messages import MAX_MESSAGE_CHARACTERS, MessageTooLong
from hermesish.cli.line_frontend import LineFrontend
from hermesish.cli.line_reminders import LineReminders
from hermesish.cli.output import warn, write_stderr
from hermesish.commands.rule_commands import KEEP_RULE
from hermesish.controller import InputFinished
from hermesish.errors import HermesishError, UsageError
from hermesish.files import decode
from hermesish.signals import on_termination
from hermesish.threads import in_daemon_thread

_SLOW_PIPE_SECONDS = 3
_MAX_MESSAGE_BYTES = 4 * MAX_MESSAGE_CHARACTERS


def run_once(agent: Agent, prompt: str, as_json: bool) -> int:
    async def run(piped: str) -> int:
        frontend = LineFrontend(agent, as_json=as_json, one_turn=True)
        LineReminders(frontend, offers_keys=False)  # Only cues: a script must not use up the rest.
        async with agent:
            code = await _print_result(frontend, frontend.controller.send(prompt, piped=piped))
            if code == 0:
                await agent.settle()
                frontend.end_line()
            return code

    return _run(run(_piped_input()))


def run_lines(agent: Agent, as_json: bool) -> int:
    async def submit(frontend: LineFrontend, line: str) -> None:
        keeps_rule = agent.rule_offer.current and line.strip() in ("+", "＋")
        await frontend.controller.submit(KEEP_RULE if keeps_rule else line)
        if as_json and not frontend.leaving and not frontend.outcome.exit_code:
            await frontend.controller.start()  # The model's window is part of the record.

    async def run() -> int:
        frontend = LineFrontend(agent, as_json=as_json, one_turn=False)
        code, lines = (
            0,
            _input_lines(lambda: "(+ keeps the rule) > " if agent.rule_offer.current else "> "),
        )
        async with agent, LineReminders(frontend, offers_keys=sys.stdin.isatty()) as reminders:
            agent.start_background_work()
            while not frontend.leaving:
                typed = frontend.type_ahead.lines
                line = typed.popleft() if typed else await in_daemon_thread(lambda: next(lines, ""))
                if line == "":
                    break
                if line is None:
                    frontend.outcome = InputFinished(MessageTooLong())
                    code = max(code, frontend.print_result())
                elif line.strip() and not reminders.take_key(line):
                    work = submit(frontend, line.removesuffix("\n"))
                    code = max(code, await _print_result(frontend, work))
        return 0 if sys.stdin.isatty() else code

    return _run(run())


async def _print_result(frontend: LineFrontend, work: Awaitable[None]) -> int:
    try:
        await work
    except asyncio.CancelledError:
        frontend.outcome = InputFinished(HermesishError("Stopped."))
        raise
    finally:
        code = frontend.print_result()
    return code


def _run(work: Coroutine[Any, Any, int]) -> int:
    received: list[int] = []

    async def until_terminated() -> int:
        task = asyncio.current_task()

        def stop(number: int) -> None:
            assert task
            received.append(number)
            task.cancel()

        on_termination(stop)
        return await work

    try:
        return asyncio.run(until_terminated())
    except KeyboardInterrupt:
        return 130
    except (asyncio.CancelledError, OSError):
        if not received:
            raise
        return 128 + received[0]


def _piped_input() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    is_pipe = os.name == "posix" and not stat.S_ISREG(os.fstat(0).st_mode)
    if is_pipe and not select.select([0], [], [], _SLOW_PIPE_SECONDS)[0]:
        warn("Waiting for piped input. If none is meant, add </dev/null.")
    if len(data := sys.stdin.buffer.read(_MAX_MESSAGE_BYTES + 1)) > _MAX_MESSAGE_BYTES:
        raise MessageTooLong
    file = decode(data)
    if "\0" in file.text:
        raise UsageError("The piped input is not text.")
    if file.damaged:
        warn("The piped input has bytes that are not UTF-8; the rest was read.")
    return file.text.rstrip("\n")


def _input_lines(prompt: Callable[[], str]) -> Iterator[str | None]:
    """None stands for a line that is too long to be a message, which is never held whole."""
    # Not sys.stdin: a thread that waits inside that would abort the interpreter's exit.
    with open(0, "rb", closefd=False) as stdin:
        while True:
            if stdin.isatty():
                write_stderr(prompt())
            if not (line := stdin.readline(_MAX_MESSAGE_BYTES + 1)):
                return
            if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                yield from (f"{text}\n" for text in decode(line + stdin.read()).text.split("\n"))
            elif len(line) <= _MAX_MESSAGE_BYTES:
                yield decode(line).text
            else:
                yield None
                while line and not line.endswith(b"\n"):
                    line = stdin.readline(1 << 20)
