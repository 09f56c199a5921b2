"""The results that a workspace returns.

They are dataclasses because they are public. Elsewhere a msgspec Struct is used, whose class takes
a fortieth of the time to create at each start.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, structs

from hermesish.paths import composed, for_display

EMOTIONS = ("joy", "sadness", "anger", "fear", "surprise", "disgust", "trust", "anticipation")
SCENES = ("work", "relationship", "hobby", "health", "learning", "daily", "philosophy", "meta")
NEUTRAL = 0.1
"""Each emotion's level where nothing is known. It neither helps nor harms a score."""


def is_own_note(source: str) -> bool:
    """Whether it is a file in `notes.folders`. Other sources are relative to the workspace."""
    return source.startswith("/") or source[1:3] == ":/"


def cite(source: str, heading: str | None) -> str:
    """As in "~/notes/House.md > Boiler > Service". A file's name may hold a line break."""
    file = composed(for_display(Path(source))) if is_own_note(source) else source
    return " > ".join(filter(None, (" ".join(file.splitlines()), heading)))


@dataclass(frozen=True)
class Tags:
    """The emotions, importance and scenes of a text. Every number is from 0 to 1."""

    emotions: dict[str, float]
    importance: float
    urgency: float
    scenes: tuple[str, ...]

    @property
    def intensity(self) -> float:
        return max(self.emotions.values())

    @property
    def dominant(self) -> str | None:
        """The strongest emotion, unless all are weak."""
        return max(self.emotions, key=self.emotions.__getitem__) if self.intensity >= 0.5 else None


@dataclass(frozen=True, kw_only=True)
class Memory:
    id: str
    text: str
    namespace: str
    time: datetime
    by: str
    session: str | None
    source: str | None
    quote: str
    tags: Tags
    entities: tuple[str, ...]
    times: int
    last_seen: datetime
    pinned: bool
    strength: float
    """From -1 to 1, from the feedback on its recalls."""
    uses: int
    retention: float
    """From 1 when fresh to 0."""
    superseded_by: str | None
    history: tuple[tuple[datetime, str], ...]
    """What it has superseded, the latest first."""
    occasions: tuple[date, ...] | None = None
    """For a recurring event, the days on which it happened, the oldest first."""
    project: str | None = None
    """The root folder of the one project in which it is recalled. None is everywhere."""


Relation = Literal["reply", "answer", "choice", "earlier_reply", "later", "same_message"]


@dataclass(frozen=True)
class RelatedText:
    """A message or memory, or a part of one, that is recalled along with a hit."""

    id: str
    relation: Relation
    text: str
    role: str | None
    source: str
    time: datetime


@dataclass(frozen=True, kw_only=True)
class Hit:
    """A message, a memory or a passage of Markdown that matched."""

    id: str
    text: str
    snippet: str
    kind: str
    role: str | None
    session: str | None
    source: str
    time: datetime
    score: float
    why: dict[str, float]
    """The named parts of the score."""
    times: int = 1
    """On how many separate occasions it came up. Only recall counts; search gives 1."""
    first_seen: datetime
    last_seen: datetime
    emotion: str | None = None
    superseded_by: str | None = None
    """The text of the memory that superseded it."""
    subject: str | None = None
    """Who or what a memory is about, by the page that the user put it on."""
    event: str | None = None
    """The name of the recurring event that it is, or tells of."""
    occasions: tuple[date, ...] = ()
    """The days on which that event happened, or a repeat came up. The oldest first."""
    related: tuple[RelatedText, ...] = ()
    """What completes it or may have replaced it. Only recall looks for these."""
    project: str | None = None
    """The root folder of the project in which it was said."""
    heading: str | None = None
    """In one of the user's own notes, the headings above it, as in "Boiler > Service"."""
    highlights: tuple[tuple[int, int], ...] = field(default=(), repr=False)

    @property
    def citation(self) -> str:
        return cite(self.source, self.heading)

    @property
    def when(self) -> str:
        """Its date; or for a repeat, the count and the first and last dates."""
        if self.times < 2 or self.event:
            return f"{self.time:%Y-%m-%d}"
        return f"{self.times} times, {self.first_seen:%Y-%m-%d} to {self.last_seen:%Y-%m-%d}"


@dataclass(frozen=True, kw_only=True)
class SessionInfo:
    id: str
    title: str
    started: datetime
    updated: datetime
    messages: int
    projects: tuple[str, ...] = ()
    """The root folders of the projects in which it has run, the latest last."""


def format_occasions(days: Sequence[date], limit: int = 12) -> str:
    """The count, and the latest dates."""
    count = "1 time" if len(days) == 1 else f"{len(days)} times"
    listed = ", ".join(["…"] * (len(days) > limit) + [str(day) for day in days[-limit:]])
    return f"{count}: {listed}" if days else count


def format_why(score: float, why: dict[str, float]) -> str:
    parts = sorted(why.items(), key=lambda item: -abs(item[1]))
    named = (f"{name.replace('_', ' ')} {part:+.1f}" for name, part in parts if abs(part) >= 0.05)
    return f"score {score:.1f}: {', '.join(named)}"


def to_json_dict(item: Any) -> dict[str, Any]:
    """A dataclass or a Struct as plain JSON values."""

    def plain(value: Any) -> Any:
        if isinstance(value, date):
            return value.isoformat()  # msgspec would write UTC as "Z".
        return structs.asdict(value) if isinstance(value, Struct) else asdict(value)

    return dict(json.loads(json.dumps(item, default=plain)))


@dataclass
class ConsolidationResult:
    sessions: int = 0
    memories: int = 0
    changes: int = 0
    expired: int = 0
    cost: float = 0
    stopped: str = ""
    """Why some of the work is still waiting."""
    postponed: int = 0
    """Jobs whose answers could not be used, and which are tried again next time."""
    dropped: list[str] = field(default_factory=list)
    """What the model extracted and a check refused, each with the reason."""
