"""The chat window: its layout and keys."""

import asyncio
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message

from hermesish.agent import Agent
from hermesish.agent.updates import SessionReloaded
from hermesish.controller import ChatController, ChatEvent, InputReturned
from hermesish.llm.types import Notice
from hermesish.signals import on_termination
from hermesish.tui.frontend import TuiFrontend
from hermesish.tui.palette import THEMES
from hermesish.tui.presenter import Presenter
from hermesish.tui.widgets.composer import CompletionMenu, Composer
from hermesish.tui.widgets.reminder_line import ReminderLine
from hermesish.tui.widgets.transcript_view import TranscriptView

if TYPE_CHECKING:
    from hermesish.tui.file_watcher import FileWatcher

_MIN_WIDTH_FOR_PANEL = 110


class FilesChanged(Message):
    pass


class ChatApp(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop"),
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("ctrl+d", "quit_if_empty", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("shift+tab", "cycle_mode", priority=True),
        Binding("ctrl+f", "submit('/search')"),
        Binding("ctrl+r", "submit('/resume')"),
        Binding("ctrl+n", "submit('/new')"),
        Binding("ctrl+s", "submit('/rules keep')"),
        Binding("f1", "submit('/help')"),
        Binding("ctrl+o", "details"),
        Binding("f2", "panel"),
        Binding("f3", "switch_theme"),
        Binding("f4", "submit('/memory')"),
        Binding("f5", "submit('/useful')"),
        Binding("f6", "submit('/irrelevant')"),
        Binding("f7", "answer_reminder(False)", priority=True),
        Binding("f8", "answer_reminder(True)"),
    ]

    def __init__(self, agent: Agent, resume: str | None = None) -> None:
        super().__init__()
        self.agent = agent
        self.menu = CompletionMenu()
        self.composer = Composer(self.menu, agent)
        view = TranscriptView()
        self.frontend = TuiFrontend(self, agent, view, self.composer)
        self.controller = ChatController(agent, self.frontend)
        self.presenter = Presenter(self.controller, view)
        self.reminder_line = ReminderLine(self.controller, view)
        self._resume = resume
        self._panel_wanted: bool | None = None
        self._interrupted_at = -10.0
        self._watcher: FileWatcher | None = None
        for theme in THEMES:
            self.register_theme(theme)
        self.theme = agent.settings.interface.theme

    def compose(self) -> ComposeResult:
        yield Horizontal(self.presenter.view, self.presenter.panel, id="main")
        yield from (
            self.presenter.todos,
            self.reminder_line,
            self.presenter.offer,
            self.presenter.activity,
            self.presenter.queued,
            self.menu,
            self.composer,
            self.presenter.bar,
        )

    def on_mount(self) -> None:
        self.controller.subscribe(self._handle)
        self.presenter.show_session()
        # What was printed before the app started is now off the screen.
        for problem in list(self.agent.workspace.warnings.reported):
            self._handle(Notice(problem, warning=True))
        self.composer.focus()
        self.run_worker(self.controller.start(self._resume))
        self.call_after_refresh(self._start_after_first_paint)

    def _start_after_first_paint(self) -> None:
        from hermesish.tui.file_watcher import FileWatcher

        self._watcher = FileWatcher(
            self.presenter.files.values(), lambda: self.post_message(FilesChanged())
        )
        self.run_worker(self._load_history())

    async def on_unmount(self) -> None:
        if self._watcher:
            self._watcher.stop()
        await self.controller.close()

    def _handle(self, event: ChatEvent) -> None:
        if isinstance(event, SessionReloaded) and not self._exit:
            self.composer.input_history = []  # The up arrow would bring back what was erased.
            self.run_worker(self._load_history())
        if isinstance(event, InputReturned):
            self.composer.restore(event.text)
        elif not self._exit:
            self.presenter.handle(event)

    async def _load_history(self) -> None:
        index = self.agent.workspace.index
        self.composer.input_history += await asyncio.to_thread(
            index.read, lambda reader: reader.recent_user_messages(200)
        )

    def on_composer_submitted(self, event: Composer.Submitted) -> None:
        self.action_submit(event.text)

    def action_submit(self, line: str) -> None:
        self.presenter.view.follow()
        self.run_worker(self.controller.submit(line))

    def on_files_changed(self) -> None:
        self.set_timer(0.1, self.presenter.refresh)  # An editor's save takes several steps.

    def on_option_list_option_selected(self, event: CompletionMenu.OptionSelected) -> None:
        self.composer.accept(event.option_index)

    def on_resize(self, event: events.Resize) -> None:
        wide = event.size.width >= _MIN_WIDTH_FOR_PANEL
        self.presenter.panel.display = wide if self._panel_wanted is None else self._panel_wanted

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Where these do not apply, the key goes on to the dialog or the composer."""
        if action == "quit_if_empty":
            return not self.composer.text and len(self.screen_stack) == 1
        return action not in ("page", "cycle_mode") or len(self.screen_stack) == 1

    def action_stop(self) -> None:
        if not self.composer.close_menu():
            self.controller.cancel()

    def action_interrupt(self) -> None:
        if selected := self.screen.get_selected_text() or self.composer.selected_text:
            self.screen.clear_selection()
            self.run_worker(self._copy(selected))
        elif len(self.screen_stack) > 1:
            self.screen.dismiss(None)
        elif self.controller.busy:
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
        view = self.presenter.view
        view.scroll_relative(y=direction * max(1, view.size.height - 2), animate=False)

    def action_answer_reminder(self, snooze: bool) -> None:
        self.reminder_line.answer(snooze=snooze)

    def action_cycle_mode(self) -> None:
        self.controller.cycle_mode()

    def action_details(self) -> None:
        self.presenter.view.toggle_details()

    def action_panel(self) -> None:
        self._panel_wanted = self.presenter.panel.display = not self.presenter.panel.display

    def action_switch_theme(self) -> None:
        self.theme = "light" if self.theme == "dark" else "dark"
        self.presenter.refresh()


def run_tui(agent: Agent, resume: str | None) -> int:
    async def run() -> ChatApp:
        app = ChatApp(agent, resume)
        on_termination(lambda _: app.exit())
        await app.run_async()
        return app

    app = asyncio.run(run())
    with suppress(OSError):  # The terminal may be gone.
        if unsent := "\n".join(filter(None, [*app.controller.waiting, app.composer.text])):
            print(f"Not sent:\n{unsent}", file=sys.stderr)
        if agent.conversation.messages and not agent.incognito:
            print(f"Continue with: hermesish -r {agent.session_id}", file=sys.stderr)
    return app.return_code or 0
