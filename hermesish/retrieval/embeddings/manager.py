"""Whether a workspace uses embeddings, and whose. The model is loaded only once it is wanted."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from hermesish.errors import UsageError
from hermesish.llm.builtin.catalog import EMBEDDINGS, runtime_is_installed
from hermesish.store.index import Index

if TYPE_CHECKING:
    from hermesish.config import Settings
    from hermesish.llm.types import Reporter
    from hermesish.retrieval.embeddings.index import EmbeddingIndex


def model_in_use(setting: str) -> str | None:
    if setting == "auto":
        return "builtin" if EMBEDDINGS.path.exists() else None
    return None if setting == "off" else setting


class EmbeddingManager:
    def __init__(
        self, index: Index, settings: "Callable[[], Settings]", warn: Callable[[str], None]
    ) -> None:
        self.fast_start = False
        """With `auto`, a command that must start at once goes by words alone."""
        self.timeout: float | None = None
        """Set while a chat is open, whose turns must not wait for the model."""
        self.report: Reporter = lambda _: None
        self._index = index
        self._settings = settings
        self._warn = warn
        self._lock = threading.Lock()
        self._meaning: EmbeddingIndex | None = None

    @property
    def on_offer(self) -> bool:
        """Whether all that is missing is the user's consent to the download."""
        is_wanted = self._settings().recall.embeddings == "auto"
        return is_wanted and not EMBEDDINGS.path.exists() and runtime_is_installed()

    def get(self, wanted: bool | None = None) -> "EmbeddingIndex | None":
        if wanted is False:
            return None
        try:
            choice = self._settings().recall.embeddings
        except UsageError as error:
            self._warn(f"{error} Until then, search goes by words alone.")
            return None
        if choice == "off" and wanted:
            raise UsageError('Search by meaning is off. Set recall.embeddings = "auto" to use it.')
        if not wanted and (not model_in_use(choice) or (choice == "auto" and self.fast_start)):
            return None
        with self._lock:
            self._meaning = self._meaning or self._open(choice)
            return self._meaning

    def close(self) -> None:
        meaning, self._meaning = self._meaning, None
        if meaning:
            meaning.close()

    def _open(self, choice: str) -> "EmbeddingIndex":
        from hermesish.llm.embeddings import Embedder
        from hermesish.retrieval.embeddings.index import EmbeddingIndex

        # As with the summary model, the chat's server and key carry over within one provider.
        model = None if choice in ("auto", "builtin") else self._settings().model.with_name(choice)
        embedder = Embedder(
            model, lambda update: self.report(update), low_priority=bool(self.timeout)
        )
        return EmbeddingIndex(self._index, embedder, self._warn)
