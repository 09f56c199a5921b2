"""When to compress: in the background from the threshold. Above the safeguard, a turn waits."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish.agent import receipts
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
from hermesish.context.project_instructions import INSTRUCTION_FILES
from hermesish.errors import HermesishError
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import Activity, only_notices
from hermesish.memory.long_term import ErasedMeanwhile
from hermesish.schema.events import Message, ModelCall, Receipt, Usage
from hermesish.text import mask_secrets


class _Spending(Struct):
    """What one job has taken so far."""

    seconds: float = 0
    calls: list[Usage] = field(default_factory=list)


class _RunningJob(Struct, frozen=True):
    task: asyncio.Task[CompressionResult]
    job: CompressionJob
    boundary_count: int
    """Compressions and clears before it. If that changes, the job no longer applies."""
    spending: _Spending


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
            job = strategy.plan(replace(self._input(urgent=True), tail_tokens=tail))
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
        self._start(strategy, replace(job, draft=replace(job.draft, manual=manual)))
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
            if section.name.endswith(INSTRUCTION_FILES)
        ]
        return CompressionInput(
            session.conversation, layout, room, urgent, focus, standing_instructions(rules)
        )

    def _start(self, strategy: CompressionStrategy, job: CompressionJob) -> None:
        self._on_start()
        spending = _Spending()
        task = asyncio.create_task(self._run(strategy, job, spending))
        task.add_done_callback(self._apply_if_idle)
        self._running = _RunningJob(task, job, len(self._session.conversation.boundaries), spending)
        self._session.emit(Activity("compressing", background=True))

    async def _run(
        self, strategy: CompressionStrategy, job: CompressionJob, spending: _Spending
    ) -> CompressionResult:
        def record(call: ModelCall) -> None:
            spending.calls.append(self._session.record(call).usage)

        async def summariser() -> Summariser:
            info = await self.models.summary.prepare(only_notices(self._session.emit))
            return Summariser(self.models.summary, info, record, with_notes=self._writes_notes)

        started = time.monotonic()
        result = await strategy.run(job, summariser)
        spending.seconds = time.monotonic() - started
        return result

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
            has_notes = self._writes_notes and result.notes
            receipt = self._write_notes(result.notes) if has_notes else Receipt()
            calls = running.spending.calls
            receipt = replace(
                receipt,
                seconds=round(running.spending.seconds, 2),
                summary_tokens=sum(call.input_tokens + call.output_tokens for call in calls),
                summary_cost=receipts.total_cost(calls),
            )
            used = self._session.conversation.used_recalls(result.event.first_kept)
            event = replace(result.event, receipt=receipt, without_recall=used)
            self._session.record(receipts.measured(self._session, event, self.models.info))

    def _still_applies(self, running: _RunningJob) -> bool:
        conversation = self._session.conversation
        was_erased = self._session.erase_count != self._session.workspace.long_term.erase_count
        same_base = running.boundary_count == len(conversation.boundaries) and not was_erased
        return same_base and conversation.position(running.job.draft.first_kept) is not None

    def _write_notes(self, notes: list[str]) -> Receipt:
        workspace = self._session.workspace
        now = workspace.clock()
        heading = f"{now:%H:%M} {mask_secrets(transcript.title(self._session.conversation))}"
        try:
            if workspace.files.add_to_note(now.date(), heading, notes):
                path = workspace.files.note_path(now.date()).relative_to(workspace.path)
                return Receipt(notes=tuple(notes), note_file=path.as_posix())
        except HermesishError as error:
            workspace.warn(f"The daily note was not written. {error}")
        return Receipt()
