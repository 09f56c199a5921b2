"""Commands that run in the background until they end, are stopped, or the chat closes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from hermesish.errors import UsageError
from hermesish.llm.types import Notice
from hermesish.text import mask_secrets, one_line
from hermesish.tools import processes, shell_environment

MAX_RUNNING = 8
MAX_SECONDS = 86_400
MAX_KEPT_BYTES = 1_000_000
_MAX_FINISHED = 20


class Job:
    def __init__(self, number: int, command: str, process: asyncio.subprocess.Process) -> None:
        self.number = number
        self.command = command
        self.ending = ""
        """Empty while it runs."""
        self.is_reported = False
        """Whether the model has been told how it ended."""
        self.finished = asyncio.Event()
        self.has_news = asyncio.Event()
        self._process = process
        self._started = time.monotonic()
        self._output = bytearray()
        self._unread = 0

    @property
    def failed(self) -> bool:
        return self.ending.startswith("ended") and bool(self._process.returncode)

    def status(self) -> str:
        state = self.ending or f"has been running for {time.monotonic() - self._started:.0f} s"
        return f"Job {self.number} {state}: {one_line(mask_secrets(self.command), 80)}"

    def output(self) -> str:
        return _as_text(self._output)

    def read(self) -> str:
        """What it has written since the last read."""
        start = max(0, len(self._output) - self._unread)
        dropped = self._unread - len(self._output)
        new = self._output[start:]
        if not self.ending and not new[max(new.rfind(b"\n"), 0) :].isascii():
            new = new[: max(new.rfind(b"\n"), new.rfind(b"\r")) + 1]  # It may end in a character.
        self._unread = len(self._output) - start - len(new)
        self.has_news.clear()
        return f"[{dropped:,} earlier bytes were not kept.]\n" * (dropped > 0) + _as_text(new)

    async def stop(self, by: str) -> None:
        if not self.ending:
            self.ending = f"was stopped {by}"
            processes.kill_with_children(self._process)
        await self.finished.wait()

    async def watch(self, pipe: int, seconds: float) -> None:
        reader = asyncio.create_task(processes.read_pipe(pipe, self._receive))
        ending = ""
        try:
            async with asyncio.timeout(seconds):
                ending = f"ended with exit status {await self._process.wait()}"
        except TimeoutError:
            ending = f"was stopped at the time limit of {seconds:g} s"
        finally:
            processes.kill_with_children(self._process)
            await self._process.wait()
            await asyncio.wait([reader], timeout=0.5)
            reader.cancel()
            self.ending = self.ending or ending or "was stopped"

    def _receive(self, data: bytes) -> bool:
        self._output += data
        self._unread += len(data)
        if (excess := len(self._output) - MAX_KEPT_BYTES) > 0:
            line_end = self._output.find(b"\n", excess, excess + 10_000)
            del self._output[: max(line_end + 1, excess)]
        self.has_news.set()
        return True


def _as_text(output: bytearray) -> str:
    return shell_environment.redact(processes.decode_output(output).text).rstrip()


class Jobs:
    def __init__(self, notify: Callable[[Notice], None]) -> None:
        self._notify = notify
        self._jobs: dict[int, Job] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def running(self) -> list[Job]:
        return [job for job in self._jobs.values() if not job.ending]

    def require_room(self) -> None:
        if len(self.running) >= MAX_RUNNING:
            raise UsageError(f"at most {MAX_RUNNING} jobs can run at once. Stop one first.")

    def add(
        self,
        command: str,
        started: tuple[asyncio.subprocess.Process, int],
        seconds: float,
        final_warning: Callable[[], Awaitable[str]],
    ) -> Job:
        process, pipe = started
        job = Job(max(self._jobs, default=0) + 1, command, process)
        self._jobs[job.number] = job
        for old in [old for old in self._jobs.values() if old.ending][:-_MAX_FINISHED]:
            del self._jobs[old.number]

        async def run() -> None:
            try:
                await job.watch(pipe, seconds)
                if not job.ending.startswith("was stopped by"):  # Whoever did that knows.
                    self._notify(Notice(job.status(), warning=job.failed))
                with suppress(OSError):
                    if warning := await final_warning():
                        self._notify(Notice(warning, warning=True))
            finally:
                job.finished.set()
                job.has_news.set()

        self._tasks.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._tasks.discard)
        return job

    def get(self, number: int) -> Job:
        if number not in self._jobs:
            raise UsageError(f"There is no job {number}. A job ends when its chat is closed.")
        return self._jobs[number]

    def listing(self) -> str:
        return "\n".join(job.status() for job in self._jobs.values()) or "There are no jobs."

    def take_endings(self) -> list[str]:
        """Those that the model has not been told of."""
        ended = [job for job in self._jobs.values() if job.ending and not job.is_reported]
        for job in ended:
            job.is_reported = True
        return [job.status() for job in ended]

    async def close(self) -> None:
        await asyncio.gather(*(job.stop("when the chat closed") for job in self._jobs.values()))
