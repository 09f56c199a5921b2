"""Files, sessions, search and memory, with no chat model."""

import copy
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date, datetime
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from msgspec.structs import replace

from hermesish import paths
from hermesish.errors import UsageError
from hermesish.memory import formatting, occasions
from hermesish.memory.erasure.eraser import Eraser
from hermesish.memory.erasure.report import files_left
from hermesish.memory.long_term import LongTermMemory, is_in_namespace
from hermesish.memory.note_writer import NoteWriter
from hermesish.memory.state import MemoryEntry
from hermesish.memory.tagging import estimate_tags
from hermesish.memory.topics.sync import TopicPages
from hermesish.nlp.periods import Period
from hermesish.note_folders.folders import NoteFolders
from hermesish.recall import RecallSources
from hermesish.retrieval.embeddings.manager import EmbeddingManager, SharedEmbeddingIndex
from hermesish.retrieval.filters import checked_filter
from hermesish.retrieval.parameters import Parameters, load_parameters
from hermesish.retrieval.recurring import Recurring
from hermesish.retrieval.request import RECALLABLE, RecallOptions, SearchRequest
from hermesish.retrieval.retriever import Retriever
from hermesish.rules.book import RuleBook
from hermesish.schema.events import Clock, Message, RecalledHit, local_now, new_id, with_timezone
from hermesish.schema.journal import FileChange
from hermesish.schema.results import Hit, Memory, SessionInfo, Tags
from hermesish.skills.library import SkillLibrary
from hermesish.store.file_history import FileHistory
from hermesish.store.index import Index
from hermesish.store.journal import Journal
from hermesish.store.markdown import MarkdownFiles
from hermesish.store.reader import IndexReader
from hermesish.store.sessions import SessionStore, is_chat_id, safe_name
from hermesish.text import replace_surrogates
from hermesish.timeline.timeline import Timeline
from hermesish.warning_log import WarningLog

if TYPE_CHECKING:
    from hermesish.config import Settings
    from hermesish.reminders.book import ReminderBook
    from hermesish.retrieval.embeddings.index import Progress


class Workspace:
    """One person's memory: a folder of Markdown files and logs."""

    def __init__(
        self,
        path: Path,
        clock: Clock,
        on_warning: Callable[[str], object],
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self.path = path
        self.clock = clock
        self.warnings = WarningLog(on_warning)
        self.warn = self.warnings.report
        self._overrides: tuple[Mapping[str, Any] | None, ...] = (overrides,)
        self.files = MarkdownFiles(path, self.warn)
        self.logs = SessionStore(path, clock, self.warn)
        self.index = Index(path, self.warn)
        self._embedding_index = SharedEmbeddingIndex(self.index, self.warn)
        self.long_term = LongTermMemory(Journal(path, clock, self.warn), clock)
        self.retriever = Retriever(self.index, self.long_term)
        self.file_history = FileHistory(path, self.long_term.journal)
        self.rules = RuleBook(self.files, self.file_history)
        self.skills = SkillLibrary(path, self.long_term.journal, self.file_history, self.warn)
        self.pages = TopicPages(path, self.long_term, self.warn)
        self._create_settings_dependent_parts()
        self.eraser = Eraser(
            path, self.long_term, self.index, self.warn, self.note_folders, self.pages
        )

    def _create_settings_dependent_parts(self) -> None:
        self.embeddings = EmbeddingManager(self._embedding_index, lambda: self.settings, self.warn)
        self.note_folders = NoteFolders(self.index, self.path, lambda: self.settings, self.warn)
        self.note_writer = NoteWriter(
            self.files, self.file_history, self.long_term, lambda: self.settings, self.clock
        )

    @classmethod
    def open(
        cls,
        name: str | os.PathLike[str] | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        clock: Clock = local_now,
        on_warning: Callable[[str], object] | None = None,
    ) -> Self:
        """Open the default workspace, a named one or a folder, making it on first use.

        `settings` override config.toml and the environment, as flags do.
        """
        path = paths.workspace(name)
        if path.exists() and not path.is_dir():
            raise UsageError(f"{path} is a file, but a workspace is a folder.")
        workspace = cls(path, clock, on_warning or _log_warning, settings)
        workspace.files.create_missing()
        workspace.catch_up()
        return workspace

    def catch_up(self) -> list[FileChange]:
        """Take in what an editor or a sync has changed. Returns the user's edits of memories."""
        self.eraser.catch_up()
        return self.pages.sync()

    @cached_property
    def settings(self) -> "Settings":
        from hermesish.config import load_settings

        return load_settings(*self._overrides)

    @cached_property
    def reminders(self) -> "ReminderBook":
        from hermesish.reminders.book import ReminderBook

        return ReminderBook(self.files, self.file_history, self.clock)

    def with_settings(self, settings: "Settings | Mapping[str, Any] | None") -> Self:
        """A view of the same files, index and embedding model, under other settings.

        A mapping overrides the settings given to `open`. This workspace keeps its own.
        """
        view = copy.copy(self)
        if isinstance(settings, Mapping):
            view._overrides = (*self._overrides, settings)
            vars(view).pop("settings", None)
        else:
            view.settings = settings or self.settings
        view._create_settings_dependent_parts()
        view.embeddings.fast_start = self.embeddings.fast_start
        return view

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        since: date | None = None,
        until: date | None = None,
        role: str | None = None,
        session: str | None = None,
        kind: str | None = None,
        namespace: str | None = None,
        meaning: bool | None = None,
    ) -> list[Hit]:
        """Past messages, memories and Markdown passages, best first.

        `since` and `until` take a date, all of which counts, or a datetime. `meaning` says whether
        to use embeddings; by default the settings do.
        """
        if k < 1:
            raise UsageError("The number of hits should be at least 1.")
        session = None if session is None else self.logs.resolve(session)
        scope = checked_filter(since, until, role, session, kind)
        self.pages.sync()
        request = self.search_request(query, meaning=meaning, all_notes=True)
        if namespace is not None:
            inside = {entry.id for entry in self._memories_in(namespace)}
            outside = frozenset(self.long_term.memory_state.memories) - inside
            request = replace(request, excluded_keys=outside)
            scope = replace(scope, kinds=("memory",))
        return self.retriever.search(request, k, scope)

    def recall(
        self, text: str, *, now: datetime | None = None, folder: Path | None = None
    ) -> list[Hit]:
        """What this message brings up, with repeats folded. Often nothing. Nothing is logged.

        `folder` decides the project. By default it is the current folder.
        """
        self.pages.sync()
        request = self.search_request(text, all_notes=True)
        sources = self._recall_sources(request, now, paths.project_of(folder))
        return sources.hits(self.recall_options())

    def recall_for_prompt(
        self,
        text: str,
        *,
        window: int,
        excluded_ids: frozenset[str],
        project: str = "",
        now: datetime | None = None,
        parameters: Parameters | None = None,
        is_new_day: bool = False,
        **options: Any,
    ) -> tuple[list[Hit], list[RecalledHit]]:
        """Recall within a conversation: the hits, and the lines that tell a model of them.

        `options` are the fields of `RecallOptions` that describe the conversation.
        """
        request = replace(self.search_request(text), excluded_keys=excluded_ids)
        request = replace(request, parameters=parameters or request.parameters)
        sources = self._recall_sources(request, now, project or paths.project_of(None))
        return sources.for_prompt(replace(self.recall_options(), **options), window, is_new_day)

    def _recall_sources(
        self, request: SearchRequest, now: datetime | None, project: str
    ) -> RecallSources:
        request = replace(request, now=with_timezone(now)) if now else request
        until = request.now.timestamp() if now else None
        scope = replace(RECALLABLE, until=until, projects=(project,))
        timeline = partial(self.timeline, excluded_ids=request.excluded_keys)
        return RecallSources(self.retriever, request, scope, timeline, self._next_reminders)

    def _next_reminders(self, now: datetime) -> list[tuple[datetime, str]]:
        entries = self.reminders.agenda.entries(self.clock())
        return [(at, entry.reminder.text) for entry in entries if (at := entry.next_time(now))]

    def timeline(self, period: Period, excluded_ids: frozenset[str] = frozenset()) -> Timeline:
        erased_ids = self.long_term.memory_state.erased_ids
        return Timeline(self.index, self.path, period, excluded_ids | erased_ids)

    def recall_options(self) -> RecallOptions:
        recall, weights = self.settings.recall, self.settings.ranking.model_dump()
        ranking = {name: weight for name, weight in weights.items() if weight is not None}
        return RecallOptions(recall.hits, recall.gate, recall.fold, ranking)

    def feel(self, text: str) -> Tags:
        """Emotions, importance, urgency and scenes. Without embeddings, emotions are neutral."""
        text, index = replace_surrogates(text), self.embeddings.get()
        matrix = None
        if index and index.embedder.is_builtin and text.strip():
            matrix = index.embed_query(text, self.embeddings.timeout)
        return copy.deepcopy(estimate_tags(text[:4000], matrix))

    def remember(
        self,
        text: str,
        *,
        namespace: str = "/facts",
        emotions: Mapping[str, float] | None = None,
        importance: float | None = None,
        urgency: float | None = None,
        scenes: Iterable[str] = (),
        entities: Iterable[str] | None = None,
        by: str = "user",
        folder: Path | None = None,
    ) -> Memory:
        """Keep a memory. If it is known already, that one is counted as said again.

        One about "this project" is kept for the project of `folder`, or of the current folder.
        """
        draft = self.long_term.draft(
            text,
            namespace=namespace,
            emotions=emotions,
            importance=importance,
            urgency=urgency,
            scenes=scenes,
            entities=entities,
            by=by,
            said_in=paths.project_of(folder),
        )
        with self.pages.adding_one():
            return self.long_term.describe(self.long_term.find(self.long_term.save([draft])[0]))

    def memories(
        self,
        namespace: str | None = None,
        *,
        limit: int | None = None,
        offset: int = 0,
        superseded: bool = False,
    ) -> list[Memory]:
        """Those in a namespace and below it, the newest first."""
        if offset < 0 or (limit is not None and limit < 0):
            raise UsageError("`limit` and `offset` cannot be negative.")
        self.pages.sync()
        entries = self._memories_in(namespace)
        found = [entry for entry in entries if superseded or not entry.successor]
        found.sort(key=lambda entry: entry.created_at, reverse=True)
        return [self.long_term.describe(entry) for entry in found[offset:][:limit]]

    def _memories_in(self, namespace: str | None) -> list[MemoryEntry]:
        entries = reversed(self.long_term.memory_state.memories.values())
        return [entry for entry in entries if is_in_namespace(entry.stored.namespace, namespace)]

    def memory(self, id: str) -> Memory:
        """One memory, by its id or the start of that."""
        self.pages.sync()
        return self.long_term.describe(self.long_term.find(id), self.feel)

    def add_occasion(self, event: str, day: date | str) -> Memory:
        """Count one more day on which an event happened. `event` is its name or id."""
        found = occasions.find_event(self.long_term, event)
        occasions.add_occasion(self.long_term, found, occasions.parse_day(str(day), self.clock()))
        return self.long_term.describe(self.long_term.find(found.id))

    def remove_occasion(self, event: str, day: date | str) -> Memory:
        """Take a day out of an event's count."""
        found = occasions.find_event(self.long_term, event)
        parsed = occasions.parse_day(str(day), self.clock())
        occasions.remove_occasion(self.long_term, found, parsed)
        return self.long_term.describe(self.long_term.find(found.id))

    def pins(self, project: str | None = None) -> dict[str, str]:
        """The texts that are in every context, by memory id: all, or those for one project."""
        self.pages.sync()
        return {entry.id: entry.stored.text for entry in self.long_term.pins(project)}

    def graph(self, name: str) -> str:
        """A drawing of the memories within two hops of a person, project or topic."""
        self.pages.sync()
        return formatting.graph_drawing(formatting.graph_edges(self.long_term.memory_state, name))

    def forget(self, text: str) -> int:
        """Erase every message, memory and line that holds the text, and count the places."""
        erasure = self.eraser.preview([text])
        if erasure.matches:
            self.eraser.erase(erasure)
        if erasure.left:
            self.warn(files_left(erasure))
        return len(erasure.matches)

    def record(
        self,
        session: str,
        role: Literal["user", "assistant"],
        text: str,
        *,
        time: datetime | None = None,
        name: str | None = None,
    ) -> None:
        """Log a message of another program's conversation. `Agent.consolidate` extracts from it."""
        if role not in ("user", "assistant"):
            raise UsageError(f"The role should be user or assistant, not “{role}”.")
        stamp, text = with_timezone(time or self.clock()).isoformat(), replace_surrogates(text)
        message = Message(id=new_id(), time=stamp, role=role, text=text, name=name)
        self.logs.append_events(safe_name(session), [message])

    def recurring(self, limit: int = 20, among: Collection[str] | None = None) -> list[Recurring]:
        """What has come up on the most occasions."""
        embeddings, wait = self.embeddings.get(), self.embeddings.timeout is None
        return self.retriever.recurring(embeddings, self._parameters(), limit, among, wait=wait)

    def search_request(
        self, text: str, *, meaning: bool | None = None, all_notes: bool = False
    ) -> SearchRequest:
        """With `all_notes` it waits until the user's notes are indexed, unless a chat does that."""
        self.note_folders.catch_up(fully=all_notes)
        embeddings, timeout = self.embeddings.get(meaning), self.embeddings.timeout
        return SearchRequest(
            text,
            self.clock(),
            embeddings,
            timeout,
            self._parameters(),
            allows_note=cache(self.note_folders.is_visible),
        )

    def _parameters(self) -> Parameters:
        try:
            weights_file = self.settings.recall.weights
        except UsageError:  # Search still works while config.toml has a mistake in it.
            weights_file = None
        return load_parameters(weights_file)

    def around(self, hit: Hit, reach: int = 1) -> list[tuple[str, str, str]]:
        """A hit among the messages before and after it, as (id, role or kind, text)."""
        return self.index.read(lambda reader: reader.hit_in_context(hit, reach), fresh=False)

    def sessions(self, folder: Path | None = None) -> list[SessionInfo]:
        """The most recently used first. With a folder, only those of its project."""
        sessions, project = (
            self.index.read(IndexReader.sessions),
            folder and paths.project_of(folder),
        )
        return [session for session in sessions if not project or project in session.projects]

    def last_chat(self) -> str | None:
        """The id of the last chat on this machine, or else of the latest that was not imported."""
        ids = dict.fromkeys(session.id for session in self.sessions())
        chats = [*self.logs.recent_chats(), *filter(is_chat_id, ids)]
        return next((id for id in chats if id in ids), None)

    def export_session(self, session: str) -> str:
        """A session as Markdown."""
        from hermesish.context.conversation import Conversation
        from hermesish.context.transcript import to_markdown

        session = self.logs.resolve(session)
        return to_markdown(session, Conversation(self.logs.read(session)))

    def delete_session(self, session: str) -> None:
        from hermesish.checkpoints.store import DiskStore

        self.logs.delete(session := self.logs.resolve(session))
        DiskStore(self.path).delete_sessions([session])
        self.index.scrub()

    def reindex(self, progress: "Progress | None" = None) -> int:
        """Rebuild the cache from the files, vectors included, and count its documents."""
        self.index.rebuild()
        self.note_folders.catch_up(fully=True)
        size = self.index.read(IndexReader.size, fresh=False)
        if index := self.embeddings.get():
            index.embedder.start()
            index.catch_up(progress)
        return size

    def close(self) -> None:
        self.pages.write_pending()
        self.note_folders.close()
        self._embedding_index.close()
        self.index.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _log_warning(message: str) -> None:
    import logging

    logging.getLogger("hermesish").warning(message)
