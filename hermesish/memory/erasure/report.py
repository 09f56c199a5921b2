"""What the user is told before and after an erase."""

from collections import Counter
from pathlib import Path

from hermesish.memory.erasure.eraser import ErasurePlan
from hermesish.text import one_line, pluralize

_MOST_PREVIEWED = 30


def erasure_preview(erasure: ErasurePlan) -> str:
    kinds = Counter(it.what for it in erasure.matches)
    lines = [f"{it.source}, {it.what}: {one_line(it.text, 100)}" for it in erasure.matches]
    more = [f"… and {len(lines) - _MOST_PREVIEWED:,} more"] if lines[_MOST_PREVIEWED:] else []
    totals = ", ".join(f"{what} {number:,}" for what, number in kinds.items())
    ending = f"In all: {totals}. A message or a line that holds it goes whole."
    return "\n".join([*lines[:_MOST_PREVIEWED], *more, ending])


def erasure_report(erasure: ErasurePlan, root: Path) -> str:
    repository = next((it / ".git" for it in (root, *root.parents) if (it / ".git").exists()), None)
    git = f" The git history in {repository} may still hold it." if repository else ""
    return (
        f"Erased from {pluralize(len(erasure.matches), 'place')}. Out of reach are the copies "
        f"that a model provider was sent, and your backups and exports.{git}"
    )
