"""Agent: a workspace, plus a conversation with a model."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, Self

from hermesish import plugins
from hermesish.agent import pins, recall_feedback
from hermesish.agent.compressor import Compressor
from hermesish.agent.index_refresh import IndexRefresher
from hermesish.agent.open_rule_offer import OpenRuleOffer
from hermesish.agent.prefill import Prefiller
from hermesish.agent.runtime import Runtime
from hermesish.agent.session import ContextUsage, Session
from hermesish.agent.settings_check import check_settings
from hermesish.agent.steering import SteeringQueue
from hermesish.agent.turn import Turn
from hermesish.agent.undo import last_user_action, undo_last_reply, undo_turn
from hermesish.agent.updates import (
    Listener,
    SessionReloaded,
    SessionSwitched,
    Update,
)
from hermesish.agent.user_command import run_user_command
from hermesish.agent.user_messages import checked_text, record_message
from hermesish.config import ModelSettings, Settings
from hermesish.consolidation.scheduler import ConsolidationScheduler
from hermesish.context.compression.strategies import STRATEGIES, check_strategy
from hermesish.context.conversation import Conversation
from hermesish.errors import HermesishError, UsageError
from hermesish.llm.connect import connect
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import Confirm, Notice
from hermesish.memory.topics.sync import is_large_deletion
from hermesish.paths import project_root
from hermesish.pictures import ScaledPicture
from hermesish.schema.events import Clear, Compression, Event, Message, Undo
from hermesish.schema.results import ConsolidationResult
from hermesish.store.sessions import SessionLog
from hermesish.text import replace_surrogates
from hermesish.tools.approval import ApprovalAnswer, ApprovalRequest, Approvals, Approver
from hermesish.tools.definition import ToolSet
from hermesish.tools.jobs import Jobs
from hermesish.tools.registry import TOOLS
from hermesish.tools.sandbox.policy import protected_paths
from hermesish.tools.sandbox.sandbox import Sandbox
from hermesish.tools.shell_session import ShellSession
from hermesish.workspace import Workspace

MCP_SECONDS = 15


class Agent:
    """Use it as `async with Agent(workspace) as agent: await agent.send("Hello")`."""

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings | Mapping[str, Any] | None = None,
        *,
        incognito: bool = False,
        interactive: bool = False,
        folder: Path | None = None,
        on_update: Listener | None = None,
        confirm: Confirm | None = None,
        approve: Approver | None = None,
        rng: Random | None = None,
        chance: Random | None = None,  # The earlier name of `rng`.
        _models: ModelPair | None = None,
        _tool_set: ToolSet | None = None,
        _log: SessionLog | None = None,
    ) -> None:
        """A mapping of settings overrides config.toml and the environment, as flags do.

        An `interactive` agent is told how the last session ended, and does its background work
        unasked. Any other leaves that to `consolidate`.
        """
        self.workspace = workspace = workspace.with_settings(settings)
        self.settings = workspace.settings
        for problem in plugins.problems():
            workspace.warn(problem)
        check_strategy(self.settings.compression.strategy)
        self._settings_warnings = check_settings(self.settings)
        self._runtime = Runtime.for_workspace(workspace.path)
        self._owns_models = _models is None
        self.incognito = incognito
        self.interactive = interactive
        self._rng = rng or chance or Random()
        self.folder = folder or Path.cwd()
        self.on_update = on_update
        self.confirm = confirm
        self.approve = approve
        self._approvals = Approvals(
            self.settings,
            self._ask_for_approval,
            self.folder,
            self._warn,
            workspace.rules.read,
            incognito=incognito,
            protected_paths=partial(protected_paths, workspace, project_root(self.folder)),
        )
        sandbox = Sandbox(workspace, self.folder, self._approvals.unreadable_globs)
        self._shell = ShellSession(self._approvals, sandbox, Jobs(self._emit))
        workspace.note_folders.is_denied = partial(self._approvals.deny_rule, "read_file")
        self.models = _models or self._connect(self.settings.model, self.settings.summary_model)
        self.mcp = self._runtime.open_mcp({} if _tool_set else self.settings.mcp, self._warn)
        tools = [tool for tool in TOOLS.values() if tool.is_enabled(self.settings)]
        self._tool_set = _tool_set or ToolSet(tools, lambda: self.mcp.tools)
        self.turn_lock = asyncio.Lock()
        self.index_refresher = IndexRefresher(workspace, self._emit)
        self.consolidation = ConsolidationScheduler(
            workspace, self.models, self._emit, lambda change: self.session.show_change(change)
        )
        self._prefiller = Prefiller()
        self.steering = SteeringQueue()
        self.rule_offer = OpenRuleOffer(workspace, self.folder, self._emit, incognito=incognito)
        self.pasted_pictures: dict[str, ScaledPicture] = {}
        """From the clipboard. `@NAME` attaches one."""
        self._open_session(_log or workspace.logs.create(incognito=incognito, folder=self.folder))

    @property
    def session_id(self) -> str:
        return self.session.log.id

    @property
    def conversation(self) -> Conversation:
        return self.session.conversation

    @property
    def model_name(self) -> str:
        return self.models.info.name if self.models.info else self.settings.model.name

    def context_usage(self) -> ContextUsage | None:
        """None until the model has been prepared."""
        return self.session.context_usage(self.models.info) if self.models.info else None

    async def prepare(self) -> None:
        """Get ready ahead of the first message, and resume work that an earlier run left."""
        self._warn_about_settings()
        if warning := self._shell.sandbox_warning():
            self._warn(warning)
        self.mcp.start()
        await self.models.prepare(self._emit)
        if not self.turn_lock.locked():
            self.compressor.after_turn()
            self._prefill()
            self.start_background_work()

    async def send(self, text: str, *, piped: str = "", skill: str | None = None) -> str:
        """One turn; returns the reply. Cancelling it keeps the reply so far.

        `@path` in the text attaches that file. `piped` is appended, and never attaches any.
        `skill` names a skill to attach.
        """
        checked_text(text, piped)
        async with self._exclusive():
            self._warn_about_settings()
            message = await record_message(
                self.session, text, piped=piped, skill=skill, pasted=self.pasted_pictures
            )
            try:
                await self.rule_offer.consider("" if skill else text, self.conversation.messages)
                return await self._run_turn(message)
            finally:
                self._pin_if_asked(replace_surrogates(text), message)

    async def steer(self, text: str) -> str:
        """Add a message to the running turn, after its current tool call; returns the last reply.

        If no turn runs, or it ends without another tool call, this is `send`.
        """
        lines = self.steering.lines
        lines.append(text := checked_text(text))
        try:
            async with self.turn_lock:
                reply = self.conversation.last("assistant")
        finally:
            if was_left := text in lines:
                lines.remove(text)
        if was_left:
            return await self.send(text)
        return reply.text if reply else ""

    async def retry(self) -> str:
        """Answer the last message again. The tool calls that were made for it are kept."""
        async with self._exclusive():
            return await self._run_turn(undo_last_reply(self.session))

    async def run_command(self, command: str) -> str:
        """Run the user's own command, and add it and its output to the conversation."""
        if not command.strip():
            raise UsageError("Write a command after the !.")
        async with self._exclusive():
            return await run_user_command(self.session, replace_surrogates(command))

    async def compress(self, focus: str = "") -> bool:
        """Compress now. False when there is too little to compress."""
        async with self._exclusive():
            if not self.conversation.messages:
                return False
            self.session.refresh_context(await self.models.prepare(self._emit))
            name = self.settings.compression.strategy
            strategy = STRATEGIES["summary" if name in ("off", "mask") else name]
            focus = replace_surrogates(focus)
            return await self.compressor.compress_now(strategy, focus, manual=True)

    async def settle(self) -> None:
        """Finish a compression that is running or due."""
        async with self.turn_lock:
            self.compressor.start_if_due()
            await self.compressor.finish()

    async def consolidate(self, *, imported: bool = False) -> ConsolidationResult:
        """Do all the background work that is waiting in the workspace."""
        await self.consolidation.wait_until_idle()
        return await self.consolidation.run(everything=True, imported=imported)

    def start_background_work(self) -> None:
        """Connect MCP servers, embed new messages and consolidate, without waiting for any."""
        self.mcp.start()
        self.follow_notes()
        self.index_refresher.wake()
        self._request_consolidation()
        if self.interactive:
            workspace = self.workspace
            history = workspace.file_history.list_changes()
            workspace.pages.repeat_recent_deletions(history, workspace.clock())

    def follow_notes(self) -> None:
        """Index the user's notes in the background. Otherwise each turn indexes a few."""
        if self.interactive:
            self.index_refresher.follow_notes()

    async def catch_up(self) -> None:
        """Wait for the index and the MCP servers. Scripted input arrives before they are ready."""
        self.mcp.start()
        await self.index_refresher.catch_up()
        await self.mcp.connected(MCP_SECONDS)

    def _request_consolidation(self) -> None:
        if self.interactive and not self.incognito:
            self.consolidation.request_run()

    def read_page_edits(self) -> None:
        """Apply what the user has changed under topics/, and say what that did."""
        for change in self.workspace.pages.sync():
            if not is_large_deletion(change):  # That has a warning.
                self._emit(Notice(f"{change.path}: {change.reason}. /history undoes it."))

    def reload_if_erased(self) -> None:
        """An erase, here or in another process, has rewritten the logs."""
        self.workspace.eraser.catch_up()
        if self.session.erase_count == self.workspace.long_term.erase_count:
            return
        self.compressor.cancel()
        log = self.session.log
        if log.path and log.path.exists():
            self.session.drop_held_if_erased()
            log.events = self.workspace.logs.read(log.id)
        else:
            log.events = self.workspace.eraser.without_erased(log.events)
        self._open_session(log)
        self._emit(SessionReloaded())

    def undo(self, *, compression: bool = False) -> Event:
        """Take back the user's last turn, /clear or /compress; or else the last compression."""
        target = (
            self.conversation.compression if compression else last_user_action(self.conversation)
        )
        if target is None:
            raise UsageError(f"There is {'no compression' if compression else 'nothing'} to undo.")
        self.compressor.cancel()
        if isinstance(target, Message):
            undo_turn(self.session, target)
            self.rule_offer.set(None)
        else:
            self.session.record(Undo(target=target.id))
        return target

    def clear(self) -> None:
        self.compressor.cancel()
        if self.conversation.messages:
            self.session.record(Clear())
            self._request_consolidation()

    def new_session(self) -> None:
        self._switch_session(
            self.workspace.logs.create(incognito=self.incognito, folder=self.folder)
        )

    def resume(self, session: str, *, fork: bool = False) -> None:
        """Go on with a stored session, or a copy of it. In incognito, nothing is added to it."""
        logs = self.workspace.logs
        session = logs.resolve(session)
        if self.incognito:
            log = logs.create(incognito=True)
            log.events = logs.read(session)
            self._switch_session(log)
        elif fork or session != self.session_id:
            self._switch_session(logs.fork(session) if fork else logs.open(session))

    async def use_models(
        self, chat: ModelSettings, summary: ModelSettings | None, *, chosen: bool = True
    ) -> None:
        """`chosen` is false for a return to the default model, before the user has picked one."""
        for settings in filter(None, (chat, summary)):
            connect(settings, self._confirm_download)  # Raises for a bad name, changing nothing.
        self._stop_background_work()
        await self.models.close()
        models = self._connect(chat, summary)
        changes = {"model": chat, "summary_model": summary, "model_chosen": chosen}
        self.settings = self.settings.model_copy(update=changes)
        self.models = self.compressor.models = self.consolidation.models = models

    async def close(self) -> None:
        """Returns at once: an unfinished compression starts again when the session is resumed."""
        self._stop_background_work()
        await self._shell.close()
        with suppress(HermesishError):
            recall_feedback.record_implicit_feedback(self.session)
        await self.consolidation.wait_until_idle()
        await self._runtime.close_mcp(self._warn)
        self.index_refresher.close()
        if self._owns_models:
            await self.models.close()
        self.session.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @asynccontextmanager
    async def _exclusive(self) -> AsyncIterator[None]:
        """Hold the turn lock, and pause the background work that would slow a local model."""
        async with self.turn_lock:
            self._prefiller.cancel()
            if self.models.info and self.models.info.single_slot:
                self.index_refresher.pause()
            if self.models.share_a_server:
                self.consolidation.cancel()
            self.consolidation.in_turn = True
            try:
                self.reload_if_erased()
                self.read_page_edits()
                with self.index_refresher.during_turn():
                    yield
            finally:
                self.workspace.pages.write_pending()
                self.consolidation.in_turn = False
                self.consolidation.start_if_due()
                with suppress(HermesishError):  # The next message reports the same failure.
                    self.compressor.after_turn()
                self.index_refresher.wake()

    def _pin_if_asked(self, typed: str, message: Message) -> None:
        try:
            pins.after_turn(self.session, typed, message)
        except HermesishError as error:  # It must not replace the turn's own outcome.
            self._warn(f"That was not pinned. {error}")

    async def _take_steering(self, text: str) -> Message:
        message = await record_message(
            self.session, text, steering=True, pasted=self.pasted_pictures
        )
        self.steering.take()
        self._pin_if_asked(message.text, message)
        await self.rule_offer.consider(text, self.conversation.messages)
        return message

    async def _run_turn(self, message: Message) -> str:
        try:
            self.mcp.start()
            if not self.interactive:
                await self.mcp.connected(MCP_SECONDS)
            self.mcp.warn_of_late_servers()
            turn = Turn(
                self.session, self.models, self.compressor, self.steering.peek, self._take_steering
            )
            return (await turn.run(message)).text
        finally:
            if self.interactive and not self.incognito:
                self.consolidation.count_turn(self.conversation.messages[-200:])

    async def _ask_for_approval(self, request: ApprovalRequest) -> ApprovalAnswer | None:
        return await self.approve(request) if self.approve else None

    def _prefill(self) -> None:
        if self.models.info and self.models.info.caches_prompt and not self.compressor.running:
            usage = self.session.context_usage(self.models.info)
            if usage.tokens <= usage.safeguard:
                self._prefiller.start(self.models.chat, usage.layout.request)

    def _stop_background_work(self) -> None:
        self.compressor.cancel()
        self.consolidation.cancel()
        self._prefiller.cancel()

    async def _confirm_download(self, question: str) -> bool:
        return await self.confirm(question) if self.confirm else True

    def _connect(self, chat: ModelSettings, summary: ModelSettings | None) -> ModelPair:
        open_model = partial(self._runtime.open_model, confirm=self._confirm_download)
        summary_model = open_model(summary) if summary and summary != chat else None
        return ModelPair(open_model(chat), summary_model, tools=chat.tools)

    def _switch_session(self, log: SessionLog) -> None:
        self.compressor.cancel()
        with suppress(HermesishError):
            recall_feedback.record_implicit_feedback(self.session)
        self._approvals.end_session()
        had_messages = bool(self.conversation.messages)
        self.session.close()
        self._open_session(log)
        self._emit(SessionSwitched())
        if had_messages:
            self._request_consolidation()

    def _open_session(self, log: SessionLog) -> None:
        self.rule_offer.set(None)
        self.session = Session(
            self.workspace,
            log,
            self.settings,
            self._tool_set,
            self._approvals,
            self._shell,
            self.folder,
            self._emit,
            interactive=self.interactive,
            rng=self._rng,
        )
        self.compressor = Compressor(self.session, self.models, self._request_consolidation)

    def _warn_about_settings(self) -> None:
        """Not in __init__, where the TUI would draw over it."""
        while self._settings_warnings:
            self.workspace.warn(self._settings_warnings.pop(0))

    def _warn(self, text: str) -> None:
        self._emit(Notice(text, warning=True))

    def _emit(self, update: Update) -> None:
        if self.on_update:
            self.on_update(update)
        if isinstance(update, Compression) and not self.compressor.in_turn:
            self._prefill()
