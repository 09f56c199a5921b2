"""Decides when background work runs. It never delays a reply, and quitting never waits for it."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta

from msgspec import Struct

from hermesish.checkpoints.store import DiskStore
from hermesish.consolidation.budgeted_model import BudgetedModel
from hermesish.consolidation.skill_writing import Task, tasks_in, write_skill
from hermesish.context.conversation import turn_starts
from hermesish.errors import HermesishError
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import Activity, Model, ModelInfo, Notice, Reporter, only_notices
from hermesish.memory.long_term import ErasedMeanwhile
from hermesish.schema.events import Message
from hermesish.schema.journal import FileChange
from hermesish.schema.results import ConsolidationResult
from hermesish.store.locks import try_lock
from hermesish.text import pluralize
from hermesish.threads import in_daemon_thread
from hermesish.workspace import Workspace

_TURNS_PER_RUN = 10


class ModelUnsuitable(HermesishError):
    pass


async def suitable_model_info(model: Model, report: Reporter) -> ModelInfo:
    info = await model.prepare(report)
    if not info.can_summarise:
        raise ModelUnsuitable(
            f"{info.name} is not fit to write memories or skills. Set a [summary_model]."
        )
    return info


class ConsolidationScheduler(Struct, eq=False):
    workspace: Workspace
    models: ModelPair
    emit: Reporter
    on_change: Callable[[FileChange], None]
    cost: float = 0
    in_turn: bool = False
    _turns: int = 0
    _due: bool = False
    _task: asyncio.Task[None] | None = None

    def count_turn(self, messages: Sequence[Message]) -> None:
        """Work is due every few turns, or at once after a task that is worth a skill."""
        self._turns += 1
        latest = list(tasks_in(messages))[-1:] if self.workspace.settings.skills.learn else []
        self._due |= self._turns >= _TURNS_PER_RUN or any(task.is_worth_a_skill for task in latest)

    def request_run(self) -> None:
        self._due = True
        self.start_if_due()

    def start_if_due(self) -> None:
        must_wait = self.in_turn and self.models.share_a_server
        if self._due and not must_wait and (self._task is None or self._task.done()):
            self._due, self._turns = False, 0
            self._task = asyncio.create_task(self._run_and_report())

    def cancel(self) -> None:
        if self._task and not self._task.done():
            self._task.cancel()
            self._due = True

    async def wait_until_idle(self) -> None:
        while self._task and not self._task.done():
            await asyncio.wait([self._task])
            await asyncio.sleep(0)

    async def run(self, *, everything: bool = False, imported: bool = False) -> ConsolidationResult:
        """Process the workspace's backlog. Raises if the model fails."""
        if (lock := try_lock(self.workspace.path, "jobs")) is None:
            return ConsolidationResult(stopped="Another hermesish is doing this work now.")
        result = ConsolidationResult()
        try:
            await self._process_backlog(result, everything, imported)
        except (ErasedMeanwhile, ModelUnsuitable) as error:
            result.stopped = str(error)
        finally:
            lock.close()
            self.workspace.pages.write_pending()
            self.cost += result.cost
        result.expired = await asyncio.to_thread(self._delete_expired_sessions)
        return result

    async def learn_now(self, messages: Sequence[Message], focus: str) -> bool:
        """Write a skill from the last three turns, for /learn. False if none was written."""
        starts = turn_starts(messages) or [0]
        task, erase_count = Task(messages[starts[-3:][0] :]), self.workspace.long_term.erase_count
        model = await self._prepare_model()
        self.emit(Activity("Writing a skill"))
        try:
            change = await write_skill(model, task, erase_count, focus)
        finally:
            self.cost += model.cost
        if change:
            self.on_change(change)
        return change is not None

    async def _process_backlog(
        self, result: ConsolidationResult, everything: bool, imported: bool
    ) -> None:
        from hermesish.consolidation.backlog import find_backlog, process_backlog

        workspace = self.workspace
        if not workspace.settings.memory.extract:
            result.stopped = "memory.extract is off."
            return
        if self.models.summary is self.models.chat and self.models.info:
            await self._prepare_model()  # Fails before the logs are read.
        min_turns = 0 if everything else _TURNS_PER_RUN
        backlog = await in_daemon_thread(
            lambda: find_backlog(workspace, min_review_turns=min_turns, imported=imported)
        )
        if not backlog:
            return
        model = await self._prepare_model()
        self.emit(Activity("remembering", background=True))
        try:
            await process_backlog(backlog, model, result, self.on_change)
        finally:
            result.cost = model.cost
            self.emit(Activity("", background=True))

    async def _prepare_model(self) -> BudgetedModel:
        info = await suitable_model_info(self.models.summary, only_notices(self.emit))
        return BudgetedModel(self.workspace, self.models.summary, info)

    def _delete_expired_sessions(self) -> int:
        workspace, deleted = self.workspace, list[str]()
        if days := workspace.settings.memory.expire_days:
            cutoff = workspace.clock() - timedelta(days=min(days, 500_000))
            for session in (old for old in workspace.sessions() if old.updated < cutoff):
                with suppress(HermesishError):  # It is open in a chat.
                    workspace.logs.delete(session.id)
                    deleted.append(session.id)
        if deleted:
            DiskStore(workspace.path).delete_sessions(deleted)
            workspace.index.scrub()
        return len(deleted)

    async def _run_and_report(self) -> None:
        try:
            result = await self.run()
        except HermesishError as error:
            self.workspace.warn(f"Memories are not being made for now. {error}")
            return
        if result.postponed:
            self.workspace.warn(result.stopped)
        if result.memories:
            memories = "1 new memory" if result.memories == 1 else f"{result.memories} new memories"
            self.emit(Notice(f"Kept {memories}. /memory shows them."))
        if result.expired:
            sessions = pluralize(result.expired, "session")
            self.emit(Notice(f"Deleted {sessions}, by memory.expire_days."))
        asyncio.get_running_loop().call_soon(self.start_if_due)
