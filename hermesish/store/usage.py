"""Tokens and cost, added up from the logs and the journal."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from hermesish.schema.events import LogLine, Message, ModelCall
from hermesish.schema.journal import BackgroundCall
from hermesish.store.jsonl import DamagedLine
from hermesish.store.logs import log_files, parse_lines
from hermesish.text import format_table

_Call = Message | ModelCall | BackgroundCall


class UsageTotal(Struct):
    day: str
    model: str
    purpose: str
    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0
    unpriced_calls: int = 0


def read_log_lines(root: Path) -> Iterator[LogLine]:
    for path, base in log_files(root):
        lines = parse_lines(path.read_bytes(), base)
        yield from (line for line in lines if not isinstance(line, DamagedLine))


def totals(lines: Iterable[LogLine]) -> list[UsageTotal]:
    """By day, model and purpose. A fork's copy of a call is counted once."""
    found: dict[tuple[str, str, str], UsageTotal] = {}
    calls = {line.id: line for line in lines if isinstance(line, _Call)}
    for line in calls.values():
        if not line.usage or (isinstance(line, BackgroundCall) and line.session):
            continue
        key = (f"{line.created_at.astimezone():%Y-%m-%d}", line.model or "", line.purpose or "chat")
        total = found.setdefault(key, UsageTotal(*key))
        total.calls += 1
        total.input_tokens += line.usage.input_tokens
        total.cached_tokens += line.usage.cached_tokens
        total.output_tokens += line.usage.output_tokens
        total.cost = round(total.cost + (line.usage.cost or 0), 8)
        total.unpriced_calls += line.usage.cost is None
    return [found[key] for key in sorted(found)]


def as_table(found: list[UsageTotal]) -> str:
    def row(day: str, model: str, purpose: str, parts: list[UsageTotal]) -> list[str]:
        input_tokens = sum(part.input_tokens for part in parts)
        unpriced = "+" * any(part.unpriced_calls for part in parts)
        return [
            *(day, model, purpose, f"{sum(part.calls for part in parts):,}", f"{input_tokens:,}"),
            f"{sum(part.cached_tokens for part in parts) / max(1, input_tokens):.0%}",
            f"{sum(part.output_tokens for part in parts):,}",
            f"${sum(part.cost for part in parts):.4f}{unpriced}",
        ]

    heading = ["Day", "Model", "Purpose", "Calls", "Input", "Cached", "Output", "Cost"]
    rows = (row(total.day, total.model, total.purpose, [total]) for total in found)
    return format_table([heading, *rows, row("Total", "", "", found)], left=3)
