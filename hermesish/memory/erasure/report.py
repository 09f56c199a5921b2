"""What the user is told before and after an erase."""

from collections import Counter
from pathlib import Path

from hermesish.memory.erasure.fingerprints import MAX_FINGERPRINTS
from hermesish.memory.erasure.plan import ErasurePlan
from hermesish.store.pictures import PICTURES_FOLDER
from hermesish.text import one_line, pluralize

_MAX_PREVIEW_LINES = 30


def erasure_preview(plan: ErasurePlan) -> str:
    kinds = Counter(match.what for match in plan.matches)
    lines = [f"{match.source}, {match.what}: {one_line(match.text, 100)}" for match in plan.matches]
    more = [f"… and {len(lines) - _MAX_PREVIEW_LINES:,} more"] if lines[_MAX_PREVIEW_LINES:] else []
    totals = ", ".join(f"{what} {number:,}" for what, number in kinds.items())
    ending = f"Total: {totals}. A message or line that contains the text is erased entirely."
    return "\n".join([*lines[:_MAX_PREVIEW_LINES], *more, ending])


def nothing_to_erase(plan: ErasurePlan) -> str:
    return (
        f"Nothing was erased.\n{files_left(plan)}"
        if plan.left
        else "It is nowhere in this workspace."
    )


def files_left(plan: ErasurePlan) -> str:
    heading = "The text may be left in these files. Edit, rename or delete them yourself:"
    return "\n  ".join([heading, *plan.left])


def erasure_report(plan: ErasurePlan, root: Path) -> str:
    candidates = (folder / ".git" for folder in (root, *root.parents))
    repository = next(filter(Path.exists, candidates), None)
    notes = f" The git history in {repository} may still hold it." if repository else ""
    if len(plan.lines) > MAX_FINGERPRINTS:
        notes += (
            f" Only {MAX_FINGERPRINTS} of the lines would be recognised after a sync or a restore, "
            "so forget it again then."
        )
    if any((root / PICTURES_FOLDER).glob("*")):
        notes += f" What the pictures in {PICTURES_FOLDER} show is not searched."
    left = f"\n{files_left(plan)}" if plan.left else ""
    return (
        f"Erased from {pluralize(len(plan.matches), 'place')}. This does not erase what "
        f"was sent to a model provider, or your backups and exports.{notes}{left}"
    )
