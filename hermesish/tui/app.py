"""The chat window: it queues what the user enters, and runs it one line at a time."""

import asyncio
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.theme import Theme
from textual.worker import Worker

from hermesish.agent import Agent
from hermesish.commands import chat_commands, dispatch
from hermesish.commands.key_commands import ensure_keys
from hermesish.context.transcript import TranscriptEntry
from hermesish.errors import HermesishError
from hermesish.llm.types import Activity
from hermesish.tui.display import Display
from hermesish.tui.file_watcher import FileWatcher
from hermesish.tui.frontend import TuiFrontend
from hermesish.tui.render import DARK, LIGHT
from hermesish.tui.widgets.composer import CompletionMenu, Composer

_PANEL_FROM_WIDTH = 100
_THEMES = (
    Theme(
        "dark",
        DARK.accent,
        foreground="#dde1ea",
        background="#14161c",
        surface="#1c1f28",
        panel="#2c313f",
    ),
    Theme(
        "light",
        LIGHT.accent,
        foreground="#1f2328",
        background="#ffffff",
        surface="#f2f4f7",
        panel="#dde2ea",
        dark=False,
    ),
)


class FilesChanged(Message):
    pass


class Warned(Message):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text


class ChatApp(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop"),
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("ctrl+d", "quit_if_empty", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("ctrl+f", "enter('/search')"),
        Binding("ctrl+r", "enter('/resume')"),
        Binding("ctrl+n", "enter('/new')"),
        Binding("f1", "enter('/help')"),
        Binding("ctrl+o", "details"),
        Binding("f2", "panel"),
        Binding("f3", "switch_theme"),
        Binding("f4", "enter('/memory')"),
        Binding("f5", "enter('/useful')"),
        Binding("f6", "enter('/irrelevant')"),
    ]

    def __init__(self, agent: Agent, resume: str | None = None) -> None:
        super().__init__()
        self.agent = agent
        self.shown = Display(agent)
        self.menu = CompletionMenu()
        self.composer = Composer(self.menu, agent)
        self.queue: list[str] = []
        self._turn = asyncio.Lock()
        self.frontend = TuiFrontend(self, agent, self.shown.view, self.composer, self._turn)
        self._resume = resume
        self._worker: Worker[None] | None = None
        self._panel_wanted: bool | None = None
        self._interrupted_at = -10.0
        self._watcher: FileWatcher | None = None
        for theme in _THEMES:
            self.register_theme(theme)
        self.theme = agent.settings.interface.theme

    def compose(self) -> ComposeResult:
        yield Horizontal(self.shown.view, self.shown.panel, id="main")
        yield from (self.menu, self.shown.activity, self.composer, self.shown.bar)

    def on_mount(self) -> None:
        self.agent.on_update = self.shown.update
        self.agent.approve = self.frontend.approve
        # Both of these are called from other threads too.
        self.agent.workspace.on_warning = lambda text: self.post_message(Warned(text))
        self._watcher = FileWatcher(
            self.shown.files.values(), lambda: self.post_message(FilesChanged())
        )
        self.shown.show_session()
        self.composer.focus()
        self._worker = self.run_worker(self._work(opening=True))
        self.run_worker(self._load_history())

    async def on_unmount(self) -> None:
        self.agent.on_update = None
        if self._watcher:
            self._watcher.stop()
        if self._worker:
            self._worker.cancel()
        async with self._turn:  # A reply that was streaming is logged first.
            await self.agent.close()

    async def _load_history(self) -> None:
        index = self.agent.workspace.index
        self.composer.input_history += await asyncio.to_thread(
            index.read, lambda it: it.recent_user_messages(200)
        )

    @property
    def busy(self) -> bool:
        return self._worker is not None and not self._worker.is_finished

    def on_composer_submitted(self, event: Composer.Submitted) -> None:
        self.action_enter(event.text)

    def action_enter(self, line: str) -> None:
        self.shown.view.follow()
        try:
            parsed = dispatch.parse(line, self.agent.workspace)
        except HermesishError as error:
            self._warn(str(error))
            self.composer.restore(line)
            return
        if parsed and parsed[0].any_time:
            self.run_worker(self._attempt(lambda: self._submit(line)))
            return
        self.queue.append(line)
        if self.busy:
            self.shown.activity.queued = tuple(self.queue)
        else:
            self._worker = self.run_worker(self._work())

    async def _work(self, *, opening: bool = False) -> None:
        activity = self.shown.activity
        activity.busy = True
        try:
            if opening:
                async with self._turn:
                    await self._attempt(self._open)
            while self.queue:
                async with self._turn:
                    if not await self._run(self.queue.pop(0)):
                        break
        finally:
            # After a failure or Esc, what was typed ahead may no longer be what the user wants.
            if self.is_running and not self._exit:
                if self.queue:
                    self.composer.restore("\n".join(self.queue))
                self.queue.clear()
                activity.busy, activity.queued, activity.activity = False, (), Activity("")
                self.shown.end_stream()

    async def _open(self) -> None:
        if self._resume:
            await chat_commands.resume_or_fork(self.agent, self.frontend, self._resume)
        if await self._ensure_model():
            if self.agent.models.info is None:
                await self.agent.prepare()
        elif self.agent.settings.model_chosen:
            self.frontend.show("The model has no key yet. /key set asks again; /model changes it.")
        else:
            self.frontend.show("No model is chosen yet. /model opens the list again.")

    async def _ensure_model(self) -> bool:
        """Asks for a model or its key if one is missing. False if the user gives none."""
        settings = self.agent.settings
        if self.agent.models.info is not None:
            return True
        if settings.model_chosen:
            return await ensure_keys(self.frontend, settings.model, settings.summary_model)
        if choice := await self.frontend.pick_model():
            await chat_commands.switch_model(self.agent, choice)
        return choice is not None

    async def _submit(self, line: str) -> None:
        parsed = dispatch.parse(line, self.agent.workspace)
        if (parsed and not parsed[0].needs_model) or await self._ensure_model():
            await dispatch.submit(self.agent, self.frontend, line)

    async def _run(self, line: str) -> bool:
        self.shown.activity.queued = tuple(self.queue)
        is_message = self._is_message(line)
        before = self.agent.conversation.last("user")
        try:
            return await self._attempt(lambda: self._submit(line))
        finally:
            if is_message and self.agent.conversation.last("user") is before:
                self.queue.insert(0, line) if self._exit else self.composer.restore(line)

    def _is_message(self, line: str) -> bool:
        with suppress(HermesishError):  # A skill may have gone since the line was entered.
            return dispatch.parse(line, self.agent.workspace) is None
        return False

    async def _attempt(self, work: Callable[[], Awaitable[None]]) -> bool:
        try:
            await work()
        except (HermesishError, OSError) as error:
            if not getattr(error, "logged", False):
                self._warn(str(error))
            return False
        finally:
            if self.is_running and not self._exit:
                self.shown.refresh()
        return True

    def _warn(self, text: str) -> None:
        self.shown.view.add(TranscriptEntry("warning", text))

    def on_warned(self, event: Warned) -> None:
        self._warn(event.text)

    def on_files_changed(self) -> None:
        self.set_timer(0.1, self.shown.refresh)  # An editor's save takes several steps.

    def on_option_list_option_selected(self, event: CompletionMenu.OptionSelected) -> None:
        self.composer.accept(event.option_index)

    def on_resize(self, event: events.Resize) -> None:
        wide = event.size.width >= _PANEL_FROM_WIDTH
        self.shown.panel.display = wide if self._panel_wanted is None else self._panel_wanted

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Where these do not apply, the key goes on to the dialog or the composer."""
        if action == "quit_if_empty":
            return not self.composer.text and len(self.screen_stack) == 1
        return action != "page" or len(self.screen_stack) == 1

    def action_stop(self) -> None:
        if not self.composer.close_menu() and self._worker:
            self._worker.cancel()

    def action_interrupt(self) -> None:
        if selected := self.screen.get_selected_text() or self.composer.selected_text:
            self.screen.clear_selection()
            self.run_worker(self._copy(selected))
        elif len(self.screen_stack) > 1:
            self.screen.dismiss(None)
        elif self.busy:
            self.action_stop()
        elif self.composer.text:
            self.composer.clear()
        elif time.monotonic() - self._interrupted_at < 2:
            self.exit()
        else:
            self._interrupted_at = time.monotonic()
            self.notify("Press Ctrl+C again to quit.", timeout=2)

    async def _copy(self, text: str) -> None:
        self.notify(await self.frontend.copy(text), markup=False)

    def action_quit_if_empty(self) -> None:
        self.exit()

    def action_page(self, direction: int) -> None:
        view = self.shown.view
        view.scroll_relative(y=direction * max(1, view.size.height - 2), animate=False)

    def action_details(self) -> None:
        self.shown.view.toggle_details()

    def action_panel(self) -> None:
        self._panel_wanted = self.shown.panel.display = not self.shown.panel.display

    def action_switch_theme(self) -> None:
        self.theme = "light" if self.theme == "dark" else "dark"
        self.shown.refresh()


def run_tui(agent: Agent, resume: str | None) -> int:
    app = ChatApp(agent, resume)

    async def run() -> None:
        for name in ("SIGTERM", "SIGHUP"):
            with suppress(AttributeError, NotImplementedError):  # Windows has no such handlers.
                asyncio.get_running_loop().add_signal_handler(getattr(signal, name), app.exit)
        await app.run_async()

    asyncio.run(run())
    with suppress(OSError):  # The terminal may be gone.
        if unsent := "\n".join(filter(None, [*app.queue, app.composer.text])):
            print(f"Not sent:\n{unsent}", file=sys.stderr)
        if agent.conversation.messages and not agent.incognito:
            print(f"Continue with: hermesish -r {agent.session_id}", file=sys.stderr)
    return app.return_code or 0
