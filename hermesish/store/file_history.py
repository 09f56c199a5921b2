"""Changes to files: each keeps the version before it, and can be proposed, shown and undone."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from hermesish.errors import HermesishError, StorageError, UsageError
from hermesish.files import decode, read_bytes_or_none, replace_file
from hermesish.schema.journal import ChangeDecision, ChangeState, FileChange, JournalEntry
from hermesish.store.diffs import diff, merge, page_edit_diff
from hermesish.store.journal import Journal
from hermesish.store.rewrite import editable, require_writable, rewrite
from hermesish.text import mask_secrets
from hermesish.text_file import TextFile

Edit = Callable[[str | None], str | None]
"""From a file's text to its new text. None is no file."""
ByteEdit = Callable[[bytes | None], bytes | None]


class HistoryItem(Struct, frozen=True):
    change: FileChange
    state: ChangeState


def line_hash(line: str) -> str:
    return hashlib.sha256(line.strip().encode()).hexdigest()[:12]


class FileHistory:
    def __init__(self, root: Path, journal: Journal) -> None:
        self._root = root
        self._folder = root / ".history" / "versions"
        self._journal = journal

    def change(
        self,
        path: Path,
        edit: Edit,
        reason: str,
        by: str,
        *,
        propose: bool = False,
        source: str | None = None,
    ) -> FileChange | None:
        """Lock, read again, edit, keep both versions, and replace. None if nothing differs."""

        def edit_bytes(data: bytes | None) -> bytes | None:
            file = None if data is None else editable(path, data)
            text = edit(file.text if file else None)
            return None if text is None else (file or TextFile()).encode(text)

        return self.change_bytes(path, edit_bytes, reason, by, propose=propose, source=source)

    def change_bytes(
        self,
        path: Path,
        edit: ByteEdit,
        reason: str,
        by: str,
        *,
        propose: bool = False,
        source: str | None = None,
    ) -> FileChange | None:
        before, after = self._edit(path, edit, write=not propose, keep=True)
        if before == after:
            return None
        is_a_note = path.parent in (self._root, self._root / "memory")
        old = set((self.text(before) or "").split("\n"))
        lines = (self.text(after) or "").split("\n") if is_a_note else []
        change = FileChange(
            path=self.relative_name(path),
            before=before,
            after=after,
            reason=mask_secrets(reason),
            by=by,
            proposed=propose,
            source=source,
            added=tuple(line_hash(line) for line in lines if line.strip() and line not in old),
        )
        try:
            return self._journal.append(change)
        except StorageError as error:
            if propose:
                raise
            raise HermesishError(
                f"{path} was changed, but that cannot be undone. {error}"
            ) from error

    def change_unrecorded(self, path: Path, edit: ByteEdit) -> None:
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
        if change.edit:
            return page_edit_diff(change.edit, self._journal.entries())
        try:
            return diff(self.content(change.before), self.content(change.after))
        except HermesishError as error:
            return str(error)

    def text(self, version: str | None) -> str | None:
        data = self.content(version)
        return None if data is None else decode(data).text

    def content(self, version: str | None) -> bytes | None:
        if version is None:
            return None
        try:
            return (self._folder / Path(version).name).read_bytes()
        except OSError as error:
            raise StorageError("read the version", self._folder / version, error) from error

    def _record_decision(self, change: FileChange, state: ChangeState) -> ChangeState:
        return self._journal.append(ChangeDecision(target=change.id, state=state)).state

    def _apply(self, change: FileChange, source: str | None, target: str | None) -> None:
        if change.edit:  # The decision alone changes the memories, and the pages follow them.
            return
        base, wanted, path = self.content(source), self.content(target), self._root / change.path

        def merged(current: bytes | None) -> bytes | None:
            if current in (base, wanted):
                return wanted
            if current is not None and base is not None:
                file, earlier = editable(path, current), decode(base)
                if wanted is None and file.text == earlier.text:
                    return None
                if wanted is not None:
                    if file.text == (later := decode(wanted)).text:
                        return current
                    if (data := merge(earlier, later, file)) is not None:
                        return data
            raise HermesishError(
                f"{path} has changed there since, so nothing was done. Edit it by hand."
            )

        self._edit(path, merged, write=True, keep=True)

    def _edit(
        self, path: Path, edit: ByteEdit, *, write: bool, keep: bool
    ) -> tuple[str | None, str | None]:
        versions: tuple[str | None, str | None] = (None, None)

        def edited(data: bytes | None) -> bytes | None:
            nonlocal versions
            new, versions = edit(data), (None, None)
            if new == data:
                return data
            if write:
                require_writable(path)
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
