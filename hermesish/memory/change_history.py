"""Lists, shows, accepts and undoes changes to files, for `history` and /history."""

from pathlib import Path

from hermesish.errors import UsageError
from hermesish.schema.journal import FileChange
from hermesish.store.file_history import FileHistory, HistoryItem
from hermesish.text import one_line


def change_line(item: HistoryItem) -> str:
    state = "" if item.state == "applied" else f"[{item.state}] "
    return f"{item.change.created_at:%Y-%m-%d %H:%M}  {state}{_describe(item.change)}"


def change_notice(change: FileChange) -> str:
    verb = "Created" if not change.before else "Changed" if change.after else "Removed"
    path, reason = _relative_path(change.path), one_line(change.reason, 70)
    if change.proposed:
        return f"Proposed for {path}: {reason}. /history decides."
    return f"{verb} {path}" if change.by == "tool" else f"{verb} {path}: {reason}"


def _describe(change: FileChange) -> str:
    return f"{_relative_path(change.path)}: {one_line(change.reason, 90)}"


def _relative_path(path: str) -> str:
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else path


def act_on_change(history: FileHistory, verb: str, id: str) -> str:
    """Without an id, acts on the latest change that the verb applies to."""
    if verb not in ("undo", "accept", "show"):
        raise UsageError(f"The history takes undo, accept or show, not “{verb}”.")
    states = ("proposed",) if verb == "accept" else ("applied", "proposed")
    latest = (item.change.id for item in reversed(history.list_changes()) if item.state in states)
    if not (id := id or next(latest, "")):
        raise UsageError(f"There is no change to {verb}.")
    if verb != "show":
        (history.undo if verb == "undo" else history.accept)(id)
    item = history.find(id)
    if verb == "show":
        return f"{change_line(item)}\n{history.diff_of(item.change)}"
    return f"{item.state.capitalize()}: {_describe(item.change)}"


def format_changes(items: list[HistoryItem]) -> str:
    return "\n".join(f"{item.change.id}  {change_line(item)}" for item in items)
