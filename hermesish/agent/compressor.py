"""When to compress: in the background from the threshold. Above the safeguard, a turn waits."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from dataclasses import replace as replace_fields

from msgspec.structs import replace

from hermesish.agent.session import Session
from hermesish.context import transcript
from hermesish.context.compression.model_summary import Summariser
from hermesish.context.compression.standing_instructions import standing_instructions
from hermesish.context.compression.strategies import (
    STRATEGIES,
    CompressionInput,
    CompressionJob,
    CompressionResult,
    CompressionStrategy,
)
from hermesish.context.conversation import turn_starts
from hermesish.context.request import build_request
from hermesish.errors import HermesishError
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import Activity, only_notices
from hermesish.memory.long_term import ErasedMeanwhile
from hermesish.schema.events import Compression, Message
from hermesish.text import mask_secrets


@dataclass(frozen=True)
class _RunningJob:
    task: asyncio.Task[CompressionResult]
    job: CompressionJob
    boundary_count: int
    """Compressions and clears before it. If that changes, the job no longer applies."""


class Compressor:
    def __init__(self, session: Session, models: ModelPair, on_start: Callable[[], None]) -> None:
        self._on_start = on_start
        self.models = models
        self.seconds_waited = 0.0
        self.in_turn = False
        self._session = session
        self._settings = session.settings.compression
        self._running: _RunningJob | None = None

    @property
    def running(self) -> bool:
        return self._running is not None

    async def before_request(self) -> None:
        """Apply what has finished, start what is due, and wait only at the safeguard."""
        self._apply_if_finished()
        if self.models.share_a_server and not self._exceeds("safeguard"):
            self.cancel()
            return
        # A job that started many messages ago may not free enough, so allow a second.
        for _ in range(2):
            self.start_if_due()
            if not (self._running and self._exceeds("safeguard")):
                break
            await self._wait()
        if self._settings.strategy == "mask" and self._exceeds("limit"):
            await self.compress_now(STRATEGIES["extractive"])

    def after_turn(self) -> None:
        self._apply_if_finished()
        if self._settings.background:
            self.start_if_due()

    def start_if_due(self) -> None:
        if self._running or not self._session.conversation.context:
            return
        strategy, job = STRATEGIES[self._settings.strategy], None
        if self._exceeds("trigger"):
            job = strategy.plan(self._input(urgent=self._exceeds("safeguard")))
        elif (tail := self._recent_turns_tokens()) is not None:
            job = strategy.plan(replace_fields(self._input(urgent=True), tail_tokens=tail))
        if job:
            self._start(strategy, job)

    async def finish(self) -> None:
        """Wait for the running job, if any, and apply it."""
        if self._running:
            await asyncio.wait([self._running.task])
            self._apply_if_finished()

    async def compress_now(
        self, strategy: CompressionStrategy, focus: str = "", *, manual: bool = False
    ) -> bool:
        """Compress whatever the size, and say whether there was anything to compress."""
        self.cancel()
        job = strategy.plan(self._input(urgent=True, focus=focus))
        if job is None:
            return False
        self._start(strategy, replace_fields(job, draft=replace(job.draft, manual=manual)))
        try:
            await self._wait()
        finally:
            self.cancel()
        return True

    def cancel(self) -> None:
        """Nothing is lost: what is due follows from the log, so it starts again later."""
        if self._running:
            self._running.task.cancel()
            self._running = None
            self._session.emit(Activity("", background=True))

    def _recent_turns_tokens(self) -> int | None:
        """The tokens of the last `working_turns` turns, once 1.5 times that many are held."""
        keep, messages = self._settings.working_turns, self._session.conversation.in_context()
        starts = turn_starts(messages)
        if not keep or len(starts) <= keep * 3 // 2:
            return None
        sizes = self._session.layout().message_tokens
        return sum(sizes.get(message.id, 0) for message in messages[starts[-keep] :])

    def _exceeds(self, limit_name: str) -> bool:
        layout = self._session.layout()
        return bool(layout.total_tokens >= getattr(self._session.budget(layout), limit_name))

    def _input(self, *, urgent: bool, focus: str = "") -> CompressionInput:
        session = self._session
        layout = session.layout()
        budget = session.budget(layout)
        room = min(budget.trigger, layout.total_tokens) - budget.fixed
        context = session.conversation.context
        rules = [
            Message(role="user", text=session.blobs.get(section.hash))
            for section in (context.sections if context and self._settings.restate_rules else ())
            if section.name.endswith("AGENTS.md")
        ]
        return CompressionInput(
            session.conversation, layout, room, urgent, focus, standing_instructions(rules)
        )

    def _start(self, strategy: CompressionStrategy, job: CompressionJob) -> None:
        self._on_start()
        task = asyncio.create_task(strategy.run(job, self._summariser))
        task.add_done_callback(self._apply_if_idle)
        self._running = _RunningJob(task, job, len(self._session.conversation.boundaries))
        self._session.emit(Activity("compressing", background=True))

    async def _summariser(self) -> Summariser:
        info = await self.models.summary.prepare(only_notices(self._session.emit))
        record = self._session.record
        return Summariser(self.models.summary, info, record, with_notes=self._writes_notes)

    @property
    def _writes_notes(self) -> bool:
        session = self._session
        return self._settings.flush and session.settings.memory.extract and not session.incognito

    async def _wait(self) -> None:
        self._session.emit(Activity("Compressing the conversation"))
        started = time.monotonic()
        try:
            await self.finish()
        finally:
            self.seconds_waited += time.monotonic() - started
            self._session.emit(Activity(""))

    def _apply_if_idle(self, _: object) -> None:
        # If the log cannot be written, the next turn says so.
        with suppress(HermesishError):
            if not self.in_turn:
                self._apply_if_finished()

    def _apply_if_finished(self) -> None:
        running = self._running
        if running is None or not running.task.done():
            return
        self.cancel()
        if running.task.cancelled() or not self._still_applies(running):
            return
        result = running.task.result()
        with suppress(ErasedMeanwhile), self._session.unless_erased():
            if self._writes_notes and result.notes:
                self._write_notes(result.notes)
            self._record(result.event)

    def _still_applies(self, running: _RunningJob) -> bool:
        conversation = self._session.conversation
        was_erased = self._session.erase_count != self._session.workspace.long_term.erase_count
        same_base = running.boundary_count == len(conversation.boundaries) and not was_erased
        return same_base and conversation.position(running.job.draft.first_kept) is not None

    def _write_notes(self, notes: list[str]) -> None:
        workspace = self._session.workspace
        now = workspace.clock()
        heading = f"{now:%H:%M} {mask_secrets(transcript.title(self._session.conversation))}"
        try:
            workspace.files.add_to_note(now.date(), heading, notes)
        except HermesishError as error:
            workspace.warn(f"The daily note was not written. {error}")

    def _record(self, event: Compression) -> None:
        session = self._session
        count = session.conversation.calibration.to_provider_count
        before = count(session.layout().total_tokens)
        after = count(build_request(session.preview(event), session.blobs.get).total_tokens)
        session.record(replace(event, tokens_before=before, tokens_after=after))
