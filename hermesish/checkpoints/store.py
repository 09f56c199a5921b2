"""Where checkpoints and their copies are kept: in the workspace's cache, or only in memory."""

import hashlib
import os
import shutil
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

from msgspec import DecodeError, msgpack

from hermesish.checkpoints import git
from hermesish.checkpoints.records import Checkpoint, Snapshot, blob_id
from hermesish.errors import HermesishError
from hermesish.files import delete_file, read_bytes_or_none, replace_file
from hermesish.store.locks import try_lock

T = TypeVar("T")

MAX_DAYS = 30
MAX_CHECKPOINTS = 500
MAX_STORED_BYTES = 1_000_000_000
MAX_PROJECTS = 5

_DAY_SECONDS = 86_400
_LOCK_SECONDS = 30


class Store(Protocol):
    """Everything but `locked` is called with that lock held."""

    max_project_bytes: int

    def locked(self) -> AbstractContextManager[object]: ...

    def add_copies(self, contents: Iterable[bytes]) -> None: ...

    def read_copies(self, ids: Iterable[str]) -> Iterator[bytes | None]: ...

    def get(self, id: str) -> Checkpoint | None: ...

    def all(self) -> Iterator[Checkpoint]:
        """The newest first."""

    def save(self, checkpoint: Checkpoint) -> None: ...

    def delete(self, id: str) -> None: ...

    def last_scan(self, root: bytes) -> Snapshot | None:
        """It spares the next scan from reading the files that have not changed."""

    def save_scan(self, root: bytes, snapshot: Snapshot) -> None: ...

    def prune_if_due(self) -> None: ...


class DiskStore:
    """One for a workspace, shared by its chats and projects."""

    max_project_bytes = 500_000_000

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self.folder = workspace / ".cache" / "checkpoints"
        self._objects = git.GitObjects(self.folder / "git")
        self._turns = self.folder / "turns"
        self._scans = self.folder / "scans"

    def locked(self) -> AbstractContextManager[object]:
        if (lock := try_lock(self._workspace, "checkpoints", _LOCK_SECONDS)) is None:
            raise HermesishError(f"Another hermesish has held {self.folder} for {_LOCK_SECONDS} s.")
        return lock

    def add_copies(self, contents: Iterable[bytes]) -> None:
        self._objects.add(contents)

    def read_copies(self, ids: Iterable[str]) -> Iterator[bytes | None]:
        return self._objects.read(ids)

    def get(self, id: str) -> Checkpoint | None:
        return _load(self._turns / _file_name(id.encode()), Checkpoint)

    def all(self) -> Iterator[Checkpoint]:
        return filter(None, (_load(path, Checkpoint) for path in _newest_first(self._turns)))

    def save(self, checkpoint: Checkpoint) -> None:
        replace_file(self._turns / _file_name(checkpoint.id.encode()), msgpack.encode(checkpoint))

    def delete(self, id: str) -> None:
        delete_file(self._turns / _file_name(id.encode()))

    def last_scan(self, root: bytes) -> Snapshot | None:
        has_copies = any(self.folder.glob("git/objects/pack/*.pack"))
        return _load(self._scans / _file_name(root), Snapshot) if has_copies else None

    def save_scan(self, root: bytes, snapshot: Snapshot) -> None:
        replace_file(self._scans / _file_name(root), msgpack.encode(snapshot))

    def prune_if_due(self) -> None:
        """Once a day. The first use only starts the count."""
        marker, now = self.folder / "pruned", time.time()
        if marker.exists() and abs(now - marker.stat().st_mtime) < _DAY_SECONDS:
            return
        if marker.exists():
            self._delete_oldest(now - MAX_DAYS * _DAY_SECONDS)
            self.compact()
        replace_file(marker, b"")

    def delete_sessions(self, sessions: Collection[str]) -> None:
        if not self.folder.exists():
            return
        with self.locked():
            if ids := [saved.id for saved in self.all() if saved.session in sessions]:
                for id in ids:
                    self.delete(id)
                self.compact(keep_scans=False)

    def compact(self, *, keep_scans: bool = True) -> None:
        """Leave no byte that no checkpoint or scan refers to."""
        used, readable = set[str](), set[Path]()
        for path in _newest_first(self._turns):
            if checkpoint := _load(path, Checkpoint):
                used.update(state.blob for state in checkpoint.states())
                readable.add(path)
        for path in _newest_first(self._scans)[:MAX_PROJECTS] if keep_scans else ():
            if scan := _load(path, Snapshot):
                used.update(state.blob for state in scan.files.values())
                readable.add(path)
        for path in {*self._turns.glob("*"), *self._scans.glob("*")} - readable:
            delete_file(path)
        try:
            if readable and git.is_installed():
                self._objects.keep_only(used)
                return
        except git.GitFailed:  # A damaged store is of no use, and could not be searched.
            pass
        self.clear()

    def clear(self) -> None:
        # The scans go first: one that outlived its copies would keep them from being made again.
        for folder in filter(Path.exists, (self._scans, self._turns, self.folder)):
            for pack in folder.glob("git/objects/pack/*"):
                pack.chmod(0o600)  # Windows does not delete a read-only file.
            shutil.rmtree(folder)

    def _delete_oldest(self, cutoff: float) -> None:
        size = 0
        for number, path in enumerate(_newest_first(self._turns)):
            if checkpoint := _load(path, Checkpoint):
                size += sum(state.size for state in checkpoint.states() if state.blob)
            if number >= MAX_CHECKPOINTS or size > MAX_STORED_BYTES:
                delete_file(path)
        for path in (*self._turns.glob("*"), *self._scans.glob("*")):
            if path.stat().st_mtime < cutoff:
                delete_file(path)


class MemoryStore:
    """For an incognito chat, and where there is no git. It lasts as long as the session is open."""

    max_project_bytes = 100_000_000

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._copies: dict[str, bytes] = {}
        self._checkpoints: dict[str, Checkpoint] = {}
        self._scans: dict[bytes, Snapshot] = {}

    def locked(self) -> AbstractContextManager[object]:
        return self._lock

    def add_copies(self, contents: Iterable[bytes]) -> None:
        self._copies.update((blob_id(data), data) for data in contents)

    def read_copies(self, ids: Iterable[str]) -> Iterator[bytes | None]:
        return map(self._copies.get, ids)

    def get(self, id: str) -> Checkpoint | None:
        return self._checkpoints.get(id)

    def all(self) -> Iterator[Checkpoint]:
        return reversed(list(self._checkpoints.values()))

    def save(self, checkpoint: Checkpoint) -> None:
        self.delete(checkpoint.id)
        self._checkpoints[checkpoint.id] = checkpoint

    def delete(self, id: str) -> None:
        self._checkpoints.pop(id, None)

    def last_scan(self, root: bytes) -> Snapshot | None:
        return self._scans.get(root)

    def save_scan(self, root: bytes, snapshot: Snapshot) -> None:
        self._scans[root] = snapshot

    def prune_if_due(self) -> None:
        states = [state for checkpoint in self.all() for state in checkpoint.states()]
        states += (state for scan in self._scans.values() for state in scan.files.values())
        used = {state.blob for state in states}
        self._copies = {id: data for id, data in self._copies.items() if id in used}


def _file_name(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:20]


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*"), key=lambda path: -os.stat(path).st_mtime_ns)


def _load(path: Path, type: type[T]) -> T | None:
    with suppress(DecodeError):
        return msgpack.decode(read_bytes_or_none(path) or b"", type=type)
    return None
