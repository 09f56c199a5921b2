"""What the workspace hands to its callers."""

from dataclasses import dataclass, field
from datetime import datetime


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
    highlights: tuple[tuple[int, int], ...] = field(default=(), repr=False)

    @property
    def when(self) -> str:
        """Its date; or for a repeat, the count and the first and last dates."""
        if self.times < 2:
            return f"{self.time:%Y-%m-%d}"
        return f"{self.times} times, {self.first_seen:%Y-%m-%d} to {self.last_seen:%Y-%m-%d}"


@dataclass(frozen=True, kw_only=True)
class SessionInfo:
    id: str
    title: str
    started: datetime
    updated: datetime
    messages: int


def format_why(score: float, why: dict[str, float]) -> str:
    parts = sorted(why.items(), key=lambda item: -abs(item[1]))
    named = (
        f"{name.replace('_', ' ')} {value:+.1f}" for name, value in parts if abs(value) >= 0.05
    )
    return f"score {score:.1f}: {', '.join(named)}"
