"""Maps the controller's events to the widgets."""

from pathlib import Path

from textual.timer import Timer

from hermesish import paths
from hermesish.agent.updates import (
    CommandOutput,
    FileChanged,
    RuleOfferChanged,
    SessionReloaded,
    SessionSwitched,
)
from hermesish.context import transcript
from hermesish.context.transcript import TranscriptEntry
from hermesish.controller import ChatController, ChatEvent, InputFinished, QueueChanged
from hermesish.llm.types import Activity, Delta, Notice
from hermesish.schema.events import Event, Failure, Message, Undo
from hermesish.store.markdown import CORE_FILES, REMINDERS_FILE, RULES_FILE, TEMPLATE_FILES
from hermesish.text import one_line
from hermesish.tui.widgets.side_panel import SidePanel
from hermesish.tui.widgets.status import ActivityLine, OfferLine, StatusBar
from hermesish.tui.widgets.transcript_view import TranscriptView


class Presenter:
    def __init__(self, controller: ChatController, view: TranscriptView) -> None:
        self._controller = controller
        agent = controller.agent
        self.view = view
        self.panel = SidePanel()
        self.activity = ActivityLine()
        self.offer = OfferLine()
        self.bar = StatusBar()
        self.files: dict[str, Path] = {name: agent.workspace.path / name for name in CORE_FILES}
        if agent.folder.resolve() != agent.workspace.path.resolve():
            self.files["./AGENTS.md"] = agent.folder / "AGENTS.md"
        self._agent = agent
        self._texts: dict[str, str] = {}
        self._streamed: list[Delta] = []
        self._output = ""
        self._rule_changes = 0
        self._redraw: Timer | None = None

    def handle(self, event: ChatEvent) -> None:
        match event:
            case Delta():
                self._streamed.append(event)
                self.activity.activity = Activity("")
                if self._redraw is None:
                    # A long reply is drawn less often, so that typing stays quick.
                    delay = min(0.5, 0.05 + len(self._streamed) / 20_000)
                    self._redraw = self.view.set_timer(delay, self._draw_stream)
            case CommandOutput():
                self._output = (self._output + event.text)[-4000:]
                self._redraw = self._redraw or self.view.set_timer(0.1, self._draw_stream)
            case FileChanged():
                self.view.add(TranscriptEntry("quiet", event.text, event.diff))
                self._texts.pop(event.change.path, None)
                self.refresh()
            case RuleOfferChanged():
                self.offer.show(event.offer.describe("Ctrl+S") if event.offer else "")
            case Activity(background=True):
                self.bar.background_work = event.text
            case Activity():
                if event.text != self.activity.activity.text:
                    self.refresh()  # It may be the download of a model that was just chosen.
                self.activity.activity = event
            case Notice():
                self.view.add(TranscriptEntry("warning" if event.warning else "quiet", event.text))
            case QueueChanged():
                self.activity.busy, self.activity.queued = event.busy, event.waiting
                if not event.busy:
                    self.activity.activity = Activity("")
                    self.end_stream()
                    self.refresh()
            case InputFinished():
                if event.error and not event.error.logged:
                    self.view.add(TranscriptEntry("warning", str(event.error)))
                self.refresh()
            case SessionSwitched() | SessionReloaded() | Undo():
                self.show_session()
            case Event():
                if isinstance(event, Message | Failure):
                    self.end_stream()
                for entry in transcript.transcript_entries([event]):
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
        entries = list(transcript.transcript_entries(agent.conversation.timeline))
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
        shown = texts | {RULES_FILE: agent.workspace.rules.read().text_for(agent.folder)}
        shown = {name: text for name, text in shown.items() if text or name in TEMPLATE_FILES}
        self.panel.show(status, shown, agent)

    def _add_note(self, text: str) -> None:
        self.view.add(TranscriptEntry("quiet", text))

    def _draw_stream(self) -> None:
        if self._redraw:
            self._redraw.stop()
            self._redraw = None
        text = "".join(delta.text for delta in self._streamed)
        thought = "".join(delta.reasoning for delta in self._streamed).strip()
        title = "Thought" if text else f"Thinking: {one_line(thought[-50:], 50)}"
        live = [TranscriptEntry("quiet", title, thought)] if thought else []
        if self._output.strip():
            lines = [line.rpartition("\r")[2] for line in self._output.rstrip().split("\n")[-8:]]
            live.append(TranscriptEntry("info", "\n".join(f"│ {line[:200]}" for line in lines)))
        self.view.set_live([*live, TranscriptEntry("assistant", text)] if text.strip() else live)
