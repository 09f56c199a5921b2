"""Child processes that answer in JSON lines and end when their parent does."""

import asyncio
import json
import os
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import IO

import psutil
from msgspec import Struct

from hermesish.llm.types import Json

_MAX_MESSAGE_BYTES = 2**30


class Child(Struct, frozen=True):
    """The parent's side."""

    process: asyncio.subprocess.Process
    log: IO[bytes]
    """llama.cpp and the hub client write freely, which would garble the screen."""

    def send(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        """The next message, or None once the child has ended."""
        assert self.process.stdout
        if line := await self.process.stdout.readline():
            return dict(json.loads(line))
        await self.process.wait()
        return None

    def log_tail(self) -> str:
        size = self.log.seek(0, os.SEEK_END)
        self.log.seek(max(0, size - 4000))
        return "\n".join(self.log.read().decode(errors="replace").strip().split("\n")[-6:])

    async def stop(self) -> None:
        self.log.close()
        assert self.process.stdin
        self.process.stdin.close()
        try:
            await asyncio.wait_for(self.process.wait(), 2)
        except TimeoutError:
            with suppress(ProcessLookupError):
                self.process.kill()
            await self.process.wait()


async def start_child(module: str, task: Json, env: Mapping[str, str] | None = None) -> Child:
    log = tempfile.TemporaryFile()  # noqa: SIM115
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", f"hermesish.llm.builtin.{module}"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=log,
        limit=_MAX_MESSAGE_BYTES,
        env={**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1", **(env or {})},
        start_new_session=True,  # Ctrl+C is the parent's to handle.
    )
    child = Child(process, log)
    child.send(task)  # Through stdin, because other users can read a command line.
    return child


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Hyper-threads only help where there are very few cores.
    return min(allowed or 1, max(2, psutil.cpu_count(logical=False) or 2), 16)


class Parent:
    """The child's side."""

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # A library's stray print must not reach the protocol.

    def receive(self) -> Json:
        line = sys.stdin.readline()
        return dict(json.loads(line)) if line else sys.exit(0)

    def send(self, **message: object) -> None:
        print(json.dumps(message), file=self._out, flush=True)

    def exit_with_parent(self) -> None:
        """Import numpy and other native modules first: Windows cannot load one while a thread
        is blocked on standard input."""

        def watch() -> None:
            while os.read(0, 1024):
                pass
            os._exit(0)

        threading.Thread(target=watch, daemon=True).start()
