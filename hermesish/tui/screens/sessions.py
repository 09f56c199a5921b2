"""The picker of a session to resume, with a preview of how each began and ended."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding
from textual.widgets import Input, Static

from hermesish.context.conversation import Conversation
from hermesish.context.tool_entry import EDIT_TOOLS, ToolEntry, todo_progress
from hermesish.context.transcript import transcript_entries
from hermesish.errors import HermesishError
from hermesish.nlp.project_references import project_name
from hermesish.paths import for_display
from hermesish.schema.results import SessionInfo
from hermesish.text import one_line, pluralize, printable
from hermesish.tui.palette import Palette, palette_of
from hermesish.tui.screens.dialogs import MAX_ROWS, Picker, matches_filter
from hermesish.workspace import Workspace


class SessionPicker(Picker[str]):
    """Starts on this project's sessions, if it has any."""

    heading = "Resume a session"
    placeholder = "Filter by title, date or project"

    BINDINGS: ClassVar = [Binding("tab", "toggle_project", priority=True)]

    def __init__(
        self, workspace: Workspace, sessions: Sequence[SessionInfo], current: str, project: str
    ) -> None:
        super().__init__()
        self._workspace = workspace
        self._now = workspace.clock()
        self._sessions = {session.id: session for session in sessions if session.id != current}
        self._project = project
        self._here = [session for session in self._sessions.values() if project in session.projects]
        self._can_toggle = self._only_here = 0 < len(self._here) < len(self._sessions)
        self.key_help = self._key_help()

    async def action_toggle_project(self) -> None:
        self._only_here = self._can_toggle and not self._only_here
        self.query_one(".keys", Static).update(self._key_help())
        await self._update_list(self.query_one(Input).value)

    def _key_help(self) -> str:
        if not self._can_toggle:
            return Picker.key_help
        here = f"Only {printable(one_line(project_name(self._project), 20))}"
        shown = f"{here} · Tab shows all" if self._only_here else "All · Tab shows this project"
        return f"{shown} · {Picker.key_help}"

    async def find(self, text: str) -> Sequence[tuple[Text, str]]:
        """A filter that fits nothing in this project goes on to the others."""

        def fits(session: SessionInfo) -> bool:
            names = map(project_name, session.projects)
            days = (f"{session.updated:%Y-%m-%d}", _when(session.updated, self._now))
            return matches_filter(text, session.title, session.id, *days, *names)

        here = list(filter(fits, self._here)) if self._only_here else []
        found = here or list(filter(fits, self._sessions.values()))
        return [(self._label(session), session.id) for session in found[:MAX_ROWS]]

    def _label(self, session: SessionInfo) -> Text:
        is_elsewhere = session.projects and self._project not in session.projects
        project = f"{one_line(project_name(session.projects[-1]), 20)}: " if is_elsewhere else ""
        start = printable(f"{_when(session.updated, self._now):<17}{project}")
        return Text.assemble((start, "dim"), printable(session.title or session.id))

    async def describe(self, value: str) -> Text:
        await asyncio.sleep(0.05)  # A held arrow key moves on before the log is read.
        session, palette = self._sessions[value], palette_of(self)
        facts = [pluralize(session.messages, "message"), f"since {session.started:%Y-%m-%d %H:%M}"]
        facts += [for_display(Path(project)) for project in session.projects[-1:]]
        try:
            rows = await asyncio.to_thread(self._preview, value)
        except HermesishError as error:
            rows = [("Error", str(error))]
        lines = [_row(label, text, palette) for label, text in [*rows, ("Id", session.id)]]
        return Text("\n").join([Text(printable(" · ".join(facts)), palette.quiet), *lines])

    def _preview(self, session: str) -> list[tuple[str, str]]:
        conversation = Conversation(self._workspace.logs.read(session))
        asked = [message for message in conversation.messages if message.role == "user"]
        rows = [("First", message.text) for message in asked[:1]]
        rows += [("Last", message.text) for message in asked[1:][-1:]]
        after = takewhile(lambda message: message.role != "user", reversed(conversation.messages))
        replies = [message for message in after if message.role == "assistant" and message.text]
        rows += [("Reply", message.text) for message in replies[:1]]
        if edited := _edited_paths(conversation):
            rows.append(("Edited", ", ".join(edited)))
        if waiting := [item for item in conversation.todos if item.is_open]:
            rows.append(("To do", f"{todo_progress(conversation.todos)} · next: {waiting[0].text}"))
        return rows


def _edited_paths(conversation: Conversation) -> list[str]:
    """The latest first."""
    paths = [
        str(entry.arguments.get("path", ""))
        for entry in transcript_entries(conversation.messages)
        if isinstance(entry, ToolEntry) and entry.call.name in EDIT_TOOLS
        if entry.result and not entry.result.text.startswith("Error: ")
    ]
    return list(dict.fromkeys(filter(None, reversed(paths))))


def _row(label: str, text: str, palette: Palette) -> Text:
    return Text.assemble((f"{label:<7}", palette.accent), printable(one_line(text, 120)))


def _when(moment: datetime, now: datetime) -> str:
    days = (now.date() - moment.astimezone(now.tzinfo).date()).days
    if days in (0, 1):
        return f"{'Yesterday' if days else 'Today'} {moment:%H:%M}"
    return f"{moment:%A %H:%M}" if 1 < days < 7 else f"{moment:%Y-%m-%d}"
