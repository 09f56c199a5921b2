"""Texts by content hash: the versions of files that requests were built from."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hermesish.files import replace_file


class BlobStore:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, texts are kept in memory only."""
        self._folder = folder
        self._texts: dict[str, str] = {}

    def add(self, text: str) -> str:
        key = hashlib.sha256(text.encode()).hexdigest()[:20]
        self._texts[key] = text
        return key

    def unsaved(self, keys: Iterable[str]) -> dict[Path, str]:
        if self._folder is None:
            return {}
        added = {self._folder / key: self._texts[key] for key in keys if key in self._texts}
        return {path: text for path, text in added.items() if not path.exists()}

    def save(self, keys: Iterable[str]) -> None:
        """Put added texts on disk, before a log line names them."""
        for path, text in self.unsaved(keys).items():
            replace_file(path, text.encode())

    def get(self, key: str) -> str:
        """Empty if the user has deleted it. The next turn stores the current files again."""
        if key not in self._texts and self._folder and key.isalnum():
            with suppress(OSError):
                self._texts[key] = (self._folder / key).read_bytes().decode(errors="replace")
        return self._texts.get(key, "")
