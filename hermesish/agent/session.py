"""An open session: its log, what the log adds up to, and the request that follows from it."""

from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from typing import TypeVar

from msgspec.structs import replace

from hermesish.agent.updates import FileChanged, Listener
from hermesish.config import Settings
from hermesish.context.budget import ContextBudget, budget_for
from hermesish.context.conversation import Conversation
from hermesish.context.fixed_prompt import FixedPrompt
from hermesish.context.request import RequestLayout, build_request
from hermesish.llm import tokens
from hermesish.llm.types import ModelInfo
from hermesish.memory.change_history import change_notice
from hermesish.schema.events import (
    Clear,
    Compression,
    ContextSnapshot,
    Event,
    Message,
    Recall,
    Undo,
)
from hermesish.schema.journal import FileChange
from hermesish.schema.results import Hit
from hermesish.store.blobs import BlobStore
from hermesish.store.markdown import CORE_FILES, without_comments
from hermesish.store.sessions import SessionLog
from hermesish.tools.approval import Approvals
from hermesish.tools.definition import ToolSet
from hermesish.workspace import Workspace

E = TypeVar("E", bound=Event)

_TOOLS_SHARE = 0.45


@dataclass(frozen=True)
class ContextUsage:
    """The context in the provider's tokens."""

    tokens: int
    window: int
    trigger: int
    safeguard: int
    layout: RequestLayout
    budget: ContextBudget


class Session:
    def __init__(
        self,
        workspace: Workspace,
        log: SessionLog,
        settings: Settings,
        tool_set: ToolSet,
        approvals: Approvals,
        folder: Path,
        emit: Listener,
        *,
        interactive: bool,
        chance: Random,
    ) -> None:
        self.workspace = workspace
        self.log = log
        self.settings = settings
        self.tool_set = tool_set
        self.approvals = approvals
        self.folder = folder
        self.emit = emit
        self.conversation = Conversation(log.events)
        self.interactive = interactive
        self.chance = chance
        self.generation = workspace.long_term.erase_count
        self.unjudged: Recall | None = None
        self.recalled: list[Hit] = []
        """At the latest message."""
        self.speakers: dict[str, str] = {}
        """Names by role, where a recording is being replayed."""
        self.blobs = BlobStore(None if self.incognito else workspace.path / ".history" / "context")
        self._reads_slowly = False
        self._fixed = FixedPrompt(
            workspace.files,
            self.blobs,
            folder,
            settings.memory.daily_notes,
            workspace.warn,
            workspace.skills.most_used_first,
            cache(self._previous),
        )

    @property
    def incognito(self) -> bool:
        return self.log.path is None

    def record(self, event: E) -> E:
        """Nothing counts until it is in the log."""
        if isinstance(event, Message) and event.role in self.speakers:
            event = replace(event, name=self.speakers[event.role])
        event = self.log.append(event)
        self.conversation.apply(event)
        if isinstance(event, Compression | Clear | Undo):
            self._fixed.deferred_edits.clear()
        self.emit(event)
        return event

    def unless_erased(self) -> AbstractContextManager[None]:
        """For logging what was made from stored text. Raises Outdated after an erase."""
        if self.incognito:
            return nullcontext()
        return self.workspace.long_term.unless_erased_since(self.generation)

    def show_change(self, change: FileChange) -> None:
        versions, path = self.workspace.file_history, self.workspace.path / change.path
        # A local model would read the whole conversation again, for a note that it can see in
        # its own tool call.
        is_own_note = change.by == "agent" and self._reads_slowly
        keeps_prefix = change.by == "review" or is_own_note
        if keeps_prefix and not change.proposed and change.path in CORE_FILES:
            before, after = (
                without_comments(versions.text(it) or "") for it in (change.before, change.after)
            )
            written, sent = self._fixed.deferred_edits.get(path, (before, before))
            self._fixed.deferred_edits[path] = (after, sent if written == before else before)
        self.emit(FileChanged(change, change_notice(change), versions.diff_of(change)))

    def refresh_context(self, info: ModelInfo) -> None:
        """Read the files again, and log it if what requests stand on has changed."""
        self._reads_slowly = info.single_slot
        context = self._context(info)
        if self.blobs.unsaved(_texts_of(context)):
            # Once more under the lock, or the copy of a file could outlive an erase.
            with self.workspace.long_term.journal.locked():
                self.blobs.save(_texts_of(context := self._context(info)))
        before = self.conversation.context
        if before is None or replace(before, id="", time="") != context:
            self.record(context)

    def layout(self) -> RequestLayout:
        return build_request(self.conversation, self.blobs.get)

    def budget(self, layout: RequestLayout) -> ContextBudget:
        return budget_for(self.settings.compression, self.conversation, layout)

    def context_usage(self, info: ModelInfo) -> ContextUsage:
        """As the next request would be, with the files as they are now. Nothing is logged."""
        view = self.preview(self._context(info))
        layout = build_request(view, self.blobs.get)
        budget = budget_for(self.settings.compression, view, layout)
        tokens, trigger, safeguard = map(
            view.calibration.to_provider_count,
            (layout.total_tokens, budget.trigger, budget.safeguard),
        )
        return ContextUsage(tokens, view.window, trigger, safeguard, layout, budget)

    def preview(self, event: Event) -> Conversation:
        """The conversation as it would be after a Context or a Compression."""
        view = copy(self.conversation)
        view.timeline, view.boundaries = [], list(view.boundaries)
        view.apply(event)
        return view

    def _previous(self) -> Conversation | None:
        if not (self.interactive and self.settings.memory.hint) or self.incognito:
            return None
        logs = self.workspace.logs
        others = (Conversation(logs.read(id)) for id in logs.latest_chats(5) if id != self.log.id)
        return next((it for it in others if it.messages), None)

    def _context(self, info: ModelInfo) -> ContextSnapshot:
        schemas = self.tool_set.schemas if info.tools else []
        context = self.conversation.context
        is_known = context and (context.model, context.window) == (info.name, info.window)
        window = self.conversation.window if is_known else info.window
        if (size := tokens.count_tools(schemas)) > window * _TOOLS_SHARE:
            own = [it for it in schemas if not it["function"]["name"].startswith("mcp_")]
            schemas = own if tokens.count_tools(own) <= window * _TOOLS_SHARE else []
            self.workspace.warn(
                f"The tools would take {size:,} of {window:,} tokens, so "
                f"{'those of MCP servers' if schemas else 'they'} are left out. "
                "Use a larger window."
            )
        return self._fixed.snapshot(self.conversation, info, schemas, self.workspace.clock().date())


def _texts_of(context: ContextSnapshot) -> list[str]:
    return [*(section.hash for section in context.sections), context.tools or ""]
