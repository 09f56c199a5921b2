"""Finds the state of a project's files, and copies those that the store does not have yet."""

import hashlib
import os
import stat
import subprocess
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from hermesish.checkpoints import git
from hermesish.checkpoints.records import FileState, Snapshot, blob_id
from hermesish.checkpoints.store import Store
from hermesish.errors import HermesishError

MAX_FILE_BYTES = 10_000_000
MAX_FILES = 50_000
MAX_SECONDS = 20

IGNORED = "ignored"
REPOSITORY = "git's own history"
UNREADABLE = "unreadable"

_MAX_ENTRIES_OF_IGNORED_FOLDER = 200
# A file that was written this soon before a scan may be written again with the same times.
_CLOCK_STEP_NS = 2_000_000_000
_CACHE_FOLDERS = frozenset(map(os.fsencode, git.CACHE_FOLDERS))


class ScanStopped(HermesishError):
    """Its text completes "There is no checkpoint of the folder, because"."""


class Scan:
    """One look at the files, within the limits."""

    def __init__(
        self,
        store: Store,
        excluded: Collection[bytes] = (),
        cancelled: threading.Event | None = None,
    ) -> None:
        self._store = store
        self._excluded = excluded
        self._cancelled = cancelled or threading.Event()
        self._deadline = time.monotonic() + MAX_SECONDS
        self._files: dict[bytes, FileState] = {}
        self._settled_ns = time.time_ns() - _CLOCK_STEP_NS
        self._recent: set[bytes] = set()

    def take(
        self,
        root: bytes | None,
        extra: Sequence[bytes],
        earlier: Snapshot | None = None,
        *,
        new_files: bool = True,
    ) -> Snapshot:
        """What `earlier` copied or ignored is treated alike, even if .gitignore has changed."""
        if root:
            self._walk(root, earlier.files if earlier else {}, new_files)
        for path in extra:
            self._files.pop(path, None)
            with suppress(FileNotFoundError, NotADirectoryError):
                self._add(path, os.lstat(path))
        last = self._store.last_scan(root) if root else None
        copied = last.files if last else {}
        self._store.add_copies(self._read_changed(copied))
        if root:
            settled = {path: s for path, s in self._files.items() if s.blob}
            settled |= {p: replace(settled[p], stamp="") for p in self._recent & settled.keys()}
            if settled != copied:
                self._store.save_scan(root, Snapshot(root, [], settled))
        return Snapshot(root, list(extra), self._files)

    def _walk(self, root: bytes, earlier: dict[bytes, FileState], new_files: bool) -> None:
        if not git.is_installed():
            raise ScanStopped("git is not installed")
        ignored, folders, size = set[bytes](), [root], 0
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(folder) as listing:
                    entries = list(islice(listing, MAX_FILES + 1))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                self._files[folder] = FileState(stat.S_IFDIR, skipped=UNREADABLE)
                continue
            if folder == root or any(entry.name == b".git" for entry in entries):
                ignored |= self._ignored_in(folder)
            for entry in entries:
                path, known = entry.path, earlier.get(entry.path)
                if path in self._excluded or not (known or new_files):
                    continue
                try:
                    info = os.lstat(path)
                except OSError:
                    continue
                if entry.name == b".git":
                    self._files[path] = _repository_state(path, info)
                elif known.skipped in (IGNORED, UNREADABLE) if known else path in ignored:
                    if entry.name not in _CACHE_FOLDERS:
                        self._files[path] = _ignored_state(path, info, known)
                elif (state := self._add(path, info)).is_folder:
                    folders.append(path)
                elif not state.skipped:
                    size += state.size
                self._check_limits(size)

    def _ignored_in(self, folder: bytes) -> set[bytes]:
        try:
            return git.ignored_paths(folder, self._deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            raise _too_slow() from None

    def _add(self, path: bytes, info: os.stat_result) -> FileState:
        state = self._files[path] = _state(info)
        if max(info.st_mtime_ns, info.st_ctime_ns) > self._settled_ns:
            self._recent.add(path)
        return state

    def _read_changed(self, copied: dict[bytes, FileState]) -> Iterator[bytes]:
        for path, state in list(self._files.items()):
            if state.skipped or state.is_folder:
                continue
            known = copied.get(path)
            if known and known.stamp == state.stamp and known.size == state.size:
                self._files[path] = FileState(state.mode, state.size, state.stamp, known.blob)
                continue
            self._check_limits()
            try:
                data = _content(path, state)
            except FileNotFoundError:
                del self._files[path]
            except OSError:
                self._files[path] = replace(state, skipped=UNREADABLE)
            else:
                self._files[path] = state = replace(state, blob=blob_id(data))
                if not known or known.blob != state.blob:
                    yield data

    def _check_limits(self, size: int = 0) -> None:
        if len(self._files) > MAX_FILES:
            raise ScanStopped(f"it has over {MAX_FILES:,} files that are not ignored")
        if size > self._store.max_project_bytes:
            raise ScanStopped(f"its files are over {self._store.max_project_bytes // 10**6} MB")
        if self._cancelled.is_set() or time.monotonic() > self._deadline:
            raise _too_slow()


def current_state(path: bytes) -> FileState | None:
    """With the id that a copy would have, but without making one."""
    try:
        state = _state(os.lstat(path))
        if state.skipped or state.is_folder:
            return state
        return replace(state, blob=blob_id(_content(path, state)))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return FileState(0, skipped=UNREADABLE)


def _too_slow() -> ScanStopped:
    return ScanStopped(f"reading it took over {MAX_SECONDS} s")


def _stamp(info: os.stat_result) -> str:
    return f"{info.st_mtime_ns:x} {info.st_ctime_ns:x} {info.st_ino:x}"


def _state(info: os.stat_result) -> FileState:
    if stat.S_ISDIR(info.st_mode):
        return FileState(info.st_mode)
    if not (stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode)):
        return FileState(info.st_mode, skipped="not a regular file")
    skipped = f"over {MAX_FILE_BYTES // 10**6} MB" if info.st_size > MAX_FILE_BYTES else ""
    return FileState(info.st_mode, info.st_size, _stamp(info), "", skipped)


def _content(path: bytes, state: FileState) -> bytes:
    if state.is_link:
        return os.readlink(path)
    with open(path, "rb") as file:
        return file.read()


def _ignored_state(path: bytes, info: os.stat_result, known: FileState | None) -> FileState:
    """A change in an ignored folder is noticed among the entries nearest to its top."""
    if known and known.skipped == UNREADABLE:
        return known if known.is_folder else replace(_state(info), skipped=UNREADABLE)
    if not stat.S_ISDIR(info.st_mode):
        return replace(_state(info), skipped=IGNORED)
    stamps, folders = list[str](), deque([path])
    while folders and (room := _MAX_ENTRIES_OF_IGNORED_FOLDER - len(stamps)):
        with suppress(OSError), os.scandir(folders.popleft()) as listing:
            for entry in islice(listing, room):
                stamps.append(_stamp(entry.stat(follow_symlinks=False)))
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    digest = hashlib.sha256("".join([_stamp(info), *stamps]).encode()).hexdigest()[:16]
    return FileState(info.st_mode, stamp=digest, skipped=IGNORED)


def _repository_state(path: bytes, info: os.stat_result) -> FileState:
    """It changes with a commit, a reset or a switch of branch, but not with `git status`."""
    stamps = []
    for name in (b"HEAD", b"logs/HEAD"):
        with suppress(OSError):
            stamps.append(_stamp(os.lstat(os.path.join(path, name))))
    return FileState(info.st_mode, stamp=" ".join(stamps), skipped=REPOSITORY)
