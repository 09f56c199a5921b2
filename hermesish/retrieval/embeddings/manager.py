"""Decides from the settings whether to use embeddings, and loads the model on first use."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from hermesish.errors import UsageError
from hermesish.llm.builtin.catalog import EMBEDDINGS
from hermesish.store.index import Index

if TYPE_CHECKING:
    from hermesish.config import ModelSettings, Settings
    from hermesish.llm.types import Reporter
    from hermesish.retrieval.embeddings.index import EmbeddingIndex


def model_in_use(setting: str) -> str | None:
    if setting == "auto":
        return "builtin" if EMBEDDINGS.path.exists() else None
    return None if setting == "off" else setting


class SharedEmbeddingIndex:
    """A workspace's one running embedding model, which all of its agents use."""

    def __init__(self, index: Index, warn: Callable[[str], None]) -> None:
        self._index = index
        self._warn = warn
        self._lock = threading.RLock()
        self._model: ModelSettings | None = None
        self._embeddings: EmbeddingIndex | None = None

    def open(
        self, model: "ModelSettings | None", report: "Reporter", *, low_priority: bool
    ) -> "EmbeddingIndex":
        """None is the built-in model. The index holds the vectors of one model at a time."""
        from hermesish.llm.embeddings import Embedder
        from hermesish.retrieval.embeddings.index import EmbeddingIndex

        with self._lock:
            if self._embeddings is None or model != self._model:
                self.close()
                embedder = Embedder(model, report, low_priority=low_priority)
                self._model, self._embeddings = (
                    model,
                    EmbeddingIndex(self._index, embedder, self._warn),
                )
            self._embeddings.embedder.report = report
            return self._embeddings

    def close(self) -> None:
        with self._lock:
            if self._embeddings:
                self._embeddings.close()
            self._embeddings = None


class EmbeddingManager:
    def __init__(
        self,
        shared: SharedEmbeddingIndex,
        settings: "Callable[[], Settings]",
        warn: Callable[[str], None],
    ) -> None:
        self.fast_start = False
        """With `auto`, a command that must start at once searches by words alone."""
        self.timeout: float | None = None
        """Set by an agent, whose turns must not wait for the embedding model."""
        self.report: Reporter = lambda _: None
        self._shared = shared
        self._settings = settings
        self._warn = warn

    @property
    def can_download(self) -> bool:
        """Whether all that is missing is the user's consent to the download."""
        is_auto = self._settings().recall.embeddings == "auto"
        return is_auto and not EMBEDDINGS.path.exists()

    def get(self, required: bool | None = None) -> "EmbeddingIndex | None":
        """True downloads the model if need be, False declines it, and None follows the settings."""
        if required is False:
            return None
        try:
            settings = self._settings()
        except UsageError as error:
            self._warn(f"{error} Until then, search goes by words alone.")
            return None
        name = settings.recall.embeddings
        if name == "off" and required:
            raise UsageError('Search by meaning is off. Set recall.embeddings = "auto" to use it.')
        if not required and (not model_in_use(name) or (name == "auto" and self.fast_start)):
            return None
        # As with the summary model, the chat's server and key carry over within one provider.
        model = None if name in ("auto", "builtin") else settings.model.with_name(name)
        return self._shared.open(
            model, lambda update: self.report(update), low_priority=bool(self.timeout)
        )
