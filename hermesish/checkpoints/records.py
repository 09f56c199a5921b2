"""What a checkpoint holds. Paths are absolute, and are bytes because a name need not be text."""

import hashlib
import stat
from collections.abc import Iterable, Iterator

from msgspec import Struct


class FileState(Struct, frozen=True, array_like=True):
    """A file, link or folder at one moment."""

    mode: int
    size: int = 0
    stamp: str = ""
    """Its times and inode, which tell that it is unchanged without reading it."""
    blob: str = ""
    """The id of the copy of its bytes, or of a link's target."""
    skipped: str = ""
    """Why there is no copy."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


class Change(Struct, frozen=True, array_like=True):
    before: FileState | None
    after: FileState | None
    uncertain: bool = False
    """Some of it happened while no tool call was running, so it may be the user's own."""

    @property
    def obstacle(self) -> str:
        """Why it cannot be taken back, if it cannot."""
        state = self.before or self.after
        return state.skipped if state else ""


Changes = dict[bytes, Change]


class Snapshot(Struct):
    root: bytes | None
    """The folder that was scanned, if any."""
    extra: list[bytes]
    """Paths that were copied whether or not they are ignored or under the root."""
    files: dict[bytes, FileState]


class Checkpoint(Struct):
    """What one turn changed, or what one `/undo files` did."""

    id: str
    """The id of the user's message, or a new one for an undo."""
    session: str
    changes: Changes = {}
    gaps: list[str] = []
    """Sentences that say why changes may be missing."""
    pending: Snapshot | None = None
    """The files before a call or a job that is running, or during which the process was killed."""
    undo_of: str = ""
    """For an undo, the id of the checkpoint that it took back."""

    def add_gap(self, sentence: str) -> None:
        self.gaps = list(dict.fromkeys([*self.gaps, sentence]))

    def states(self) -> Iterator[FileState]:
        for change in self.changes.values():
            yield from filter(None, (change.before, change.after))
        yield from self.pending.files.values() if self.pending else ()


def blob_id(data: bytes) -> str:
    """As git computes it."""
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def is_same(one: FileState | None, other: FileState | None) -> bool:
    if one is None or other is None:
        return one is other
    if one.skipped or other.skipped:
        return (one.mode, one.size, one.stamp) == (other.mode, other.size, other.stamp)
    return (one.mode, one.blob) == (other.mode, other.blob)


def changes_between(before: Snapshot, after: Snapshot, *, uncertain: bool = False) -> Changes:
    old, new = before.files, after.files
    return {
        path: Change(old.get(path), new.get(path), uncertain)
        for path in old.keys() | new.keys()
        if not is_same(old.get(path), new.get(path))
    }


def combine(steps: Iterable[Changes]) -> Changes:
    """The net effect of changes that followed one another."""
    total: Changes = {}
    for step in steps:
        for path, change in step.items():
            if earlier := total.get(path):
                is_edited_between = not is_same(earlier.after, change.before)
                uncertain = earlier.uncertain or change.uncertain or is_edited_between
                change = Change(earlier.before, change.after, uncertain)
            total[path] = change
    return {path: c for path, c in sorted(total.items()) if not is_same(c.before, c.after)}
