"""Pickers for a model, a search hit and a change to a file."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding
from textual.widgets import Input, Static

from hermesish.agent import Agent
from hermesish.commands.chat_commands import model_choice_for
from hermesish.llm.builtin.catalog import EMBEDDINGS
from hermesish.llm.discover import ModelChoice, hosted_choices
from hermesish.llm.http_client import is_loopback
from hermesish.llm.key_check import looks_like_a_key
from hermesish.llm.providers.profiles import HOSTED_PROVIDERS
from hermesish.memory.change_history import change_line
from hermesish.paths import composed
from hermesish.schema.results import Hit, is_own_note
from hermesish.store.file_history import FileHistory, HistoryItem
from hermesish.text import one_line, printable
from hermesish.tui.palette import palette_of
from hermesish.tui.render import coloured_diff
from hermesish.tui.screens.dialogs import MAX_ROWS, ActionPicker, Picker, matches_filter
from hermesish.workspace import Workspace


def _line(*parts: str | tuple[str, str]) -> Text:
    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((printable(text), style) for text, style in pairs))


class ModelPicker(Picker[ModelChoice]):
    heading = "Choose a model"
    placeholder = "Filter, paste an API key, or type any name as PROVIDER/MODEL"

    BINDINGS: ClassVar = [Binding("tab", "toggle_embeddings", priority=True)]

    def __init__(
        self,
        agent: Agent,
        choices: Sequence[ModelChoice],
        offers_embeddings: bool,
        wants_embeddings: bool,
    ) -> None:
        super().__init__()
        self.wants_embeddings = wants_embeddings
        self.pasted_key = ""
        self._offers_embeddings = offers_embeddings
        self._choices = choices
        self._agent = agent
        self.key_help = self._key_help()

    def on_input_changed(self, event: Input.Changed) -> None:
        """Textual calls the base class's handler afterwards."""
        # It stays hidden while it is edited, until the box is empty.
        is_key = looks_like_a_key(event.value) or bool(self.pasted_key and event.value)
        event.input.password = is_key
        self.pasted_key = event.value if is_key else ""
        # Enter alone must not send a key to a provider that it is not for.
        reason = "That looks like a key. Choose its provider with ↓."
        self.no_default_reason = reason if is_key else ""

    def action_toggle_embeddings(self) -> None:
        self.wants_embeddings = self._offers_embeddings and not self.wants_embeddings
        self.query_one(".keys", Static).update(self._key_help())

    def _key_help(self) -> str:
        if not self._offers_embeddings:
            return Picker.key_help
        box = "☑" if self.wants_embeddings else "☐"
        offer = f"Also download recall by meaning ({EMBEDDINGS.size}, runs on this machine)"
        action = "unticks" if self.wants_embeddings else "ticks"
        return f"{box} {offer}\n{Picker.key_help} · Tab {action}"

    async def find(self, text: str) -> Sequence[tuple[Text, ModelChoice]]:
        if self.pasted_key:
            labels = (_line(f"Use this key with {provider.title}") for provider in HOSTED_PROVIDERS)
            return list(zip(labels, hosted_choices(), strict=True))
        found = [choice for choice in self._choices if matches_filter(text, choice.model.name)]
        if "/" in text.strip("/") and all(choice.model.name != text for choice in found):
            found.append(model_choice_for(self._agent, text))
        width = max((len(choice.model.name) for choice in found), default=0)
        return [
            (_line(f"{choice.model.name:<{width}}  ", (choice.detail, "dim")), choice)
            for choice in found
        ]

    async def describe(self, value: ModelChoice) -> Text:
        model, summary = value.model, value.summary_model
        text = "Your messages and files go to this provider."
        if model.provider == "builtin" or is_loopback(model.api_base or ""):
            text = "Runs on this machine."
        if summary:
            text += f" Summaries are written by the cheaper {summary.name}."
        return _line(f"{text} The choice is saved in config.toml; /model changes it.")


class SearchPicker(Picker[Hit]):
    heading = "Search"
    placeholder = "Words, or a whole question"
    key_help = "↑↓ move · Enter go to the message · Esc back"
    no_match_message = "Nothing found."

    def __init__(self, workspace: Workspace, query: str) -> None:
        super().__init__(query)
        self._workspace = workspace

    async def find(self, text: str) -> Sequence[tuple[Text, Hit]]:
        if not text:
            return []
        await asyncio.sleep(0.05)  # The next key cancels this search before it starts.
        hits = await asyncio.to_thread(self._workspace.search, text, 30)
        return [(self._label(hit), hit) for hit in hits]

    @staticmethod
    def _label(hit: Hit) -> Text:
        snippet = _line(hit.snippet)
        for start, end in hit.highlights:
            snippet.stylize("bold underline", start, end)
        if hit.highlights and hit.highlights[0][0] > 24:
            snippet = Text("…") + snippet[hit.highlights[0][0] - 16 :]
        origin = hit.role or hit.kind
        if is_own_note(hit.source):
            origin = one_line(composed(Path(hit.source).stem), 24)
        return _line((f"{hit.time:%Y-%m-%d} {origin:<9} ", "dim")) + snippet

    async def describe(self, value: Hit) -> Text:
        around = await asyncio.to_thread(self._workspace.around, value)
        width = max(20, min(self.size.width, 110) - 20)
        lines = [
            _line(one_line(value.snippet, 2 * width))
            if id == value.id
            else _line((f"{role}: {one_line(text, width)}", "dim"))
            for id, role, text in around
        ]
        return Text("\n").join([_line((value.session or value.citation, "dim")), *lines])


class HistoryScreen(ActionPicker[str]):
    """Returns an action and the id of a change."""

    heading = "Changes"
    placeholder = "Filter by file or reason"
    key_help = "Enter show · Ctrl+Z undo or decline · Ctrl+Y accept or redo · Esc back"
    BINDINGS: ClassVar = [
        Binding("ctrl+z", "choose('undo')", priority=True),
        Binding("ctrl+y", "choose('accept')", priority=True),
    ]

    def __init__(self, history: FileHistory, items: Sequence[HistoryItem]) -> None:
        super().__init__()
        self._history = history
        self._items = {item.change.id: item for item in reversed(items)}

    async def find(self, text: str) -> Sequence[tuple[Text, tuple[str, str]]]:
        lines = ((id, change_line(item)) for id, item in self._items.items())
        rows = [(_line(line), ("show", id)) for id, line in lines if matches_filter(text, line)]
        return rows[:MAX_ROWS]

    async def describe(self, value: tuple[str, str]) -> Text:
        diff = self._history.diff_of(self._items[value[1]].change)
        changed = [line for line in diff.split("\n") if line[:1] in "+-"][:20]
        return coloured_diff("\n".join(changed), palette_of(self))
