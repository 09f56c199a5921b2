"""What a compression kept, moved and cost, in words for the user."""

from collections import Counter

from hermesish.context.ledger_text import ledger_text
from hermesish.schema.events import Compression, Receipt
from hermesish.text import pluralize

_NOUNS = {
    "decision": "decision",
    "todo": "to-do list",
    "changed": "file",
    "read": "file",
    "worked": "command",
    "failed": "command",
    "error": "open error",
    "id": "id",
}


def receipt_title(event: Compression) -> str:
    sizes = f"{event.tokens_before:,} → {event.tokens_after:,} tokens"
    if event.edited:
        return f"Summary edited, {sizes}"
    method = f"summary by {event.model}" if event.model else event.strategy
    return f"Compressed {sizes} ({method})"


def receipt_lines(event: Compression) -> list[str]:
    """None for an edit, or for a compression that an older version logged."""
    receipt = event.receipt
    if receipt is None:
        return []
    lines = [f"Kept: {_kept(event, receipt)}."]
    if receipt.notes:
        lines.append(f"To notes: {pluralize(len(receipt.notes), 'line')} in {receipt.note_file}.")
    gone = _counts({"message": receipt.removed_messages, "tool output": receipt.masked_outputs})
    if gone:
        lines.append(f"Only searchable now: {' and '.join(gone)}.")
    return [*lines, f"Cost: {_cost(receipt)}."]


def kept_text(event: Compression) -> str:
    """All that stands in for the earlier turns, and what went to the daily note."""
    parts = [f"Focus: {event.focus}"] if event.focus else []
    if event.masked:
        parts.append(f"{pluralize(len(event.masked), 'old tool output')} left out.")
    parts += [event.summary, ledger_text(event.ledger, with_introduction=False)]
    if event.instructions:
        parts.append("\n- ".join(["Carried word for word:", *event.instructions]))
    if event.receipt and event.receipt.notes:
        parts.append("\n- ".join([f"Added to {event.receipt.note_file}:", *event.receipt.notes]))
    return "\n\n".join(filter(None, parts))


def _kept(event: Compression, receipt: Receipt) -> str:
    counts = Counter(_NOUNS[entry.kind] for entry in event.ledger)
    parts = _counts({"recent message": receipt.kept_messages})
    parts += ["a summary"] if event.summary else []
    parts += _counts({"instruction": len(event.instructions)})
    return ", ".join(parts + _counts({noun: counts[noun] for noun in _NOUNS.values()}))


def _counts(counts: dict[str, int]) -> list[str]:
    return [pluralize(count, noun) for noun, count in counts.items() if count]


def _cost(receipt: Receipt) -> str:
    work = "no model call"
    if receipt.summary_tokens:
        work = f"{receipt.summary_tokens:,} tokens to summarise{_price(receipt.summary_cost)}"
    cache = (
        f"{receipt.uncached_tokens:,} tokens to read again, uncached{_price(receipt.cache_cost)}"
    )
    return f"{work}, {receipt.seconds:.1f} s; {cache}"


def _price(dollars: float | None) -> str:
    return f" (${max(dollars, 0.0001):.4f})" if dollars else ""
