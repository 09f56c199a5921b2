"""The history of changes to files, as the user sees and steers it."""

from pathlib import Path

from hermesish.errors import UsageError
from hermesish.schema.journal import FileChange
from hermesish.store.file_history import FileHistory, HistoryItem
from hermesish.text import one_line


def change_line(listed: HistoryItem) -> str:
    change = listed.change
    state = "" if listed.state == "applied" else f"[{listed.state}] "
    return f"{change.created_at:%Y-%m-%d %H:%M}  {state}{_what(change)}"


def change_notice(change: FileChange) -> str:
    verb = "Created" if not change.before else "Changed" if change.after else "Removed"
    if change.proposed:
        return (
            f"Proposed for {_short(change.path)}: {one_line(change.reason, 70)}. /history decides."
        )
    reason = "" if change.by == "tool" else f": {one_line(change.reason, 70)}"
    return f"{verb} {_short(change.path)}{reason}"


def _what(change: FileChange) -> str:
    return f"{_short(change.path)}: {one_line(change.reason, 90)}"


def _short(path: str) -> str:
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else path


def act_on_change(versions: FileHistory, verb: str, id: str) -> str:
    """Without an id, the latest that the verb applies to."""
    states = {
        "undo": ("applied", "proposed"),
        "accept": ("proposed",),
        "show": ("applied", "proposed"),
    }
    if verb not in states:
        raise UsageError(f"The history takes undo, accept or show, not “{verb}”.")
    latest = (it.change.id for it in reversed(versions.list_changes()) if it.state in states[verb])
    if not (id := id or next(latest, "")):
        raise UsageError(f"There is no change to {verb}.")
    if verb != "show":
        (versions.undo if verb == "undo" else versions.accept)(id)
    listed = versions.find(id)
    if verb == "show":
        return f"{change_line(listed)}\n{versions.diff_of(listed.change)}"
    return f"{listed.state.capitalize()}: {_what(listed.change)}"
