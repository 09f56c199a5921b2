"""Changes as the user reads them: a list of names, or a diff."""

import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from hermesish import paths
from hermesish.checkpoints.records import Change, Changes, FileState
from hermesish.checkpoints.store import Store
from hermesish.files import decode
from hermesish.store.diffs import diff_files
from hermesish.text import pluralize, printable

MAX_DIFF_LINES = 20_000
MAX_DIFF_FILE_BYTES = 1_000_000

_MAX_NAMES = 12


class FileDiff(Struct, frozen=True):
    heading: str
    text: str


class TurnDiff(Struct, frozen=True):
    title: str
    files: list[FileDiff]
    notes: list[str]

    def as_text(self) -> str:
        files = (f"{file.heading}\n{file.text}".rstrip("\n") for file in self.files)
        return "\n\n".join(["\n".join([self.title, *self.notes]), *files])


def display_name(path: bytes, folder: Path, *, is_folder: bool = False) -> str:
    full, folder = Path(os.fsdecode(path)), folder.resolve()
    is_near = full.is_relative_to(paths.project_root(folder))
    name = os.path.relpath(full, folder) if is_near else paths.for_display(full)
    return printable(name.replace("\n", "␊")) + "/" * is_folder


def without_implied_folders(changes: Changes) -> Changes:
    """A folder that came or went with its files needs no line of its own."""
    parents = set(map(os.path.dirname, changes))
    return {
        path: change
        for path, change in changes.items()
        if not (path in parents and _is_folder(change) and not (change.before and change.after))
    }


def list_names(
    changes: Changes, folder: Path, reasons: Mapping[bytes, str] = {}, limit: int = _MAX_NAMES
) -> list[str]:
    shown = without_implied_folders(changes)
    names = [
        display_name(path, folder, is_folder=_is_folder(change))
        + (f" ({reasons[path]})" if path in reasons else "")
        for path, change in list(shown.items())[:limit]
    ]
    return names + ([f"and {len(shown) - limit:,} more"] if len(shown) > limit else [])


def turn_diff(
    store: Store, label: str, changes: Changes, gaps: Iterable[str], folder: Path
) -> TurnDiff:
    uncopied = {path: change for path, change in changes.items() if change.obstacle}
    shown = without_implied_folders({p: c for p, c in changes.items() if p not in uncopied})
    notes, files, lines, added, removed = list(gaps), list[FileDiff](), 0, 0, 0
    if uncopied:
        names = list_names(uncopied, folder, {path: c.obstacle for path, c in uncopied.items()})
        notes.append(f"Changed too, and cannot be taken back: {', '.join(names)}.")
    states = (state for c in shown.values() for state in (c.before, c.after) if _is_shown(state))
    with store.locked():
        contents = store.read_copies(state.blob for state in states if state)
        for path, change in shown.items():
            if lines > MAX_DIFF_LINES:
                notes.append(f"Only the first {len(files):,} files are shown.")
                break
            old, new = (
                next(contents) if _is_shown(state) else None if state else b""
                for state in (change.before, change.after)
            )
            body = _body(change, old, new)
            plus, minus = (sum(line[:1] == sign for line in body) for sign in "+-")
            added, removed, lines = added + plus, removed + minus, lines + len(body) + 2
            if len(body) > MAX_DIFF_LINES:
                body[MAX_DIFF_LINES:] = [f"\\ {len(body) - MAX_DIFF_LINES:,} more lines."]
            name = display_name(path, folder, is_folder=_is_folder(change))
            counts = f"+{plus:,} −{minus:,}" if plus or minus else ""
            heading = "  ".join(filter(None, [name, _summary(change), counts]))
            files.append(FileDiff(heading, "\n".join(body)))
    counts = f", +{added:,} −{removed:,}" if len(files) == len(shown) and added + removed else ""
    return TurnDiff(f"{label}: {pluralize(len(shown), 'file')} changed{counts}", files, notes)


def _is_folder(change: Change) -> bool:
    return all(state.is_folder for state in (change.before, change.after) if state)


def _is_shown(state: FileState | None) -> bool:
    return bool(state and state.blob and state.size <= MAX_DIFF_FILE_BYTES)


def _body(change: Change, old: bytes | None, new: bytes | None) -> list[str]:
    before, after = change.before, change.after
    if _is_folder(change) or (before and after and before.blob == after.blob):
        return []
    if old is not None and new is not None:
        texts = decode(old, utf_16_needs_bom=True), decode(new, utf_16_needs_bom=True)
        if not any("\0" in file.text for file in texts):
            return text.split("\n") if (text := diff_files(*texts)) else []
    sizes = " → ".join(f"{state.size:,}" for state in (before, after) if state)
    return [f"\\ Binary, or too large to show: {sizes} bytes."]


def _summary(change: Change) -> str:
    before, after, words = change.before, change.after, []
    if not (before and after):
        words.append("new" if after else "deleted")
    elif _kind(before) != _kind(after):
        words.append(f"{_kind(before)} → {_kind(after)}")
    elif before.mode != after.mode:
        words.append(f"mode {stat.S_IMODE(before.mode):o} → {stat.S_IMODE(after.mode):o}")
    if all(state.is_link for state in (before, after) if state):
        words.append("link")
    if change.uncertain:
        words.append("perhaps not by the turn alone")
    return f"({', '.join(words)})" if words else ""


def _kind(state: FileState) -> str:
    return "folder" if state.is_folder else "link" if state.is_link else "file"
