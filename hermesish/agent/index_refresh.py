"""Keeps the embedding index up to date between turns."""

import asyncio
from contextlib import suppress

from hermesish.agent.updates import Listener
from hermesish.errors import HermesishError
from hermesish.llm.types import Activity, Delta, Notice
from hermesish.threads import in_daemon_thread
from hermesish.workspace import Workspace

_QUERY_SECONDS = 0.5
_BACKLOG_SECONDS, _PROVIDER_SECONDS = 20, 1


class IndexRefresher:
    def __init__(self, workspace: Workspace, emit: Listener) -> None:
        self._embeddings = workspace.embeddings
        self._emit = emit
        self._waited = False
        self._embeddings.timeout = _QUERY_SECONDS

    def wake(self, *, download: bool = False) -> None:
        if index := self._embeddings.get(download or None):
            self._forward_progress()
            index.wake()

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
        self._embeddings.report = lambda _: None

    def _forward_progress(self) -> None:
        loop = asyncio.get_running_loop()

        def report(update: Delta | Notice | Activity) -> None:
            if isinstance(update, Activity):
                text = update.text.replace("builtin/", "").lower()
                share = "" if update.fraction is None or not text else f" {update.fraction:.0%}"
                update = Activity(text + share, background=True)
            with suppress(RuntimeError):  # The chat has ended.
                loop.call_soon_threadsafe(self._emit, update)

        self._embeddings.report = report
