"""The ledger of a compression, as the model reads it."""

from collections.abc import Sequence

from hermesish.prompts import prompt
from hermesish.schema.events import LedgerEntry, LedgerKind

_HEADINGS: dict[LedgerKind, str] = {
    "decision": "The user decided, oldest first:",
    "todo": "To-do list:",
    "changed": "Files changed:",
    "read": "Files read:",
    "worked": "Commands that worked:",
    "failed": "Commands that failed:",
    "error": "Errors not seen to be fixed:",
    "id": "Ids and addresses:",
}
_WITH_OUTPUT = ("worked", "failed", "error")
_STRAIGHT_QUOTES = str.maketrans("“”", '""')


def ledger_text(entries: Sequence[LedgerEntry], *, with_introduction: bool = True) -> str:
    parts = []
    for kind, heading in _HEADINGS.items():
        if texts := [entry_text(entry) for entry in entries if entry.kind == kind]:
            parts.append(heading + "".join(texts))
    if parts and any(entry.kind in _WITH_OUTPUT for entry in entries):
        parts.append(prompt("ledger-outputs"))
    text = "\n".join(parts)
    return prompt("ledger", entries=text) if text and with_introduction else text


def entry_text(entry: LedgerEntry) -> str:
    """With the space or line break that goes before it."""
    match entry.kind:
        case "id":
            return f" {entry.text}"
        case "error":  # As a quotation that it cannot end: any program may have printed it.
            return f"\n- “{entry.text.translate(_STRAIGHT_QUOTES)}” (id {entry.source})"
        case "worked" | "failed":
            return f"\n- `{entry.text}` (id {entry.source})"
    return f"\n- {entry.text}"
