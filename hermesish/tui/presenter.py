"""Maps the controller's events to the widgets."""

from pathlib import Path

from textual.timer import Timer

from hermesish import paths
from hermesish.agent.updates import (
    CommandOutput,
    FileChanged,
    ModeChanged,
    RuleOfferChanged,
    SessionReloaded,
    SessionSwitched,
)
from hermesish.context.project_instructions import instruction_paths
from hermesish.context.tool_entry import StoredResults, ToolEntry
from hermesish.context.transcript import Entry, Transcript, TranscriptEntry
from hermesish.controller import ChatController, ChatEvent, InputFinished, QueueChanged
from hermesish.git_branch import current_branch
from hermesish.llm.types import Activity, Delta, Notice
from hermesish.nlp.output_excerpt import output_lines
from hermesish.permissions.modes import MODES
from hermesish.schema.events import Event, Failure, Message, Undo
from hermesish.store.markdown import CORE_FILES, REMINDERS_FILE, RULES_FILE
from hermesish.text import one_line
from hermesish.tui.widgets.side_panel import SidePanel
from hermesish.tui.widgets.status import ActivityLine, OfferLine, QueuedMessages, StatusBar
from hermesish.tui.widgets.todo_list import TodoList
from hermesish.tui.widgets.transcript_view import TranscriptView

_KEYS = "Shift+Tab mode · Ctrl+O details · /help"
_RECALL_KEYS = "Was the recall useful? F5 yes · F6 no · /why explains it"


class Presenter:
    def __init__(self, controller: ChatController, view: TranscriptView) -> None:
        self._controller = controller
        agent = controller.agent
        self.view = view
        self.panel = SidePanel()
        self.activity = ActivityLine()
        self.offer = OfferLine()
        self.todos = TodoList()
        self.queued = QueuedMessages()
        self.bar = StatusBar()
        self.files: dict[str, Path] = {name: agent.workspace.path / name for name in CORE_FILES}
        self.files |= instruction_paths(agent.folder, agent.workspace.path)
        self._agent = agent
        self._stored = StoredResults(agent.workspace.file_history, agent.workspace.path)
        self._transcript = Transcript(self._stored)
        self._texts: dict[str, str] = {}
        self._streamed: list[Delta] = []
        self._output = ""
        self._rule_changes = 0
        self._redraw: Timer | None = None

    def handle(self, event: ChatEvent) -> None:
        match event:
            case Delta():
                self._streamed.append(event)
                self.activity.activity = Activity("Writing" if event.text else "Thinking")
                if self._redraw is None:
                    # A long reply is drawn less often, so that typing stays quick.
                    delay = min(0.5, 0.05 + len(self._streamed) / 20_000)
                    self._redraw = self.view.set_timer(delay, self._draw_stream)
            case CommandOutput():
                self._output = (self._output + event.text)[-4000:]
                self._redraw = self._redraw or self.view.set_timer(0.1, self._draw_stream)
            case FileChanged():
                if not event.is_tool_edit:
                    self.view.add(TranscriptEntry("quiet", event.text, event.diff))
                self._texts.pop(event.change.path, None)
                self.refresh()
            case RuleOfferChanged():
                self.offer.show(event.offer.describe("Ctrl+S") if event.offer else "")
            case ModeChanged():
                self.refresh()
                self.activity.hint = MODES[event.mode]
            case Activity(background=True):
                self.activity.background_work = event.text
            case Activity():
                if event.text != self.activity.activity.text:
                    self.refresh()  # It may be the download of a model that was just chosen.
                self.activity.activity = event
            case Notice():
                self.view.add(TranscriptEntry("warning" if event.warning else "quiet", event.text))
            case QueueChanged():
                self.activity.busy = event.busy
                self.queued.show(event.waiting)
                if not event.busy:
                    self._end_turn()
            case InputFinished():
                if event.error and not event.error.logged:
                    self.view.add(TranscriptEntry("warning", str(event.error)))
                self.refresh()
            case SessionSwitched() | SessionReloaded() | Undo():
                self.show_session()
            case Event():
                entries = self._transcript.add(event)
                if isinstance(event, Message | Failure):
                    self.end_stream()
                for entry in entries:
                    self.view.add(entry)
                if isinstance(event, Failure):
                    self._add_note("Your message is kept. /retry sends it again.")
                self.refresh()

    def show_session(self) -> None:
        agent = self._agent
        where = paths.for_display(agent.workspace.path)
        greeting = f"Your files and logs are in {where}. /edit tells the assistant about you."
        if agent.incognito:
            greeting = "Nothing of this chat is stored."
        self._transcript = transcript = Transcript(self._stored)
        entries = [
            entry for event in agent.conversation.timeline for entry in transcript.add(event)
        ]
        entries += transcript.end_turn()
        self.view.load(entries or [TranscriptEntry("quiet", greeting)])
        self.refresh()

    def end_stream(self) -> None:
        self._streamed, self._output = [], ""
        self._draw_stream()

    def refresh(self) -> None:
        """Read the files, say which have changed, and bring the gauge and the panel up to date."""
        agent = self._agent
        texts = {name: agent.workspace.files.read(path) for name, path in self.files.items()}
        # A command that keeps or removes a rule says so itself.
        was_kept = len(agent.workspace.rules.changes) > self._rule_changes
        self._rule_changes = len(agent.workspace.rules.changes)
        for name, text in texts.items():
            is_told = name == REMINDERS_FILE or (name == RULES_FILE and was_kept)
            if self._texts.get(name, text) != text and not is_told:
                self._add_note(f"{name} changed. The next turn has it.")
        self._texts = texts
        self.bar.status = status = self._controller.status()
        self.bar.folder = paths.for_display(agent.folder)
        self.bar.branch = current_branch(agent.folder)
        self.todos.show(agent.conversation.todos, busy=self._controller.busy)
        self.panel.show(status, texts, agent)

    def _end_turn(self) -> None:
        for entry in self._transcript.end_turn():
            self.view.add(entry)
        self.activity.activity = Activity("")
        self.activity.hint = _RECALL_KEYS if self._agent.session.recalled else _KEYS
        self.end_stream()
        self.refresh()

    def _add_note(self, text: str) -> None:
        self.view.add(TranscriptEntry("quiet", text))

    def _draw_stream(self) -> None:
        if self._redraw:
            self._redraw.stop()
            self._redraw = None
        text = "".join(delta.text for delta in self._streamed)
        thought = "".join(delta.reasoning for delta in self._streamed).strip()
        title = "Thought" if text else f"Thinking: {one_line(thought[-50:], 50)}"
        live: list[Entry] = [TranscriptEntry("quiet", title, thought)] if thought else []
        if calls := self._transcript.open_calls:
            live.append(ToolEntry(calls[0], live_output=self._output))
        elif lines := output_lines(self._output)[-8:]:
            live.append(TranscriptEntry("info", "\n".join(f"│ {line[:200]}" for line in lines)))
        self.view.set_live([*live, TranscriptEntry("assistant", text)] if text.strip() else live)
