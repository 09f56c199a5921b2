"""Maps the agent's updates to the widgets."""

from dataclasses import replace
from pathlib import Path

from textual.timer import Timer

from hermesish import paths
from hermesish.agent import Agent
from hermesish.agent.updates import (
    CommandOutput,
    FileChanged,
    SessionReloaded,
    SessionSwitched,
    Update,
)
from hermesish.context import transcript
from hermesish.context.transcript import TranscriptEntry
from hermesish.llm.types import Activity, Delta, Notice
from hermesish.schema.events import Event, Failure, Message, Undo
from hermesish.store.markdown import CORE_FILES
from hermesish.text import one_line
from hermesish.tui.widgets.side_panel import SidePanel
from hermesish.tui.widgets.status import ActivityLine, Status, StatusBar
from hermesish.tui.widgets.transcript_view import TranscriptView


class Display:
    def __init__(self, agent: Agent) -> None:
        self.view = TranscriptView()
        self.panel = SidePanel()
        self.activity = ActivityLine()
        self.bar = StatusBar()
        self.files: dict[str, Path] = {name: agent.workspace.path / name for name in CORE_FILES}
        if agent.folder.resolve() != agent.workspace.path.resolve():
            self.files["./AGENTS.md"] = agent.folder / "AGENTS.md"
        self._agent = agent
        self._texts: dict[str, str] = {}
        self._streamed: list[Delta] = []
        self._output = ""
        self._redraw: Timer | None = None

    def update(self, update: Update) -> None:
        match update:
            case Delta():
                self._streamed.append(update)
                self.activity.activity = Activity("")
                if self._redraw is None:
                    # A long reply is drawn less often, so that typing stays quick.
                    delay = min(0.5, 0.05 + len(self._streamed) / 20_000)
                    self._redraw = self.view.set_timer(delay, self._draw_stream)
            case CommandOutput():
                self._output = (self._output + update.text)[-4000:]
                self._redraw = self._redraw or self.view.set_timer(0.1, self._draw_stream)
            case FileChanged():
                self.view.add(TranscriptEntry("quiet", update.text, update.diff))
                self._texts.pop(update.change.path, None)
                self.refresh()
            case Activity(background=True):
                self.bar.status = replace(self.bar.status, background=update.text)
            case Activity():
                self.activity.activity = update
            case Notice():
                self.view.add(
                    TranscriptEntry("warning" if update.warning else "quiet", update.text)
                )
            case SessionSwitched() | SessionReloaded() | Undo():
                self.show_session()
            case Event():
                if isinstance(update, Message | Failure):
                    self.end_stream()
                for entry in transcript.transcript_entries([update]):
                    self.view.add(entry)
                if isinstance(update, Failure):
                    self.view.add(
                        TranscriptEntry("quiet", "Your message is kept. /retry sends it again.")
                    )
                self.refresh()

    def show_session(self) -> None:
        agent = self._agent
        shown = list(transcript.transcript_entries(agent.conversation.timeline))
        if not shown:
            where = paths.for_display(agent.workspace.path)
            greeting = f"Your files and logs are in {where}. /edit tells the assistant about you."
            shown = [
                TranscriptEntry(
                    "quiet", "Nothing of this chat is stored." if agent.incognito else greeting
                )
            ]
        self.view.load(shown)
        self.refresh()

    def end_stream(self) -> None:
        self._streamed, self._output = [], ""
        self._draw_stream()

    def refresh(self) -> None:
        """Read the files, say which have changed, and bring the gauge and the panel up to date."""
        agent, conversation = self._agent, self._agent.conversation
        texts = {name: agent.workspace.files.read(path) for name, path in self.files.items()}
        for name, text in texts.items():
            if self._texts.get(name, text) != text:
                self.view.add(TranscriptEntry("quiet", f"{name} changed. The next turn has it."))
        self._texts = texts
        gauge = agent.context_usage()
        self.bar.status = Status(
            agent.model_name if agent.settings.model_chosen or gauge else "",
            gauge,
            agent.settings.compression.strategy != "off",
            conversation.cost + agent.consolidation.cost,
            conversation.cost_is_partial,
            self.bar.status.background,
            agent.incognito,
        )
        shown = {name: text for name, text in texts.items() if text or name in CORE_FILES}
        sizes = gauge.layout.section_tokens if gauge else {}
        pins = [kept.stored.text for kept in agent.workspace.long_term.pins()]
        self.panel.show(transcript.title(conversation), shown, sizes, agent.settings, pins)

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
