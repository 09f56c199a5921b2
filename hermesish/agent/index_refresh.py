"""Keeps the embeddings, and the index of the user's notes, up to date between turns."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hermesish.agent.updates import Listener
from hermesish.errors import HermesishError
from hermesish.llm.types import Activity, Delta, Notice, Reporter
from hermesish.threads import in_daemon_thread
from hermesish.workspace import Workspace

_QUERY_SECONDS = 0.5
_BACKLOG_SECONDS, _PROVIDER_SECONDS = 20, 1


class IndexRefresher:
    def __init__(self, workspace: Workspace, emit: Listener) -> None:
        self._embeddings = workspace.embeddings
        self._notes = workspace.note_folders
        self._emit = emit
        self._in_turn = False
        self._waited = False
        self._embeddings.timeout = _QUERY_SECONDS

    def wake(self, *, download: bool = False) -> None:
        if index := self._embeddings.get(download or None):
            self._embeddings.report = self._reporter()
            index.wake()

    def follow_notes(self) -> None:
        loop = asyncio.get_running_loop()

        def wake_between_turns() -> None:
            if not self._in_turn:
                self.wake()

        def embed_new_notes() -> None:
            with suppress(RuntimeError):  # The chat has ended.
                loop.call_soon_threadsafe(wake_between_turns)

        self._notes.report = self._reporter()
        self._notes.follow(embed_new_notes)

    @contextmanager
    def during_turn(self) -> Iterator[None]:
        """A backlog of notes would compete with the turn for the index and the interpreter."""
        self._in_turn = True
        self._notes.pause(True)
        try:
            yield
        finally:
            self._in_turn = False
            self._notes.pause(False)

    def pause(self) -> None:
        """A local chat model needs every core."""
        if index := self._embeddings.get():
            index.pause()

    async def catch_up(self) -> None:
        """For scripts, which send the next line before any background work could be done."""
        index = self._embeddings.get()
        if index is None or (self._waited and not index.embedder.is_builtin):
            return
        self._waited = True
        self.wake()
        if index.embedder.is_builtin:
            with suppress(HermesishError):  # The indexing thread reports it.
                await in_daemon_thread(index.embedder.start)
        seconds = _BACKLOG_SECONDS if index.embedder.is_builtin else _PROVIDER_SECONDS
        await in_daemon_thread(lambda: index.wait_until_idle(seconds))

    def close(self) -> None:
        """The embedding model is the workspace's, and keeps running."""
        self._notes.close()
        self._embeddings.report = lambda _: None

    def _reporter(self) -> Reporter:
        loop = asyncio.get_running_loop()

        def report(update: Delta | Notice | Activity) -> None:
            if isinstance(update, Activity):
                text = update.text.replace("builtin/", "").lower()
                share = "" if update.fraction is None or not text else f" {update.fraction:.0%}"
                update = Activity(text + share, background=True)
            with suppress(RuntimeError):  # The chat has ended.
                loop.call_soon_threadsafe(self._emit, update)

        return report
