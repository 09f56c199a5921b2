"""Changes to files: each keeps the version before it, and can be proposed, shown and undone."""

import difflib
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hermesish.errors import HermesishError, StorageError, UsageError
from hermesish.files import TextFile, decode, read_bytes_or_none, replace_file
from hermesish.schema.journal import ChangeDecision, ChangeState, FileChange, JournalEntry
from hermesish.store.journal import Journal
from hermesish.store.rewrite import editable, rewrite
from hermesish.text import mask_secrets

Edit = Callable[[str | None], str | None]
"""From a file's text to its new text. None is no file."""


@dataclass(frozen=True)
class HistoryItem:
    change: FileChange
    state: ChangeState


def line_hash(line: str) -> str:
    return hashlib.sha256(line.strip().encode()).hexdigest()[:12]


def diff(before: str | None, after: str | None) -> str:
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    return "\n".join(list(difflib.unified_diff(old, new, lineterm="", n=2))[2:])


class FileHistory:
    def __init__(self, root: Path, journal: Journal) -> None:
        self._root = root
        self._folder = root / ".history" / "versions"
        self._journal = journal

    def change(
        self, path: Path, edit: Edit, reason: str, by: str, *, propose: bool = False
    ) -> FileChange | None:
        """Lock, read again, edit, keep both versions, and replace. None if nothing differs."""
        before, after = self._edit(path, edit, write=not propose, keep=True)
        if before == after:
            return None
        is_a_note = path.parent in (self._root, self._root / "memory")
        old = set((self.text(before) or "").split("\n"))
        lines = (self.text(after) or "").split("\n") if is_a_note else []
        return self._journal.append(
            FileChange(
                path=self.relative_name(path),
                before=before,
                after=after,
                reason=mask_secrets(reason),
                by=by,
                proposed=propose,
                added=tuple(line_hash(line) for line in lines if line.strip() and line not in old),
            )
        )

    def change_unrecorded(self, path: Path, edit: Edit) -> None:
        self._edit(path, edit, write=True, keep=False)

    def relative_name(self, path: Path) -> str:
        is_inside = path.is_relative_to(self._root)
        return path.relative_to(self._root).as_posix() if is_inside else str(path)

    def applied_changes(self, path: Path) -> list[FileChange]:
        name = self.relative_name(path)
        applied = (item.change for item in self.list_changes() if item.state == "applied")
        return [change for change in applied if change.path == name]

    def list_changes(self, entries: Sequence[JournalEntry] | None = None) -> list[HistoryItem]:
        """The oldest first."""
        entries = self._journal.entries() if entries is None else entries
        states = {line.target: line.state for line in entries if isinstance(line, ChangeDecision)}
        return [
            HistoryItem(entry, states.get(entry.id, "proposed" if entry.proposed else "applied"))
            for entry in entries
            if isinstance(entry, FileChange)
        ]

    def find(self, id: str) -> HistoryItem:
        found = [item for item in self.list_changes() if id and item.change.id.startswith(id)]
        if len(found) != 1:
            raise UsageError(f"No single change has the id {id}. The history lists them.")
        return found[0]

    def undo(self, id: str) -> ChangeState:
        """Revert a change, keeping what was written since; or decline a proposal."""
        item = self.find(id)
        if item.state == "proposed":
            return self._record_decision(item.change, "declined")
        if item.state != "applied":
            raise UsageError(f"That change is {item.state} already.")
        self._apply(item.change, item.change.after, item.change.before)
        return self._record_decision(item.change, "undone")

    def accept(self, id: str) -> ChangeState:
        """Apply a proposal, or what was undone."""
        item = self.find(id)
        if item.state == "applied":
            raise UsageError("That change is applied already.")
        self._apply(item.change, item.change.before, item.change.after)
        return self._record_decision(item.change, "applied")

    def diff_of(self, change: FileChange) -> str:
        try:
            return diff(self.text(change.before), self.text(change.after))
        except HermesishError as error:
            return str(error)

    def text(self, version: str | None) -> str | None:
        if version is None:
            return None
        try:
            return decode((self._folder / Path(version).name).read_bytes()).text
        except OSError as error:
            raise StorageError("read the version", self._folder / version, error) from error

    def _record_decision(self, change: FileChange, state: ChangeState) -> ChangeState:
        return self._journal.append(ChangeDecision(target=change.id, state=state)).state

    def _apply(self, change: FileChange, source: str | None, target: str | None) -> None:
        base, wanted, path = self.text(source), self.text(target), self._root / change.path
        self._edit(path, lambda current: _merge(base, wanted, current, path), write=True, keep=True)

    def _edit(
        self, path: Path, edit: Edit, *, write: bool, keep: bool
    ) -> tuple[str | None, str | None]:
        versions: tuple[str | None, str | None] = (None, None)

        def edited(data: bytes | None) -> bytes | None:
            nonlocal versions
            file, versions = None if data is None else editable(path, data), (None, None)
            text = edit(file.text if file else None)
            if text == (file.text if file else None):
                return data
            new = None if text is None else (file or TextFile("")).encode(text)
            if keep:
                versions = self._save_version(data), self._save_version(new)
            return new if write else data

        rewrite(self._root, path, edited, private=False)  # It may be a file of the user's project.
        return versions

    def _save_version(self, data: bytes | None) -> str | None:
        if data is None:
            return None
        version = hashlib.sha256(data).hexdigest()[:20]
        if read_bytes_or_none(self._folder / version) != data:  # An erase may have edited it.
            replace_file(self._folder / version, data)
        return version


def _merge(base: str | None, wanted: str | None, current: str | None, path: Path) -> str | None:
    """Make the change from `base` to `wanted` in a file that may have been edited since."""
    if current in (base, wanted):
        return wanted
    conflict = HermesishError(
        f"{path} has changed there since, so nothing was done. Edit it by hand."
    )
    if base is None or wanted is None or current is None:
        raise conflict
    old, new, lines = (text.removesuffix("\n").split("\n") for text in (base, wanted, current))
    blocks = difflib.SequenceMatcher(None, old, lines, autojunk=False).get_matching_blocks()
    moved = {a + step: b + step for a, b, size in blocks for step in range(size)}
    steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for kind, start, end, first, last in reversed(steps):
        if kind == "equal":
            continue
        places = [moved.get(index, -1) for index in range(start, end)]
        if -1 in places or (places and places[-1] - places[0] != end - start - 1):
            raise conflict
        above = max((moved[index] + 1 for index in range(start) if index in moved), default=0)
        index = places[0] if places else above
        lines[index : index + len(places)] = new[first:last]
    return "\n".join(lines) + "\n" * current.endswith("\n")
