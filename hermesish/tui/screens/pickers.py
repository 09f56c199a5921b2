"""Choosing a model, a session or a search hit."""

import asyncio
from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import Input, Static

from hermesish.llm.builtin.catalog import EMBEDDINGS
from hermesish.llm.discover import ModelChoice, hosted_choices
from hermesish.llm.http_client import is_loopback
from hermesish.llm.key_check import looks_like_a_key
from hermesish.llm.providers.profiles import HOSTED_PROVIDERS
from hermesish.nlp.tokenizer import normalize
from hermesish.schema.results import Hit, SessionInfo
from hermesish.text import one_line, pluralize, printable
from hermesish.tui.screens.dialogs import Picker
from hermesish.workspace import Workspace

_MOST_ROWS = 200


def _line(*parts: str | tuple[str, str]) -> Text:
    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((printable(text), style) for text, style in pairs))


class ModelPicker(Picker[ModelChoice]):
    heading = "Choose a model"
    placeholder = "Filter, paste an API key, or type any name as PROVIDER/MODEL"

    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "switch_embeddings", priority=True)]

    def __init__(
        self,
        choices: Sequence[ModelChoice],
        named: Callable[[str], ModelChoice],
        *,
        offer_embeddings: bool,
        wants_embeddings: bool,
    ) -> None:
        super().__init__()
        self.wants_embeddings = wants_embeddings
        self.pasted_key = ""
        self._offers_embeddings = offer_embeddings
        self._choices = choices
        self._named = named
        self.keys = self._keys()

    def on_input_changed(self, event: Input.Changed) -> None:
        """Textual calls the base class's handler afterwards."""
        # It stays hidden while it is edited, until the box is empty.
        is_key = looks_like_a_key(event.value) or bool(self.pasted_key and event.value)
        event.input.password = is_key
        self.pasted_key = event.value if is_key else ""
        # Enter alone must not send a key to a provider that it is not for.
        self.no_default = "That looks like a key. Choose its provider with ↓." if is_key else ""

    def action_switch_embeddings(self) -> None:
        self.wants_embeddings = self._offers_embeddings and not self.wants_embeddings
        self.query_one(".keys", Static).update(self._keys())

    def _keys(self) -> str:
        if not self._offers_embeddings:
            return Picker.keys
        box = "☑" if self.wants_embeddings else "☐"
        offer = f"Also download recall by meaning ({EMBEDDINGS.size}, runs on this machine)"
        return (
            f"{box} {offer}\n{Picker.keys} · Tab {'unticks' if self.wants_embeddings else 'ticks'}"
        )

    async def find(self, text: str) -> Sequence[tuple[Text, ModelChoice]]:
        if self.pasted_key:
            hosted = zip(HOSTED_PROVIDERS, hosted_choices(), strict=True)
            return [(_line(f"Use this key with {one.title}"), choice) for one, choice in hosted]
        found = [it for it in self._choices if normalize(text) in normalize(it.model.name)]
        if "/" in text.strip("/") and all(it.model.name != text for it in found):
            found.append(self._named(text))
        width = max((len(it.model.name) for it in found), default=0)
        return [(_line(f"{it.model.name:<{width}}  ", (it.detail, "dim")), it) for it in found]

    async def describe(self, value: ModelChoice) -> Text:
        model, summary = value.model, value.summary_model
        is_local = model.provider == "builtin" or is_loopback(model.api_base or "")
        text = (
            "Runs on this machine." if is_local else "Your messages and files go to this provider."
        )
        if summary:
            text += f" Summaries are written by the cheaper {summary.name}."
        return _line(f"{text} The choice is saved in config.toml; /model changes it.")


class SessionPicker(Picker[str]):
    heading = "Resume a session"
    placeholder = "Filter by title or date"

    def __init__(self, sessions: Sequence[SessionInfo], current: str) -> None:
        super().__init__()
        self._sessions = [session for session in sessions if session.id != current]

    async def find(self, text: str) -> Sequence[tuple[Text, str]]:
        words = normalize(text).split()
        found = [
            it
            for it in self._sessions
            if all(word in normalize(f"{it.title} {it.updated:%Y-%m-%d} {it.id}") for word in words)
        ]
        return [
            (_line((f"{it.updated:%Y-%m-%d %H:%M}  ", "dim"), it.title or it.id), it.id)
            for it in found[:_MOST_ROWS]
        ]

    async def describe(self, value: str) -> Text:
        session = next(it for it in self._sessions if it.id == value)
        size = pluralize(session.messages, "message")
        return _line(f"{size}, since {session.started:%Y-%m-%d %H:%M}. Id {session.id}")


class SearchPicker(Picker[Hit]):
    heading = "Search"
    placeholder = "Words, or a whole question"
    keys = "↑↓ move · Enter go to the message · Esc back"
    nothing = "Nothing found."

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
        return _line((f"{hit.time:%Y-%m-%d} {hit.role or hit.kind:<9} ", "dim")) + snippet

    async def describe(self, value: Hit) -> Text:
        around = await asyncio.to_thread(self._workspace.around, value)
        width = max(20, min(self.size.width, 110) - 20)
        lines = [
            _line(one_line(value.snippet, 2 * width))
            if id == value.id
            else _line((f"{who}: {one_line(text, width)}", "dim"))
            for id, who, text in around
        ]
        return Text("\n").join([_line((value.session or value.source, "dim")), *lines])
