"""Child processes that answer in JSON lines and end when their parent does."""

import asyncio
import json
import os
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Any

Json = dict[str, Any]


class Child:
    """The parent's side."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        # llama.cpp and the hub client write freely, which would garble the screen.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115

    async def start(self, module: str, task: Json) -> None:
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", f"hermesish.llm.builtin.{module}"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"},
            start_new_session=True,  # Ctrl+C is the parent's to handle.
        )
        # Through stdin, because other users can read a command line.
        self.send(task)

    def send(self, message: Json) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        """The next message, or None once the child has ended."""
        assert self._process and self._process.stdout
        if line := await self._process.stdout.readline():
            return dict(json.loads(line))
        await self._process.wait()
        return None

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode if self._process else None

    def log_tail(self) -> str:
        size = self._log.seek(0, os.SEEK_END)
        self._log.seek(max(0, size - 4000))
        return "\n".join(self._log.read().decode(errors="replace").strip().split("\n")[-6:])

    async def stop(self) -> None:
        process, self._process = self._process, None
        self._log.close()
        if process and process.stdin:
            process.stdin.close()
            try:
                await asyncio.wait_for(process.wait(), 2)
            except TimeoutError:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()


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
