"""What the runs of `lab compress` share, and what each of them gives."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from hermesish.config import Settings
from hermesish.lab.probes import Probe
from hermesish.lab.recording import Recording
from hermesish.llm.types import Model
from hermesish.schema.results import to_json_dict


class Experiment(Struct, frozen=True):
    recording: Recording
    probes: Sequence[Probe]
    settings: Settings
    window: int
    prices: str
    """The model whose list prices apply."""
    seed: int = 0
    summary_model: Model | None = None
    answer_model: Model | None = None


class LostProbe(Struct, frozen=True):
    kind: str
    query: str
    evidence: tuple[int, ...]
    answer: str
    quote: str
    """What was said, and was no longer in the request."""
    said_in_turn: int
    needed_in_turn: int
    recalled: bool | None
    """Whether recall brought it back. None if that was not tried."""


class Result(Struct, frozen=True, kw_only=True):
    threshold: float
    strategy: str
    window: int
    turns: int
    compressions: int
    fallbacks: int
    mean_context: int
    peak_context: int
    input_tokens: int
    summary_tokens: int
    prices: str
    cost: float
    cost_with_caching: float
    waits: int
    waiting_seconds: float
    compressing_seconds: float
    instructions: int
    instructions_kept: int
    retention: float | None
    retention_with_recall: float | None
    retention_by_kind: dict[str, float]
    embeddings: bool
    answer_score: float | None
    summary_model: str | None
    answer_model: str | None
    error: str | None
    """Why the run ended early. Its figures are then those of the turns before."""
    context_by_turn: list[int]
    context_by_request: list[int]
    lost: list[LostProbe]
    compressed_text: str
    """What the last compression left in place of the older turns."""

    @property
    def name(self) -> str:
        return f"{self.strategy} at {self.threshold:.0%}"

    def to_json(self, reason: str | None) -> dict[str, Any]:
        """Only the recommended run has a reason."""
        return to_json_dict(self) | {"recommended": reason is not None, "reason": reason}
