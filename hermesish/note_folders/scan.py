"""Finds the notes in the folders, without reading them."""

import os
import stat
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from hermesish.note_folders.obsidian import CONFIG_FOLDER, ExcludedFiles, read_excluded_files
from hermesish.paths import find_typed_path

SUFFIXES = (".md", ".markdown")

_NEVER_ENTERED = (".git", "node_modules")


class NoteFile(NamedTuple):
    path: str
    folder: Path
    """The folder from the settings that it was found in."""
    size: int
    modified: float
    stamp: str


class Scan(Struct):
    notes: dict[str, NoteFile] = field(default_factory=dict)
    """By `source_name`."""
    trees: list[Path] = field(default_factory=list)
    """The real paths of the folders that were read, and of those that they link to."""
    unavailable: dict[Path, str] = field(default_factory=dict)
    """Folders that cannot be read, each with the reason."""
    empty: list[Path] = field(default_factory=list)
    """Folders from the settings that hold nothing at all, as a mount point does."""


def folder_path(setting: str) -> Path:
    return Path(os.path.normpath(find_typed_path(Path(), setting)))


def source_name(path: str) -> str:
    """The path as the index holds it. SQLite refuses a name that is not valid Unicode."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def is_ignored_name(name: str) -> bool:
    """Obsidian shows nothing that starts with a dot, such as .obsidian and .trash."""
    return name.startswith(".") or name in _NEVER_ENTERED


def scan_folders(
    folders: Sequence[Path],
    skipped: Sequence[Path],
    warn: Callable[[str], None],
    *,
    with_ignored: bool = False,
) -> Scan:
    """`skipped` folders are not entered. Each real folder is read once, so links cannot loop."""
    scanner = _Scanner(skipped, warn, with_ignored)
    for folder in folders:
        scanner.add(folder)
    return scanner.scan


class _Scanner:
    def __init__(
        self, skipped: Sequence[Path], warn: Callable[[str], None], with_ignored: bool
    ) -> None:
        self.scan = Scan()
        self._entered = set(map(_real, skipped))
        self._warn = warn
        self._with_ignored = with_ignored

    def add(self, root: Path) -> None:
        vaults = (parent for parent in root.parents if os.path.isdir(parent / CONFIG_FOLDER))  # noqa: PTH112
        vault = next(vaults, None)
        # Linked folders wait at the far end, so that a note is known by its own path.
        pending = deque([(root, self._excluded_files(vault), True)])
        while pending:
            folder, excluded, is_tree = pending.pop()
            if (entries := self._list(folder)) is None:
                continue
            if is_tree:
                self.scan.trees.append(_real(folder))
            if folder == root and not entries:
                self.scan.empty.append(root)
            if any(entry.name == CONFIG_FOLDER for entry in entries):
                excluded = self._excluded_files(folder)
            start = f"{folder.as_posix().rstrip('/')}/"
            for entry in filter(self._is_wanted, entries):
                path = start + entry.name
                with suppress(OSError):  # It has just been deleted, or is a broken link.
                    if not entry.is_dir():
                        self._add_file(entry, path, root, excluded)
                    elif f"{path}/"[len(excluded.vault) :].lower().startswith(excluded.prefixes):
                        continue
                    elif not entry.is_symlink():
                        pending.append((Path(path), excluded, False))
                    elif not _overlap(_real(Path(path)), _real(root)):
                        pending.appendleft((Path(path), excluded, True))

    def _list(self, folder: Path) -> list[os.DirEntry[str]] | None:
        if (real := _real(folder)) in self._entered:
            return None
        self._entered.add(real)
        try:
            with os.scandir(folder) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            self.scan.unavailable[folder] = error.strerror or str(error)
            return None

    def _is_wanted(self, entry: os.DirEntry[str]) -> bool:
        if self._with_ignored:
            return entry.name not in _NEVER_ENTERED
        return not is_ignored_name(entry.name)

    def _add_file(
        self, entry: os.DirEntry[str], path: str, root: Path, excluded: ExcludedFiles
    ) -> None:
        if not entry.name.lower().endswith(SUFFIXES) or excluded.covers(path):
            return
        if entry.is_symlink():
            target = _real(Path(path))
            # A link in a shared vault must not bring in a key, or a note that is excluded.
            if target.suffix.lower() not in SUFFIXES or target.is_relative_to(_real(root)):
                return
        if stat.S_ISREG((info := entry.stat()).st_mode):
            # The change time covers new permissions, and a sync that keeps the modification time.
            stamp = f"{info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"
            note = NoteFile(path, root, info.st_size, info.st_mtime, stamp)
            self.scan.notes[source_name(path)] = note

    def _excluded_files(self, vault: Path | None) -> ExcludedFiles:
        if vault is None or self._with_ignored:
            return ExcludedFiles()
        return read_excluded_files(vault, self._warn)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises for a loop of links.


def _overlap(one: Path, other: Path) -> bool:
    """Obsidian too ignores a link to a folder inside the vault, or above it."""
    return one.is_relative_to(other) or other.is_relative_to(one)
