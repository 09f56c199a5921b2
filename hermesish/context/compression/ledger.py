"""The ledger: exact details that are carried beside a summary, chosen without a model.

It is made anew from the log at each compression, so it neither drifts nor grows.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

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
# Each group is first given its share of the budget, in this order. The best entries get the rest.
_SHARES: dict[tuple[LedgerKind, ...], float] = {
    ("todo",): 0.3,
    ("decision",): 0.25,
    ("changed", "read"): 0.25,
    ("error",): 0.12,
    ("worked", "failed"): 0.25,
    ("id",): 0.1,
}
# The model has no use for a second copy of these, while it can read the message itself.
_QUOTED_KINDS = ("decision", "id", "todo")


@dataclass(frozen=True)
class _Candidate:
    entry: LedgerEntry
    score: float
    position: int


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
    selection.add(candidates, budget)
    return selection.entries()


def without_repeats(ledger: Sequence[LedgerEntry], summary: str) -> tuple[LedgerEntry, ...]:
    """Without the ids that the summary has. Decisions stay, as their order says which holds."""
    return tuple(entry for entry in ledger if entry.kind != "id" or entry.text not in summary)


def _ranked(messages: Sequence[Message]) -> list[_Candidate]:
    """Best first. Each use adds to a score, and a recent one adds more."""
    positions = {message.id: position for position, message in enumerate(messages)}
    scores = defaultdict[tuple[str, str], float](float)
    latest: dict[tuple[str, str], LedgerEntry] = {}
    uses = find_uses(messages)
    files = {use.entry.text for use in uses if use.entry.kind in ("changed", "read")}
    for entry, weight in uses:
        key = _identity(entry, files)
        scores[key] += weight / (
            1 + (len(messages) - positions[entry.message_id]) / _HALF_WEIGHT_AGE
        )
        if key[0] == "file" and (before := latest.get(key)):
            # Reading or naming a file does not undo a change to it.
            kind = min(before.kind, entry.kind, key=("changed", "read", "id").index)
            entry = replace(entry, kind=kind)
        latest[key] = entry
    found = (
        _Candidate(entry, scores[key], positions[entry.message_id])
        for key, entry in latest.items()
        if entry.text
    )
    return sorted(found, key=lambda candidate: -candidate.score)


def _identity(entry: LedgerEntry, files: set[str]) -> tuple[str, str]:
    """A later entry with the same identity replaces an earlier one."""
    match entry.kind:
        case "todo":
            return "todo", ""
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
        in_order = sorted(self._chosen, key=lambda candidate: candidate.position)
        return tuple(candidate.entry for candidate in in_order)
