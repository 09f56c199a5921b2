"""The lines of the memory journal. docs/log-format.md describes them for users."""

from typing import Literal

from msgspec import field

from hermesish.events import Line, Part, Usage

Outcome = Literal["used", "ignored", "rejected"]
State = Literal["applied", "proposed", "undone", "declined"]
Job = Literal["notes", "skills"]


class Stored(Part, frozen=True):
    """A memory as it was written. What has become of it follows from later lines."""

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


class Occasion(Part, frozen=True):
    """A memory was said again."""

    memory: str
    time: str
    session: str | None = None
    source: str | None = None


class Entry(Line, frozen=True):
    pass


class Remember(Entry, frozen=True, tag="remember"):
    """An extraction's results and its cursor share a line, so that neither can be lost alone."""

    memories: tuple[Stored, ...] = ()
    repeats: tuple[Occasion, ...] = ()
    upto: str | None = None


class Spend(Entry, frozen=True, tag="call"):
    purpose: str
    model: str
    usage: Usage


class Feedback(Entry, frozen=True, tag="feedback"):
    """What became of one recall. A later line on the same recall overrules an earlier one."""

    recall: str
    outcomes: dict[str, Outcome]
    feelings: tuple[str, ...] = ()


class Reinterpret(Entry, frozen=True, tag="reinterpret"):
    target: str
    emotions: dict[str, float]


class Pinned(Entry, frozen=True, tag="pin"):
    target: str


class Released(Entry, frozen=True, tag="unpin"):
    target: str


class Erase(Entry, frozen=True, tag="erase"):
    ids: tuple[str, ...]


class Change(Entry, frozen=True, tag="change"):
    """`before` and `after` name files in .history/versions. None is no file."""

    path: str
    by: str
    reason: str = ""
    before: str | None = None
    after: str | None = None
    proposed: bool = False
    added: tuple[str, ...] = ()
    """Marks of the lines that it added to a note, by which they are known as the agent's."""


class Settled(Entry, frozen=True, tag="settle"):
    target: str
    state: State


class SkillUse(Entry, frozen=True, tag="skill"):
    name: str
    succeeded: bool


class Reviewed(Entry, frozen=True, tag="reviewed"):
    job: Job
    upto: tuple[str, ...]
