"""Notifies the display when a Markdown file is saved. A turn does not depend on this."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer
from watchdog.observers.polling import PollingObserver


class FileWatcher(FileSystemEventHandler):
    def __init__(self, files: Iterable[Path], on_change: Callable[[], object]) -> None:
        # A symlink reports nothing when its target changes, so watch both ends.
        self._files = {
            path for file in files for path in (file.resolve(), file.parent.resolve() / file.name)
        }
        self._on_change = on_change
        # Fall back to polling when the system has no watches left.
        for observer_class in (Observer, PollingObserver):
            self._observer = observer_class()
            with suppress(OSError):
                for folder in {file.parent for file in self._files if file.parent.is_dir()}:
                    self._observer.schedule(self, str(folder))
                self._observer.start()
                break

    def on_any_event(self, event: FileSystemEvent) -> None:
        touched = {Path(str(event.src_path)), Path(str(event.dest_path))}
        if event.event_type not in ("opened", "closed_no_write") and touched & self._files:
            self._on_change()

    def stop(self) -> None:
        self._observer.stop()
