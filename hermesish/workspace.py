"""Files, sessions and search, with no chat model."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Self

from hermesish import paths
from hermesish.errors import UsageError
from hermesish.events import Clock, local_now
from hermesish.memory.search import search
from hermesish.records import Hit, SessionInfo
from hermesish.store.index import Index, Reader
from hermesish.store.markdown import MarkdownFiles
from hermesish.store.sessions import SessionStore
from hermesish.text import well_formed


class Workspace:
    """One person's memory: a folder of Markdown files and session logs."""

    def __init__(self, path: Path, clock: Clock, on_warning: Callable[[str], object]) -> None:
        self.path = path
        self.clock = clock
        self.on_warning = on_warning
        self._warned: set[str] = set()
        self.files = MarkdownFiles(path, self.warn)
        self.logs = SessionStore(path, clock, self.warn)
        self.index = Index(path, self.warn)

    @classmethod
    def open(
        cls,
        name: str | os.PathLike[str] | None = None,
        *,
        clock: Clock = local_now,
        on_warning: Callable[[str], object] | None = None,
    ) -> Self:
        """Open the default workspace, a named one or a folder, making it on first use."""
        path = paths.workspace(name)
        if path.exists() and not path.is_dir():
            raise UsageError(f"{path} is a file, but a workspace is a folder.")
        workspace = cls(path, clock, on_warning or logging.getLogger("hermesish").warning)
        workspace.files.create_missing()
        return workspace

    def search(self, query: str, k: int = 10) -> list[Hit]:
        """Past messages and Markdown passages, best first."""
        if k < 1:
            raise UsageError("The number of hits should be at least 1.")
        return self.index.read(lambda reader: search(reader, well_formed(query), k))

    def sessions(self) -> list[SessionInfo]:
        """The most recently used first."""
        return self.index.read(Reader.sessions)

    def export_session(self, session: str) -> str:
        """A session as Markdown."""
        from hermesish.context.conversation import Conversation
        from hermesish.context.transcript import to_markdown

        session = self.logs.resolve(session)
        return to_markdown(session, Conversation(self.logs.read(session)))

    def delete_session(self, session: str) -> None:
        self.logs.delete(self.logs.resolve(session))
        self.index.scrub()

    def reindex(self) -> int:
        """Rebuild the cache from the files, and say how many documents it holds."""
        return self.index.rebuild()

    def warn(self, message: str) -> None:
        """Report something that the user should mend, once."""
        if message not in self._warned:
            self._warned.add(message)
            self.on_warning(message)

    def close(self) -> None:
        self.index.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
