"""The lines of the memory journal. docs/log-format.md describes them for users."""

from typing import Literal

from msgspec import field

from hermesish.schema.events import LogLine, LogValue, Usage

RecallOutcome = Literal["used", "ignored", "rejected"]
ChangeState = Literal["applied", "proposed", "undone", "declined"]
ReviewJob = Literal["notes", "skills"]
BY_ASSISTANT = "assistant"
"""The `by` of a memory of the assistant's own work, which says nothing about the user."""


class StoredMemory(LogValue, frozen=True):
    """A memory as it was written. Later lines update its state."""

    id: str
    text: str
    time: str
    namespace: str = "/facts"
    by: str = "user"
    session: str | None = None
    source: str | None = None
    """The id of the message that `quote` is from."""
    quote: str = ""
    emotions: dict[str, float] = field(default_factory=dict)
    importance: float | None = None
    urgency: float | None = None
    scenes: tuple[str, ...] = ()
    entities: tuple[str, ...] = ()
    supersedes: tuple[str, ...] = ()
    project: str | None = None
    """The root folder of the one project in which it holds. None is everywhere."""
    future_requests: tuple[str, ...] = ()
    """Things that the user may ask later, which this memory should affect. `MemoryState` fills
    them in from the later line that has its `FutureRequests`."""
    subject: str = ""
    """Who or what its page is about, if the user put it on that page."""


class FutureRequests(LogValue, frozen=True):
    memory: str
    time: str
    """That of the memory, so that the line can be indexed without it."""
    requests: tuple[str, ...] = ()


class Occurrence(LogValue, frozen=True):
    """A memory was said again."""

    memory: str
    time: str
    session: str | None = None
    source: str | None = None


class Occasion(LogValue, frozen=True):
    """A day on which the event that a memory names happened."""

    id: str
    memory: str
    date: str
    session: str | None = None
    source: str | None = None


class DroppedMemory(LogValue, frozen=True):
    """What a model extracted and a check refused."""

    text: str
    reason: str
    session: str
    source: str


class MemoryMove(LogValue, frozen=True):
    """The user moved a memory's line to another page."""

    memory: str
    previous_path: str
    namespace: str
    subject: str = ""
    project: str | None = None


class PageEdit(LogValue, frozen=True):
    """What the user's edit of a page did to memories. Undoing its change takes all of it back."""

    machine: str
    ids: tuple[str, ...] = ()
    """The revisions of the pages that were edited."""
    added: tuple[str, ...] = ()
    """New memories, and new wordings."""
    retired: tuple[str, ...] = ()
    restored: tuple[str, ...] = ()
    moves: tuple[MemoryMove, ...] = ()
    emptied: bool = False
    """No memory is left on the page."""


class JournalEntry(LogLine, frozen=True):
    pass


class MemoriesAdded(JournalEntry, frozen=True, tag="remember"):
    """An extraction's results and its cursor share a line, so that neither can be lost alone."""

    memories: tuple[StoredMemory, ...] = ()
    repeats: tuple[Occurrence, ...] = ()
    upto: str | None = None
    future_requests: tuple[FutureRequests, ...] = ()
    occasions: tuple[Occasion, ...] = ()
    dropped: tuple[DroppedMemory, ...] = ()


class OccasionRemoved(JournalEntry, frozen=True, tag="uncount"):
    target: str


class BackgroundCall(JournalEntry, frozen=True, tag="call"):
    purpose: str
    model: str
    usage: Usage
    session: str | None = None
    """For a `run:` job's call, which that session's log holds as well."""


class RecallFeedback(JournalEntry, frozen=True, tag="feedback"):
    """The outcome of one recall. A later line on the same recall replaces an earlier one."""

    recall: str
    outcomes: dict[str, RecallOutcome]
    feelings: tuple[str, ...] = ()


class EmotionsUpdated(JournalEntry, frozen=True, tag="reinterpret"):
    target: str
    emotions: dict[str, float]


class MemoryPinned(JournalEntry, frozen=True, tag="pin"):
    target: str
    session: str | None = None
    source: str | None = None
    """The id of the message that asked for it."""


class MemoryUnpinned(JournalEntry, frozen=True, tag="unpin"):
    target: str


class TurnUndone(JournalEntry, frozen=True, tag="undo"):
    """What was made from these messages no longer counts, whether it is before or after this."""

    session: str
    messages: tuple[str, ...]


class Erase(JournalEntry, frozen=True, tag="erase"):
    ids: tuple[str, ...]
    lines: tuple[str, ...] = ()
    """Fingerprints of the lines that were removed from Markdown files."""
    salt: str = ""
    files: tuple[str, ...] = ()
    """The files in .history that held the text."""


class FileChange(JournalEntry, frozen=True, tag="change"):
    """`before` and `after` name files in .history/versions. None is no file."""

    path: str
    by: str
    reason: str = ""
    before: str | None = None
    after: str | None = None
    proposed: bool = False
    added: tuple[str, ...] = ()
    """Hashes of the lines that it added to a note, which identify them as the agent's."""
    source: str | None = None
    """The id of the user's message that a note was made from."""
    edit: PageEdit | None = None
    """For a page of memories, in place of `before` and `after`."""


class PageRevision(JournalEntry, frozen=True, tag="page"):
    """A page was written with the memories of `parent`, plus `added` and minus `removed`."""

    revision: str
    path: str
    machine: str
    namespace: str = "/facts"
    parent: str | None = None
    first_path: str | None = None
    """Its name before the user renamed it."""
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    deleted: bool = False


class ChangeDecision(JournalEntry, frozen=True, tag="settle"):
    target: str
    state: ChangeState


class SkillUse(JournalEntry, frozen=True, tag="skill"):
    name: str
    succeeded: bool


class ReviewCursor(JournalEntry, frozen=True, tag="reviewed"):
    job: ReviewJob
    upto: tuple[str, ...]
    """The last message of each session that the job has read, or each memory."""
