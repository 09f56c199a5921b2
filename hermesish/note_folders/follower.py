"""Indexes notes in a background thread, and follows changes to them with watchdog."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from hermesish.note_folders.indexing import NoteIndexer
from hermesish.note_folders.obsidian import CONFIG_FOLDER, SETTINGS_FILE
from hermesish.note_folders.scan import SUFFIXES, is_ignored_name

# For what sends no events: a network drive, one that was just connected, or no watches left.
RESCAN_SECONDS = 30.0
MAX_WAIT_SECONDS = 0.5

_START_SECONDS, _SAVE_SECONDS = 1.0, 0.3
_CHANGES = ("created", "deleted", "modified", "moved")


class NoteFollower(FileSystemEventHandler):
    def __init__(self, indexer: NoteIndexer, report: Callable[[int], None]) -> None:
        """`report` is given the number of notes that are left, after each step."""
        self._indexer = indexer
        self._report = report
        self._state = threading.Condition()
        self._has_changes = True
        self._is_scanning = self._is_awaited = self._is_paused = self._is_closed = False
        self._observer: BaseObserver | None = None
        self._watched: Sequence[Path] = ()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def wait_for_recent_changes(self) -> None:
        """So that a note saved just before a message is found. A backlog is not waited for."""
        with self._state:
            self._is_awaited = True
            self._state.notify_all()
            self._state.wait_for(
                lambda: not (self._has_changes or self._is_scanning), MAX_WAIT_SECONDS
            )
            self._is_awaited = False

    def pause(self, is_paused: bool) -> None:
        """Only a backlog pauses."""
        with self._state:
            self._is_paused = is_paused
            self._state.notify_all()

    def rescan(self) -> None:
        with self._state:
            self._has_changes = True
            self._state.notify_all()

    def close(self) -> None:
        with self._state:
            self._is_closed = True
            self._state.notify_all()
        self._thread.join(2)

    def on_any_event(self, event: FileSystemEvent) -> None:
        if event.event_type not in _CHANGES or (
            event.is_directory and event.event_type == "modified"
        ):
            return
        paths = [Path(os.fsdecode(path)) for path in (event.src_path, event.dest_path) if path]
        if any(self._matters(path, event.is_directory) for path in paths):
            self.rescan()

    def _matters(self, path: Path, is_folder: bool) -> bool:
        if path.parts[-2:] == (CONFIG_FOLDER, SETTINGS_FILE):
            return True
        return (is_folder or path.suffix.lower() in SUFFIXES) and any(
            not any(map(is_ignored_name, path.relative_to(tree).parts))
            for tree in self._watched
            if path.is_relative_to(tree)
        )

    def _run(self) -> None:
        self._sleep_unless_awaited(_START_SECONDS)  # The program is still starting.
        try:
            while self._start_scan():
                changes = self._indexer.find_changes()
                backlog = self._indexer.apply_quick_part(changes)
                with self._state:
                    self._is_scanning = False
                    self._state.notify_all()
                if changes:
                    self._report(len(backlog))
                if self._watch(self._indexer.scan.trees):
                    # Again, for what was saved before the watches were in place.
                    backlog = self._indexer.find_changes()
                self._work_through(backlog)
                if not self._indexer.folders:  # There was only what an earlier setting left.
                    return
                self._wait_for_changes()
        finally:
            self._watch(())

    def _start_scan(self) -> bool:
        with self._state:
            self._is_scanning, self._has_changes = self._has_changes, False
            return not self._is_closed

    def _work_through(self, backlog: Sequence[str]) -> None:
        """Stops at a change, which is indexed first."""
        steps = self._indexer.apply(backlog)
        while backlog and self._may_go_on() and (left := next(steps, None)) is not None:
            self._report(left)
            if not left:
                return

    def _may_go_on(self) -> bool:
        with self._state:
            self._state.wait_for(
                lambda: self._has_changes or self._is_closed or not self._is_paused
            )
            return not (self._has_changes or self._is_closed)

    def _wait_for_changes(self) -> None:
        with self._state:
            self._state.wait_for(lambda: self._has_changes or self._is_closed, RESCAN_SECONDS)
        # One save makes several events, between which the file may be missing.
        self._sleep_unless_awaited(_SAVE_SECONDS)

    def _sleep_unless_awaited(self, seconds: float) -> None:
        with self._state:
            self._state.wait_for(lambda: self._is_awaited or self._is_closed, seconds)

    def _watch(self, trees: Sequence[Path]) -> bool:
        """Whether they are others than before."""
        if list(trees) == list(self._watched):
            return False
        if self._observer:
            self._observer.stop()
        self._watched, self._observer = trees, Observer() if trees else None
        if self._observer:
            self._observer.start()
            for tree in trees:
                with suppress(OSError):
                    self._observer.schedule(self, str(tree), recursive=True)
        return True
