"""Records what each tool call of a session changes.

The files are compared around each call, not around the turn, so that what the user or another chat
saves while the model is thinking is not taken for the turn's work.
"""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from hermesish import paths
from hermesish.checkpoints import git
from hermesish.checkpoints.records import Checkpoint, Snapshot, changes_between, combine
from hermesish.checkpoints.scan import Scan, ScanStopped
from hermesish.checkpoints.store import DiskStore, MemoryStore, Store
from hermesish.errors import HermesishError
from hermesish.store.markdown import CORE_FILES, DATA_FOLDERS
from hermesish.text import replace_surrogates
from hermesish.threads import in_daemon_thread


class Recorder:
    def __init__(
        self,
        workspace: Path,
        session: str,
        folder: Path,
        warn: Callable[[str], None],
        *,
        incognito: bool = False,
        enabled: bool = True,
    ) -> None:
        self.session = session
        self._workspace = workspace
        self._folder = folder
        self._warn = warn
        self._incognito = incognito
        self._enabled = enabled
        self._refusal = ""
        """Why the project is not scanned. It is found out once in a session."""
        self._turn = ""
        """The latest that has had a call."""
        self._is_in_call = False
        self._jobs: dict[asyncio.Task[None], str] = {}
        """What waits for each background command to end, and the turn that started that."""

    @cached_property
    def store(self) -> Store:
        is_on_disk = not self._incognito and git.is_installed()
        return DiskStore(self._workspace) if is_on_disk else MemoryStore()

    @asynccontextmanager
    async def watch(self, turn: str, file: Path | None = None) -> AsyncIterator[None]:
        """Around a call that writes this file, or any. If recording fails, the call still runs."""
        if not self._enabled:
            yield
            return
        cancelled, store = threading.Event(), self.store
        self._is_in_call = True
        try:
            if gap := await in_daemon_thread(lambda: self._begin(store, turn, file, cancelled)):
                self._warn(gap)
            try:
                yield
            finally:
                if not gap and (gap := await in_daemon_thread(lambda: self._end(store, turn))):
                    self._warn(gap)
        finally:
            cancelled.set()
            self._is_in_call = False

    def follow(self, finished: asyncio.Event) -> None:
        """Called inside `watch`, for a command that goes on in the background.

        Until it ends or another turn makes a call, any change counts as perhaps this turn's.
        """

        async def wait(turn: str) -> None:
            try:
                await finished.wait()
            finally:
                del self._jobs[task]
            if not self._is_in_call:
                await in_daemon_thread(lambda: self._end(self.store, turn, between_calls=True))

        if self._enabled and not finished.is_set():
            self._jobs[task := asyncio.create_task(wait(self._turn))] = self._turn

    def has_job(self, turn: str) -> bool:
        return turn in list(self._jobs.values())

    def checkpoints_of(self, turns: Iterable[str]) -> list[Checkpoint]:
        """It blocks. What a job or a killed process left open is compared with the files now."""
        with self.store.locked():
            found = list(filter(None, map(self.store.get, turns)))
            for checkpoint in found:
                self._finish(checkpoint, uncertain=True)
        return found

    def last_undo(self) -> Checkpoint | None:
        with self.store.locked():
            own = (saved for saved in self.store.all() if saved.session == self.session)
            return next((saved for saved in own if saved.undo_of), None)

    async def rename(self, provisional: str, turn: str) -> None:
        """For a command whose message is logged only once it has run."""

        def rename() -> None:
            with suppress(HermesishError), self.store.locked():
                if checkpoint := self.store.get(provisional):
                    self.store.save(replace(checkpoint, id=turn))
                    self.store.delete(provisional)

        if self._enabled:
            await in_daemon_thread(rename)

    def _begin(self, store: Store, turn: str, file: Path | None, cancelled: threading.Event) -> str:
        """Returns a warning if there is no checkpoint."""
        try:
            with store.locked():
                store.prune_if_due()
                self._enter_turn(turn)
                checkpoint = store.get(turn) or Checkpoint(turn, self.session)
                self._finish(checkpoint, uncertain=True)
                with self._noting_failure(checkpoint):
                    named = _with_missing_parents(file) if file else []
                    if not file or checkpoint.pending:
                        checkpoint.pending = self._scan_project(checkpoint, named, cancelled)
                    else:
                        checkpoint.pending = Scan(store).take(None, named)
                if cancelled.is_set():
                    checkpoint.pending = None
                else:
                    store.save(checkpoint)
                return "" if checkpoint.pending or cancelled.is_set() else checkpoint.gaps[-1]
        except (HermesishError, OSError) as error:
            return _failure(error)

    def _enter_turn(self, turn: str) -> None:
        """Close what an earlier turn has left open, or this turn's changes would count as its."""
        previous, self._turn = self._turn, turn
        if previous != turn:
            for earlier in [self.store.get(previous)] if previous else list(self.store.all()):
                if earlier and earlier.session == self.session:
                    self._finish(earlier, uncertain=True)

    def _end(self, store: Store, turn: str, *, between_calls: bool = False) -> str:
        try:
            with store.locked():
                is_overtaken = between_calls and self._is_in_call
                if not is_overtaken and (checkpoint := store.get(turn)):  # It may be erased.
                    self._finish(checkpoint, uncertain=between_calls)
        except (HermesishError, OSError) as error:
            return _failure(error)
        return ""

    def _scan_project(
        self, checkpoint: Checkpoint, named: list[bytes], cancelled: threading.Event
    ) -> Snapshot | None:
        """The git root; or the folder alone, if the root is too large or ignores it."""
        # An ignored file that a file tool has changed is followed through later commands too.
        extra = [path for path, change in checkpoint.changes.items() if not change.obstacle] + named
        folder = os.fsencode(self._folder.resolve())
        while self._roots:
            root = self._roots[0]
            try:
                if Path.home().resolve().is_relative_to(os.fsdecode(root)):
                    raise ScanStopped("it is or holds your home folder")
                snapshot = Scan(self.store, self._excluded, cancelled).take(root, extra)
                state = snapshot.files.get(folder)
                if root == folder or (state and not state.skipped):
                    return snapshot
            except ScanStopped as reason:
                if cancelled.is_set():
                    return None
                self._refusal = str(reason)
            self._roots.pop(0)
        place = replace_surrogates(paths.for_display(self._folder))
        checkpoint.add_gap(
            f"There is no checkpoint of {place}, because {self._refusal}. "
            "/diff and /undo files cover the file tools there, but not commands."
        )
        return None

    def _finish(self, checkpoint: Checkpoint, *, uncertain: bool) -> None:
        if (before := checkpoint.pending) is None:
            return
        checkpoint.pending = None
        with self._noting_failure(checkpoint):
            try:
                after = Scan(self.store, self._excluded).take(before.root, before.extra, before)
            except ScanStopped as reason:
                checkpoint.add_gap(f"New files in the project were not recorded, because {reason}.")
                scan = Scan(self.store, self._excluded)
                after = scan.take(before.root, before.extra, before, new_files=False)
            changes = changes_between(before, after, uncertain=uncertain)
            checkpoint.changes = combine([checkpoint.changes, changes])
            if checkpoint.id == self._turn and self.has_job(checkpoint.id):
                checkpoint.pending = after
        self.store.save(checkpoint)

    @contextmanager
    def _noting_failure(self, checkpoint: Checkpoint) -> Iterator[None]:
        try:
            yield
        except (HermesishError, OSError) as error:
            checkpoint.add_gap(_failure(error))

    @cached_property
    def _roots(self) -> list[bytes]:
        folder = self._folder.resolve()
        return list(dict.fromkeys(map(os.fsencode, (paths.project_root(folder), folder))))

    @cached_property
    def _excluded(self) -> frozenset[bytes]:
        """Our own files may lie in the project, and an undo must not rewind the logs."""
        own = [self._workspace / name for name in (*CORE_FILES, *DATA_FOLDERS, ".cache")]
        own += [paths.home(), paths.config_file(), paths.secrets_folder(), paths.cache()]
        return frozenset(os.fsencode(path.resolve()) for path in own)


def _with_missing_parents(file: Path) -> list[bytes]:
    missing = takewhile(lambda folder: not folder.exists(), file.parents)
    return [os.fsencode(path) for path in (file, *missing)]


def _failure(error: Exception) -> str:
    cause = replace_surrogates(str(error)).rstrip(".")
    return f"A checkpoint failed, so some changes cannot be taken back: {cause}."
