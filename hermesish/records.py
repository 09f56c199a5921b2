"""What the workspace hands to its callers."""

from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True, kw_only=True)
class Hit:
    """A message or a passage of Markdown that matched."""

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
    highlights: tuple[tuple[int, int], ...] = field(default=(), repr=False)


@dataclass(frozen=True, kw_only=True)
class SessionInfo:
    id: str
    title: str
    started: datetime
    updated: datetime
    messages: int
