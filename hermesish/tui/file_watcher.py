"""Tells the display when a Markdown file is saved. Turns read the files for themselves."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer
from watchdog.observers.polling import PollingObserver


class FileWatcher(FileSystemEventHandler):
    def __init__(self, files: Iterable[Path], changed: Callable[[], object]) -> None:
        # A symlink reports nothing when its target changes, so watch both ends.
        self._files = {
            it for file in files for it in (file.resolve(), file.parent.resolve() / file.name)
        }
        self._changed = changed
        # The system's supply of watches can run out.
        for kind in (Observer, PollingObserver):
            self._observer = kind()
            with suppress(OSError):
                for folder in {file.parent for file in self._files if file.parent.is_dir()}:
                    self._observer.schedule(self, str(folder))
                self._observer.start()
                break

    def on_any_event(self, event: FileSystemEvent) -> None:
        touched = {Path(str(event.src_path)), Path(str(event.dest_path))}
        if event.event_type not in ("opened", "closed_no_write") and touched & self._files:
            self._changed()

    def stop(self) -> None:
        self._observer.stop()
