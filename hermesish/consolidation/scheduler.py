"""When background work runs. It never delays a reply, and quitting never waits for it."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta

from hermesish.consolidation.budgeted_model import (
    BATCH_TURNS,
    BudgetedModel,
    ConsolidationResult,
    ModelUnsuitable,
)
from hermesish.consolidation.skill_writing import Task, learn, tasks_in
from hermesish.errors import HermesishError
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import Activity, Notice, Reporter
from hermesish.memory.long_term import ErasedMeanwhile
from hermesish.schema.events import Message
from hermesish.schema.journal import FileChange
from hermesish.store.locks import try_lock
from hermesish.text import pluralize
from hermesish.threads import in_daemon_thread
from hermesish.workspace import Workspace


class ConsolidationScheduler:
    def __init__(
        self,
        workspace: Workspace,
        models: ModelPair,
        emit: Reporter,
        show: Callable[[FileChange], None],
    ) -> None:
        self._show = show
        self.models = models
        self.cost = 0.0
        self.in_turn = False
        self._workspace = workspace
        self._emit = emit
        self._turns = 0
        self._due = False
        self._task: asyncio.Task[None] | None = None

    def count_turn(self, messages: Sequence[Message]) -> None:
        """With the latest of the session's messages."""
        self._turns += 1
        is_hard = any(task.is_worth_a_skill for task in list(tasks_in(messages))[-1:])
        self._due |= self._turns >= BATCH_TURNS or (
            is_hard and self._workspace.settings.skills.learn
        )

    def request_run(self) -> None:
        self._due = True
        self.start_if_due()

    def start_if_due(self) -> None:
        is_held = self.in_turn and self.models.share_a_server
        if self._due and not is_held and (self._task is None or self._task.done()):
            self._due, self._turns = False, 0
            self._task = asyncio.create_task(self._in_background())

    def cancel(self) -> None:
        if self._task and not self._task.done():
            self._task.cancel()
            self._due = True

    async def wait_until_idle(self) -> None:
        while self._task and not self._task.done():
            await asyncio.wait([self._task])
            await asyncio.sleep(0)

    async def run(self, *, everything: bool = False, imported: bool = False) -> ConsolidationResult:
        """Everything that is waiting in the workspace. Raises if the model fails."""
        done = ConsolidationResult()
        lock = try_lock(self._workspace.path, "jobs")
        if lock is None:
            return ConsolidationResult(stopped="Another hermesish is doing this work now.")
        try:
            await self._work(done, everything, imported)
        except (ErasedMeanwhile, ModelUnsuitable) as error:
            done.stopped = str(error)
        finally:
            lock.release()
            self.cost += done.cost
        done.expired = await asyncio.to_thread(self._expire)
        return done

    async def learn_now(self, messages: Sequence[Message], focus: str) -> bool:
        """From the last few turns, because the user asks. False if no skill came of it."""
        starts = [at for at, message in enumerate(messages) if message.role == "user"] or [0]
        task, generation = Task(messages[starts[-3:][0] :]), self._workspace.long_term.erase_count
        background = await self._background()
        self._emit(Activity("Writing a skill"))
        try:
            change = await learn(background, task, generation, focus)
        finally:
            self.cost += background.cost
        if change:
            self._show(change)
        return change is not None

    async def _work(self, done: ConsolidationResult, everything: bool, imported: bool) -> None:
        from hermesish.consolidation.backlog import find_backlog, process_backlog

        workspace = self._workspace
        if not workspace.settings.memory.extract:
            done.stopped = "memory.extract is off."
            return
        if self.models.summary is self.models.chat and self.models.info:
            await self._background()  # If it is unfit, the logs need not be read.
        found = await in_daemon_thread(
            lambda: find_backlog(workspace, everything=everything, imported=imported)
        )
        if not found:
            return
        background = await self._background()
        self._emit(Activity("remembering", background=True))
        try:
            await process_backlog(found, background, done, self._show)
        finally:
            done.cost = background.cost
            self._emit(Activity("", background=True))

    async def _background(self) -> BudgetedModel:
        info = await self.models.summary.prepare(self._notices_only)
        if not info.can_summarise:
            raise ModelUnsuitable(
                f"{info.name} is not fit to write memories or skills. Set a [summary_model]."
            )
        return BudgetedModel(self._workspace, self.models.summary, info)

    def _expire(self) -> int:
        workspace, gone = self._workspace, 0
        if days := workspace.settings.memory.expire_days:
            oldest = workspace.clock() - timedelta(days=min(days, 500_000))
            for session in (it for it in workspace.sessions() if it.updated < oldest):
                with suppress(HermesishError):  # It is open in a chat.
                    workspace.logs.delete(session.id)
                    gone += 1
        if gone:
            workspace.index.scrub()
        return gone

    async def _in_background(self) -> None:
        try:
            done = await self.run()
        except HermesishError as error:
            self._workspace.warn(f"Memories are not being made for now. {error}")
            return
        if done.postponed:
            self._workspace.warn(done.stopped)
        if done.memories:
            kept = "1 new memory" if done.memories == 1 else f"{done.memories} new memories"
            self._emit(Notice(f"Kept {kept}. /memory shows them."))
        if done.expired:
            self._emit(
                Notice(f"Deleted {pluralize(done.expired, 'session')}, by memory.expire_days.")
            )
        asyncio.get_running_loop().call_soon(self.start_if_due)

    def _notices_only(self, update: object) -> None:
        if isinstance(update, Notice):
            self._emit(update)
