"""The boundary between a chat and its front end: submit input, cancel it, subscribe to events."""

import asyncio
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from msgspec import Struct

from hermesish.agent import Agent
from hermesish.agent.session import ContextUsage
from hermesish.agent.steering import SteeringQueue
from hermesish.agent.updates import Update
from hermesish.agent.user_messages import MAX_MESSAGE_CHARACTERS, MessageTooLong
from hermesish.commands import chat_commands, dispatch
from hermesish.commands.definition import Command
from hermesish.commands.frontend import Frontend
from hermesish.commands.key_commands import ensure_keys
from hermesish.commands.mode_commands import set_mode
from hermesish.context import transcript
from hermesish.errors import HermesishError
from hermesish.llm import last_known
from hermesish.llm.types import Notice
from hermesish.permissions.modes import Mode, next_mode
from hermesish.schema.events import Ending, Message


class QueueChanged(Struct, frozen=True):
    busy: bool
    waiting: tuple[str, ...]


class InputFinished(Struct, frozen=True):
    """A message has been answered or a command has run, or either has failed."""

    error: HermesishError | None = None
    ending: Ending | None = None
    """Why its reply is unfinished, if it is."""

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else int(self.ending is not None)


class InputReturned(Struct, frozen=True):
    """Text that was submitted but not sent, for the user to edit."""

    text: str


ChatEvent = Update | QueueChanged | InputFinished | InputReturned
_Work = Callable[[], Awaitable[object]]


class ChatStatus(Struct, frozen=True):
    title: str = ""
    model: str = ""
    """Empty until one is chosen."""
    usage: ContextUsage | None = None
    compresses: bool = True
    cost: float = 0
    cost_is_partial: bool = False
    incognito: bool = False
    mode: Mode = "ask"


class ChatController:
    """Runs what the user enters, one line at a time, for the TUI, --plain and -p."""

    def __init__(self, agent: Agent, frontend: Frontend, *, scripted: bool = False) -> None:
        """`scripted` input comes at once, so each line first waits for indexing and MCP servers."""
        self.agent = agent
        self.waiting: deque[str] = deque()
        self._frontend = frontend
        self._scripted = scripted
        self._listeners: list[Callable[[ChatEvent], None]] = []
        self._task: asyncio.Task[None] | None = None
        self._ending: Ending | None = None
        self._expected_info = None if scripted else last_known.load_info(agent.settings.model)
        """Stands in for the model's own answer until `start` has ended."""
        self._loop = asyncio.get_running_loop()
        self._thread = threading.current_thread()
        agent.on_update = self._emit
        as_message = partial(dispatch.message_in, workspace=agent.workspace)
        agent.steering = SteeringQueue(self.waiting, as_message, self._emit_queue)
        agent.approve, agent.confirm = frontend.approve, frontend.confirm_download
        agent.workspace.warnings.handler = self._warn

    @property
    def busy(self) -> bool:
        return self._task is not None

    def subscribe(self, listener: Callable[[ChatEvent], None]) -> None:
        self._listeners.append(listener)

    async def start(self, resume: str | None = None) -> None:
        """Resume a session if one is named, and get the model ready for the first message."""
        await self._run(partial(self._prepare, resume))

    async def submit(self, line: str) -> None:
        """Run a message or a command, after any that were submitted earlier.

        A line that has to wait is run by the earlier call, and this one returns at once. A message
        at the front of the queue joins the running turn after its current tool call.
        """
        try:
            if len(line) > MAX_MESSAGE_CHARACTERS:
                raise MessageTooLong
            command = self._command(line)
        except HermesishError as error:
            self._emit(InputFinished(error))
            self._emit(InputReturned(line))
            return
        if command and command.any_time:
            await self._report(partial(self._dispatch, line))
            return
        self.waiting.append(line)
        self._emit_queue()
        if not self.busy:
            await self._run()

    async def send(self, text: str, *, piped: str = "") -> None:
        """Send a message that is never read as a command."""
        await self.agent.catch_up()
        await self._run(partial(self.agent.send, text, piped=piped))

    def cancel(self) -> None:
        """Stop the line that is running. Those that are waiting are returned."""
        if self._task:
            self._task.cancel()

    def cycle_mode(self) -> None:
        """Go to the next approval mode, also during a task. It emits ModeChanged."""
        set_mode(self.agent, next_mode(self.agent.session.approvals.mode))

    def status(self) -> ChatStatus:
        agent, conversation = self.agent, self.agent.conversation
        info = agent.models.info or self._expected_info
        usage = agent.session.context_usage(info) if info else None
        return ChatStatus(
            transcript.title(conversation),
            agent.model_name if agent.settings.model_chosen or usage else "",
            usage,
            agent.settings.compression.strategy != "off",
            conversation.cost + agent.consolidation.cost,
            conversation.cost_is_partial,
            agent.incognito,
            mode=agent.session.approvals.mode,
        )

    async def close(self) -> None:
        """A reply that is streaming is logged first. Unsent lines stay in `waiting`."""
        self._listeners.clear()
        if task := self._task:
            task.cancel()
            await asyncio.wait([task])
        await self.agent.close()

    async def _run(self, first: _Work | None = None) -> None:
        self._task = asyncio.create_task(self._run_queue(first))
        self._emit_queue()
        try:
            await self._task
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
        finally:
            self._task = None
            # After a failure or a cancel, what was typed ahead may no longer be wanted.
            if self.waiting and self._listeners:
                self._emit(InputReturned("\n".join(self.waiting)))
                self.waiting.clear()
            self._emit_queue()

    async def _run_queue(self, first: _Work | None) -> None:
        if first:
            await self._report(first)
        while self.waiting:
            line = self.waiting.popleft()
            self._emit_queue()
            last_message = self.agent.conversation.last("user")
            try:
                if not await self._report(partial(self._dispatch, line)):
                    return
            finally:
                with suppress(HermesishError):  # A skill may have gone since it was submitted.
                    was_logged = self.agent.conversation.last("user") is not last_message
                    if not was_logged and self._command(line) is None:
                        self._return(line)

    async def _report(self, work: _Work) -> bool:
        """Do the work, emit how it ended, and say whether it succeeded."""
        failure = self._ending = None
        try:
            await work()
        except HermesishError as error:
            failure = error
        except OSError as error:
            failure = HermesishError(str(error))
        self._emit(InputFinished(failure, self._ending))
        return failure is None

    async def _prepare(self, resume: str | None) -> None:
        try:
            await self._resume_and_connect(resume)
        finally:
            self._expected_info = None
        if info := self.agent.models.info:
            last_known.save_info(self.agent.settings.model, info)

    async def _resume_and_connect(self, resume: str | None) -> None:
        self.agent.follow_notes()
        if resume:
            await chat_commands.resume_or_fork(self.agent, self._frontend, resume)
        if await self._ensure_model():
            if self.agent.models.info is None:
                await self.agent.prepare()
        elif self.agent.settings.model_chosen:
            self._frontend.show("The model has no key yet. /key set asks again; /model changes it.")
        else:
            self._frontend.show("No model is chosen yet. /model opens the list again.")

    async def _dispatch(self, line: str) -> None:
        if self._scripted:
            await self.agent.catch_up()
        self.agent.session.recalled = []
        command = self._command(line)
        if (command and not command.needs_model) or await self._ensure_model():
            await dispatch.submit(self.agent, self._frontend, line)

    async def _ensure_model(self) -> bool:
        """Ask for a model or its key if one is missing. False if the user gives none."""
        settings, frontend = self.agent.settings, self._frontend
        if self.agent.models.info is not None or not frontend.asks_for_model:
            return True
        if settings.model_chosen:
            return await ensure_keys(frontend, settings.model, settings.summary_model)
        if choice := await frontend.pick_model():
            await chat_commands.switch_model(self.agent, choice)
        return choice is not None

    def _command(self, line: str) -> Command | None:
        parsed = dispatch.parse(line, self.agent.workspace)
        return parsed[0] if parsed else None

    def _return(self, line: str) -> None:
        if self._listeners:
            self._emit(InputReturned(line))
        else:
            self.waiting.appendleft(line)

    def _warn(self, text: str) -> None:
        notice = Notice(text, warning=True)
        if threading.current_thread() is self._thread:
            self._emit(notice)
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._emit, notice)

    def _emit_queue(self) -> None:
        self._emit(QueueChanged(self.busy, tuple(self.waiting) if self.busy else ()))

    def _emit(self, event: ChatEvent) -> None:
        if isinstance(event, Message):
            self._ending = event.ending
        for listener in self._listeners:
            listener(event)
