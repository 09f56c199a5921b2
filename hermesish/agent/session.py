"""An open session: its log, the conversation replayed from it, and the next request."""

from contextlib import AbstractContextManager, nullcontext, suppress
from copy import copy
from functools import cache
from pathlib import Path
from random import Random
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from hermesish.agent.updates import FileChanged, Listener
from hermesish.checkpoints.recorder import Recorder
from hermesish.config import Settings
from hermesish.context.budget import ContextBudget, budget_for
from hermesish.context.conversation import Conversation
from hermesish.context.fixed_prompt import FixedPrompt
from hermesish.context.request import RequestLayout, build_request
from hermesish.errors import HermesishError
from hermesish.llm import tokens
from hermesish.llm.types import ModelInfo
from hermesish.memory.change_history import change_notice
from hermesish.paths import locate
from hermesish.schema.events import (
    Clear,
    Compression,
    ContextSnapshot,
    Event,
    FolderChanged,
    Message,
    Recall,
    Undo,
)
from hermesish.schema.journal import FileChange
from hermesish.schema.results import Hit
from hermesish.store.blobs import BlobStore
from hermesish.store.markdown import CORE_FILES, without_comments
from hermesish.store.pictures import PictureStore
from hermesish.store.sessions import SessionLog
from hermesish.tools.approval import Approvals
from hermesish.tools.definition import ToolSet
from hermesish.tools.registry import BUILTIN_TOOLS
from hermesish.tools.rule_checks import rules_file_problems
from hermesish.tools.shell_session import ShellSession
from hermesish.workspace import Workspace

E = TypeVar("E", bound=Event)

_MAX_TOOLS_SHARE = 0.45


class ContextUsage(Struct, frozen=True):
    """The context in the provider's tokens."""

    tokens: int
    window: int
    trigger: int
    safeguard: int
    layout: RequestLayout
    budget: ContextBudget


class Session(Struct, eq=False, dict=True):
    workspace: Workspace
    log: SessionLog
    settings: Settings
    tool_set: ToolSet
    approvals: Approvals
    shell: ShellSession
    folder: Path
    emit: Listener
    interactive: bool
    rng: Random

    def __post_init__(self) -> None:
        workspace = self.workspace
        self.conversation = Conversation(self.log.events)
        self.location = locate(self.folder)
        if not self.log.events:  # The log writes its opening line itself.
            self.conversation.folder, self.conversation.project = self.location
        self.erase_count = workspace.long_term.erase_count
        self.recall_awaiting_feedback: Recall | None = None
        self.recalled: list[Hit] = []
        """The hits recalled for the latest message."""
        self.speakers: dict[str, str] = {}
        """Names by role, where a recording is being replayed."""
        self.blobs = BlobStore(None if self.incognito else workspace.path / ".history" / "context")
        self.pictures = PictureStore(workspace.path, incognito=self.incognito)
        self.checkpoints = Recorder(
            workspace.path,
            self.log.id,
            self.folder,
            workspace.warn,
            incognito=self.incognito,
            enabled=self.settings.tools.checkpoints,
        )
        self._is_local_model = False
        self._fixed_prompt = FixedPrompt(
            workspace.files,
            self.blobs,
            self.folder,
            self.settings.memory.daily_notes,
            workspace.warn,
            workspace.skills.most_used_first,
            cache(self._previous_conversation),
            self._rules_here,
        )

    @property
    def incognito(self) -> bool:
        return self.log.path is None

    def record(self, event: E, *, or_hold: bool = False) -> E:
        """Append an event to the log, and only then apply and emit it.

        `or_hold` is for what has happened already, such as a reply or a command's result. If the
        log cannot be written, that still reaches its reader, and is written with the next event.
        """
        if isinstance(event, Message) and event.role in self.speakers:
            event = replace(event, name=self.speakers[event.role])
        is_typed = isinstance(event, Message) and event.role == "user"
        if is_typed and self.conversation.folder != self.location.folder:
            self.record(FolderChanged(*self.location), or_hold=or_hold)
        self.drop_held_if_erased()
        event = self.log.append(event, or_hold=or_hold)
        self.conversation.apply(event)
        if isinstance(event, Compression | Clear | Undo):
            self._fixed_prompt.deferred_edits.clear()
        self.emit(event)
        return event

    def save_held(self) -> None:
        self.drop_held_if_erased()
        try:
            self.log.write()
        except HermesishError as error:
            raise HermesishError(f"{error} The end of this chat is not in its log yet.") from error

    def close(self) -> None:
        with suppress(HermesishError):  # The turn has reported it.
            self.save_held()
        self.log.close()

    def drop_held_if_erased(self) -> None:
        """The erase could not look at what was not on disk."""
        if self.log.held and self.erase_count != self.workspace.long_term.erase_count:
            self.log.held = []
            self.workspace.warn("What could not be logged is dropped, as it may hold erased text.")

    def unless_erased(self) -> AbstractContextManager[None]:
        """For logging what was made from stored text. Raises ErasedMeanwhile after an erase."""
        if self.incognito:
            return nullcontext()
        return self.workspace.long_term.unless_erased_since(self.erase_count)

    def show_change(self, change: FileChange) -> None:
        history, path = self.workspace.file_history, self.workspace.path / change.path
        # A local model would read the whole conversation again, for a note that it can see in
        # its own tool call.
        is_own_note = change.by == "agent" and self._is_local_model
        keeps_prefix = change.by == "review" or is_own_note
        if keeps_prefix and not change.proposed and change.path in CORE_FILES:
            versions = (history.text(hash) or "" for hash in (change.before, change.after))
            before, after = map(without_comments, versions)
            written, sent = self._fixed_prompt.deferred_edits.get(path, (before, before))
            self._fixed_prompt.deferred_edits[path] = (after, sent if written == before else before)
        self.emit(FileChanged(change, change_notice(change), history.diff_of(change)))

    def refresh_context(self, info: ModelInfo) -> None:
        """Read the files again, and log a snapshot if the model, files or tools have changed."""
        self._is_local_model = info.single_slot
        context = self._snapshot(info)
        if self.blobs.unsaved(_blob_hashes(context)):
            # Once more under the lock, or the copy of a file could outlive an erase.
            with self.workspace.long_term.journal.locked():
                self.blobs.save(_blob_hashes(context := self._snapshot(info)))
        before = self.conversation.context
        if before is None or replace(before, id="", time="") != context:
            self.record(context)

    def layout(self) -> RequestLayout:
        return build_request(self.conversation, self.blobs.get)

    def budget(self, layout: RequestLayout) -> ContextBudget:
        return budget_for(self.settings.compression, self.conversation, layout)

    def context_usage(self, info: ModelInfo) -> ContextUsage:
        """As the next request would be, with the files as they are now. Nothing is logged."""
        view = self.preview(self._snapshot(info))
        layout = build_request(view, self.blobs.get)
        budget = budget_for(self.settings.compression, view, layout)
        sizes = (layout.total_tokens, budget.trigger, budget.safeguard)
        tokens, trigger, safeguard = map(view.calibration.to_provider_count, sizes)
        return ContextUsage(tokens, view.window, trigger, safeguard, layout, budget)

    def preview(self, event: Event) -> Conversation:
        """The conversation as it would be after a ContextSnapshot or a Compression."""
        view = copy(self.conversation)
        view.timeline, view.boundaries = [], list(view.boundaries)
        view.apply(event)
        return view

    def _rules_here(self) -> str:
        file = self.workspace.rules.read()
        for problem in rules_file_problems(file, self.settings):
            self.workspace.warn(problem)
        return file.text_for(self.folder)

    def _previous_conversation(self) -> Conversation | None:
        if not (self.interactive and self.settings.memory.hint) or self.incognito:
            return None
        logs = self.workspace.logs
        others = (Conversation(logs.read(id)) for id in logs.latest_chats(5) if id != self.log.id)
        return next((other for other in others if other.messages), None)

    def _snapshot(self, info: ModelInfo) -> ContextSnapshot:
        schemas = self.tool_set.schemas if info.tools else []
        context = self.conversation.context
        is_known = context and (context.model, context.window) == (info.name, info.window)
        window = self.conversation.window if is_known else info.window
        if (size := tokens.count_tools(schemas)) > window * _MAX_TOOLS_SHARE:
            builtin = {tool.name for tool in BUILTIN_TOOLS}
            own = [schema for schema in schemas if schema["function"]["name"] in builtin]
            schemas = own if tokens.count_tools(own) <= window * _MAX_TOOLS_SHARE else []
            self.workspace.warn(
                f"The tools would take {size:,} of {window:,} tokens, so "
                f"{'those of MCP servers and plugins' if schemas else 'they'} are left out. "
                "Use a larger window."
            )
        today = self.workspace.clock().date()
        return self._fixed_prompt.snapshot(self.conversation, info, schemas, today)


def _blob_hashes(context: ContextSnapshot) -> list[str]:
    return [*(section.hash for section in context.sections), context.tools or ""]
