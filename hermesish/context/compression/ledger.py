"""The ledger: exact details that are carried beside a summary, chosen without a model.

It is made anew from the log at each compression, so it neither drifts nor grows.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hermesish.context.compression.ledger_sources import find_uses
from hermesish.context.ledger_text import entry_text, ledger_text
from hermesish.llm import tokens
from hermesish.schema.events import LedgerEntry, LedgerKind, Message

MAX_MESSAGES = 4000
"""How far back the ledger looks."""

# A use this many messages ago counts half.
_HALF_WEIGHT_AGE = 30
_MAX_ERRORS = 5
# Below these, it is left out even if there is room. An old error was most likely fixed unseen.
_MIN_SCORE: dict[LedgerKind, float] = {"error": 0.15, "worked": 0.04, "failed": 0.04}
# Each group is first given its share of the budget, in this order. The best entries get the rest.
_SHARES: dict[tuple[LedgerKind, ...], float] = {
    ("todo",): 0.5,
    ("decision",): 0.25,
    ("changed",): 0.13,
    ("read",): 0.12,
    ("error",): 0.12,
    ("worked", "failed"): 0.25,
    ("id",): 0.1,
}
# The model has no use for a second copy of these, while it can read the message itself.
_QUOTED_KINDS = ("decision", "id", "todo")


class _Candidate(Struct, frozen=True, eq=False):
    entry: LedgerEntry
    score: float
    order: int


def build_ledger(
    messages: Sequence[Message],
    budget: int,
    is_left_out: Callable[[LedgerEntry], bool] = lambda _: False,
    visible_ids: frozenset[str] = frozenset(),
) -> tuple[LedgerEntry, ...]:
    """The entries that fit, oldest first. `visible_ids` are the messages that stay in view."""
    candidates = [
        candidate
        for candidate in _ranked(messages[-MAX_MESSAGES:])
        if not (candidate.entry.kind in _QUOTED_KINDS and candidate.entry.source in visible_ids)
        and not is_left_out(candidate.entry)
    ]
    surplus = [candidate for candidate in candidates if candidate.entry.kind == "error"]
    surplus = surplus[_MAX_ERRORS:]
    candidates = [candidate for candidate in candidates if candidate not in surplus]
    selection = _Selection(budget)
    for kinds, share in _SHARES.items():
        group = [candidate for candidate in candidates if candidate.entry.kind in kinds]
        selection.add(group, int(budget * share))
    selection.add(sorted(candidates, key=_score_per_token, reverse=True), budget)
    return selection.entries()


def without_repeats(ledger: Sequence[LedgerEntry], summary: str) -> tuple[LedgerEntry, ...]:
    """Without the ids that the summary has. Decisions stay, as their order says which holds."""
    return tuple(entry for entry in ledger if entry.kind != "id" or entry.text not in summary)


def _ranked(messages: Sequence[Message]) -> list[_Candidate]:
    """Best first. Each use adds to a score, and a recent one adds more."""
    ages = {message.id: age for age, message in enumerate(reversed(messages))}
    uses = find_uses(messages)
    files = {use.entry.text for use in uses if use.entry.kind in ("changed", "read")}
    found: dict[tuple[str, str], _Candidate] = {}
    for order, (entry, weight) in enumerate(uses):
        score = weight / (1 + ages[entry.message_id] / _HALF_WEIGHT_AGE)
        if before := found.get(key := _identity(entry, files)):
            score += before.score
            if key[0] == "file":  # Reading or naming a file does not undo a change to it.
                kind = min(before.entry.kind, entry.kind, key=("changed", "read", "id").index)
                entry = replace(entry, kind=kind)
        found[key] = _Candidate(entry, score, order)
    current = (
        candidate
        for candidate in found.values()
        if candidate.entry.text and candidate.score >= _MIN_SCORE.get(candidate.entry.kind, 0)
    )
    return sorted(current, key=lambda candidate: -candidate.score)


def _score_per_token(candidate: _Candidate) -> float:
    return candidate.score / (tokens.count(entry_text(candidate.entry)) + 10)


def _identity(entry: LedgerEntry, files: set[str]) -> tuple[str, str]:
    """A later entry with the same identity replaces an earlier one."""
    match entry.kind:
        case "worked" | "failed":
            return "command", entry.text
        case "changed" | "read" | "id" if entry.text in files:
            return "file", entry.text
    return entry.kind, entry.text


class _Selection:
    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._chosen: dict[_Candidate, None] = {}

    def add(self, candidates: Sequence[_Candidate], limit: int) -> None:
        """Adds up to `limit` tokens. The first may take more, or a small budget would hold none."""
        free = self._budget - tokens.count(ledger_text(self.entries()))
        kinds, added = {candidate.entry.kind for candidate in self._chosen}, 0
        for candidate in (candidate for candidate in candidates if candidate not in self._chosen):
            entry = candidate.entry
            size = tokens.count(entry_text(entry))
            if entry.kind not in kinds:  # It brings its heading.
                size = tokens.count(ledger_text([entry], with_introduction=not kinds))
            if added + size <= (min(limit, free) if added else free):
                self._chosen[candidate] = None
                kinds.add(entry.kind)
                added += size
        while tokens.count(ledger_text(self.entries())) > self._budget and self._chosen:
            self._chosen.popitem()

    def entries(self) -> tuple[LedgerEntry, ...]:
        in_order = sorted(self._chosen, key=lambda candidate: candidate.order)
        return tuple(candidate.entry for candidate in in_order)
