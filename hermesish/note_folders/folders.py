"""The folders in `notes.folders`, and how long each kind of caller waits for their indexing."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hermesish.errors import UsageError
from hermesish.llm.types import Activity, Notice, Reporter
from hermesish.note_folders.indexing import NoteIndexer
from hermesish.store.index import Index
from hermesish.text import pluralize

if TYPE_CHECKING:
    from hermesish.config import Settings
    from hermesish.note_folders.follower import NoteFollower

_MIN_NOTES_FOR_PROGRESS = 50


class NoteFolders:
    def __init__(
        self,
        index: Index,
        workspace: Path,
        settings: "Callable[[], Settings]",
        warn: Callable[[str], None],
    ) -> None:
        self.report: Reporter = lambda _: None
        self.is_denied: Callable[[str], object] = lambda _: False
        """Set by an agent, whose rules for reading files depend on its folder."""
        self._index = index
        self._workspace = workspace
        self._settings = settings
        self._warn = warn
        self._follower: NoteFollower | None = None
        self._percent_shown: int | None = None

    @cached_property
    def indexer(self) -> NoteIndexer | None:
        """None while config.toml has a mistake in it. No note is found then, and none removed."""
        try:
            settings = self._settings()
        except UsageError:
            return None
        folders, deny = settings.notes.folders, settings.tools.deny
        return NoteIndexer(self._index, self._workspace, folders, deny, self._warn)

    def is_visible(self, source: str) -> bool:
        return bool(self.indexer and self.indexer.is_visible(source) and not self.is_denied(source))

    def covers(self, path: Path) -> bool:
        return self.indexer is not None and self.indexer.covers(path)

    def catch_up(self, *, fully: bool) -> None:
        """Before a query. Unless `fully`, only as much is indexed as a turn can wait for."""
        if (indexer := self.indexer) is None:
            return
        if self._follower and self._follower.is_running:
            if indexer.was_deleted():
                self._follower.rescan()
            if indexer.folders:
                self._follower.wait_for_recent_changes()
            return
        backlog = indexer.apply_quick_part(indexer.find_changes())
        if fully:
            for left in indexer.apply(backlog):
                self._show_progress(indexer, left)
        elif waiting := sum(source in indexer.scan.notes for source in backlog):
            self._warn(
                f"{pluralize(waiting, 'note')} cannot be recalled until indexed. An open chat does "
                "that in the background, and any `hermesish search` does it now."
            )

    def follow(self, on_indexed: Callable[[], object] = lambda: None) -> None:
        """Index in the background from now on. `on_indexed` is called from that thread."""
        if self._follower or (indexer := self.indexer) is None:
            return
        from hermesish.note_folders.follower import NoteFollower

        def report(left: int) -> None:
            if not indexer.folders:
                return
            was_shown = self._percent_shown is not None
            self._show_progress(indexer, left)
            if not was_shown and self._percent_shown is not None:
                self.report(Notice("Indexing your notes. Until it ends, some may not be found."))
            elif was_shown and not left:
                self.report(Notice(f"Your notes are indexed: {len(indexer.scan.notes):,}."))
            if not left:
                on_indexed()

        self._follower = NoteFollower(indexer, report)

    def pause(self, is_paused: bool) -> None:
        if self._follower:
            self._follower.pause(is_paused)

    def close(self) -> None:
        if self._follower:
            self._follower.close()
        self._follower = None

    def _show_progress(self, indexer: NoteIndexer, left: int) -> None:
        if self._percent_shown is None and left < _MIN_NOTES_FOR_PROGRESS:
            return
        fraction = 1 - left / max(1, left, len(indexer.scan.notes))
        if not left:
            self._percent_shown = None
            self.report(Activity(""))
        elif (percent := int(100 * fraction)) != self._percent_shown:
            self._percent_shown = percent
            self.report(Activity("Indexing notes", fraction))
