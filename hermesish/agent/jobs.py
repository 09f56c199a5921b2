"""When background work runs. It never delays a reply, and quitting never waits for it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from hermesish.agent.background import Background, Outdated
from hermesish.agent.extractor import Extractor, has_substance, messages_after
from hermesish.agent.models import Models
from hermesish.agent.updates import Listener
from hermesish.errors import HermesishError
from hermesish.llm.types import Activity, Notice
from hermesish.store.locks import try_lock
from hermesish.text import counted
from hermesish.workspace import Workspace

BATCH_TURNS = 10


@dataclass
class Done:
    sessions: int = 0
    memories: int = 0
    expired: int = 0
    cost: float = 0
    stopped: str = ""
    """Why some of the work is still waiting."""


class Jobs:
    def __init__(self, workspace: Workspace, models: Models, tell: Listener) -> None:
        self.models = models
        self.cost = 0.0
        self.in_turn = False
        self._workspace = workspace
        self._tell = tell
        self._turns = 0
        self._due = False
        self._task: asyncio.Task[None] | None = None

    def count_turn(self) -> None:
        self._turns += 1
        self._due |= self._turns >= BATCH_TURNS

    def want(self) -> None:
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

    async def idle(self) -> None:
        while self._task and not self._task.done():
            await asyncio.wait([self._task])
            await asyncio.sleep(0)

    async def run(self, *, imported: bool = False) -> Done:
        """Everything that is waiting in the workspace. Raises if the model fails."""
        done = Done()
        lock = try_lock(self._workspace.path, "jobs")
        if lock is None:
            return Done(stopped="Another hermesish is doing this work now.")
        try:
            await self._work(done, imported)
        except Outdated as error:
            done.stopped = str(error)
        finally:
            lock.release()
            self.cost += done.cost
        done.expired = await asyncio.to_thread(self._expire)
        return done

    async def _work(self, done: Done, imported: bool) -> None:
        workspace = self._workspace
        if not workspace.settings.memory.extract:
            done.stopped = "memory.extract is off."
            return
        sessions = await asyncio.to_thread(self._waiting, imported)
        if not sessions:
            return
        info = await self.models.summary.prepare(self._notices_only)
        if not info.summarises:
            done.stopped = f"{info.name} is not fit to write memories. Set a [summary_model]."
            return
        background = Background(workspace, self.models.summary, info)
        extractor = Extractor(background)
        self._tell(Activity("remembering", background=True))
        try:
            for session in sessions:
                await extractor.run(session)
                done.sessions += 1
        finally:
            done.memories, done.cost = extractor.added, background.cost
            self._tell(Activity("", background=True))

    def _waiting(self, imported: bool) -> list[str]:
        workspace = self._workspace
        ends = workspace.index.read(lambda reader: reader.session_ends(imported=imported))
        cursors = workspace.long_term.ledger.cursors
        sessions = [session for session, last in ends.items() if last not in cursors]
        # No model is started for a greeting.
        unread = (messages_after(workspace.logs.read(it), cursors) for it in sessions)
        return sessions if any(map(has_substance, unread)) else []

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
        if done.memories:
            kept = "1 new memory" if done.memories == 1 else f"{done.memories} new memories"
            self._tell(Notice(f"Kept {kept}. /memory shows them."))
        if done.expired:
            self._tell(
                Notice(f"Deleted {counted(done.expired, 'session')}, by memory.expire_days.")
            )
        asyncio.get_running_loop().call_soon(self.start_if_due)

    def _notices_only(self, update: object) -> None:
        if isinstance(update, Notice):
            self._tell(update)
