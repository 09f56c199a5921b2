"""The TUI's dialogs, as the controller and the slash commands use them."""

import asyncio
import time
from pathlib import Path
from typing import Any, TypeVar

from textual.app import App, SuspendNotSupported
from textual.screen import Screen

from hermesish.agent import Agent
from hermesish.checkpoints.report import TurnDiff
from hermesish.commands import desktop, memory_commands
from hermesish.commands.frontend import KeyCheck
from hermesish.commands.key_commands import ask_for_key, ensure_keys
from hermesish.context.transcript import TranscriptEntry
from hermesish.errors import HermesishError
from hermesish.llm.discover import ModelChoice, discover
from hermesish.llm.keys import KeyOwner
from hermesish.memory.change_history import act_on_change
from hermesish.schema.results import Hit, Memory
from hermesish.tools.approval import ApprovalAnswer, ApprovalRequest
from hermesish.tui.screens.approval import ApprovalDialog
from hermesish.tui.screens.dialogs import ConfirmDialog, TextInputDialog
from hermesish.tui.screens.diff import DiffScreen
from hermesish.tui.screens.key_dialog import KeyDialog
from hermesish.tui.screens.memories import MemoryScreen
from hermesish.tui.screens.pickers import HistoryScreen, ModelPicker, SearchPicker
from hermesish.tui.screens.sessions import SessionPicker
from hermesish.tui.widgets.composer import Composer
from hermesish.tui.widgets.transcript_view import TranscriptView

Result = TypeVar("Result")

_TYPING_PAUSE_SECONDS = 1.0


class TuiFrontend:
    key_help = """\
Enter sends · Ctrl+J new line · ↑↓ history · Tab completes · @path attaches
!command runs a command into the chat · Shift+Tab changes the mode
Esc stops a reply · PgUp/PgDn scroll · Ctrl+O or a click expands ▸ lines
Ctrl+F search · Ctrl+R sessions · Ctrl+N new session · F2 side panel
F3 light or dark · F4 memories · F5 useful recall · F6 irrelevant recall
F7 reminder done · F8 snooze it
Ctrl+S keeps an offered rule · Drag, then Ctrl+C copies · Ctrl+Q quits"""

    asks_for_model = True

    def __init__(self, app: App[Any], agent: Agent, view: TranscriptView, composer: Composer):
        self._app = app
        self._agent = agent
        self._view = view
        self._composer = composer

    def show(self, text: str) -> None:
        self._view.add(TranscriptEntry("info", text))

    async def show_diff(self, diff: TurnDiff) -> None:
        await self._dialog(DiffScreen(diff))

    def offer_draft(self, text: str) -> None:
        self._composer.restore(text)

    async def ask(self, question: str) -> bool:
        return await self._dialog(ConfirmDialog(question))

    async def approve(self, request: ApprovalRequest) -> ApprovalAnswer:
        # A key that was meant for the draft must not answer the question.
        while time.monotonic() - self._composer.typed_at < _TYPING_PAUSE_SECONDS:
            await asyncio.sleep(0.1)
        choice = await self._dialog(ApprovalDialog(request))
        if choice == "reason":
            reason = await self._dialog(TextInputDialog("Tell the model why not"))
            return ApprovalAnswer("no", reason or "")
        return ApprovalAnswer(choice or "no")

    async def confirm_download(self, question: str) -> bool:
        return True  # The model picker has shown the size.

    async def browse_history(self) -> None:
        history = self._agent.workspace.file_history
        if not (changes := history.list_changes()):
            self.show("Nothing has been changed yet.")
        elif chosen := await self._dialog(HistoryScreen(history, changes)):
            self.show(act_on_change(history, *chosen))

    async def pick_session(self) -> str | None:
        sessions = await asyncio.to_thread(self._agent.workspace.sessions)
        if all(session.id == self._agent.session_id for session in sessions):
            self.show("There is no other session yet.")
            return None
        agent, project = self._agent, self._agent.session.location.project
        return await self._dialog(
            SessionPicker(agent.workspace, sessions, agent.session_id, project)
        )

    async def pick_model(self) -> ModelChoice | None:
        """Leaving the question for a key goes back to the list."""
        agent, choices = self._agent, await discover()
        can_download = agent.workspace.embeddings.can_download
        offers_embeddings = wants_embeddings = can_download and not agent.settings.model_chosen
        while True:
            picker = ModelPicker(agent, choices, offers_embeddings, wants_embeddings)
            if (choice := await self._dialog(picker)) is None:
                return None
            wants_embeddings = picker.wants_embeddings
            if picker.pasted_key and not await ask_for_key(self, choice.model, picker.pasted_key):
                continue
            if await ensure_keys(self, choice.model, choice.summary_model):
                break
        if wants_embeddings:
            agent.index_refresher.wake(download=True)
        return choice

    async def ask_for_key(self, owner: KeyOwner, check: KeyCheck, pasted: str) -> str | None:
        return await self._dialog(KeyDialog(owner.title, check, pasted))

    async def search(self, query: str) -> Hit | None:
        return await self._dialog(SearchPicker(self._agent.workspace, query))

    def scroll_to(self, message_id: str) -> bool:
        return self._view.jump_to(message_id)

    async def browse_memories(self, query: str) -> None:
        workspace, models = self._agent.workspace, self._agent.models
        while memories := await asyncio.to_thread(workspace.memories):
            if (chosen := await self._dialog(MemoryScreen(workspace, memories, query))) is None:
                return
            await self._act_on_memory(*chosen)
        source = "Others are drawn from the chat every ten turns."
        if models.summary is models.chat and models.info and not models.info.can_summarise:
            source = f"{models.info.name} cannot draw them from the chat; a [summary_model] can."
        self.show(f"There are no memories yet. /remember makes one. {source}")

    async def _act_on_memory(self, action: str, memory: Memory) -> None:
        long_term, text = self._agent.workspace.long_term, " ".join(memory.text.split())
        if action == "forget":
            await memory_commands.forget(self._agent, self, [memory.text, memory.quote])
        elif action == "pin":
            (long_term.unpin if memory.pinned else long_term.pin)(memory.id)
        elif corrected := await self._dialog(TextInputDialog("Correct the memory", text)):
            long_term.correct(memory.id, corrected, None)

    async def edit(self, path: Path) -> None:
        failure: HermesishError | None = None
        try:
            with self._app.suspend():
                try:
                    desktop.run_editor(path)
                except HermesishError as error:  # Raised here, it would leave the app suspended.
                    failure = error
        except SuspendNotSupported:
            failure = HermesishError(f"This terminal cannot run an editor. Open {path} elsewhere.")
        self._app.refresh(layout=True)
        if failure:
            raise failure

    async def copy(self, text: str) -> str:
        self._app.copy_to_clipboard(text)
        if await asyncio.to_thread(desktop.copy_to_clipboard, text):
            return "Copied."
        return (
            "Could not reach a system clipboard, so the text was offered to the terminal. "
            "If it does not paste, install xclip or wl-clipboard, or use /export."
        )

    def leave(self) -> None:
        self._app.exit()

    async def _dialog(self, screen: Screen[Result]) -> Result:
        """Unlike `push_screen_wait`, this also works outside a Textual worker."""
        results: asyncio.Queue[Any] = asyncio.Queue()
        self._app.push_screen(screen, results.put_nowait)
        result: Result = await results.get()
        return result
