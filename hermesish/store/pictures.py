"""The pictures of a session, which are files beside its log."""

import re
from base64 import b64encode
from pathlib import Path

from hermesish.files import read_bytes_or_none, replace_file
from hermesish.schema.events import Picture, new_id
from hermesish.text import lazy_pattern

PICTURES_FOLDER = ".history/pictures"
_FILE = lazy_pattern(re.escape(PICTURES_FOLDER) + r"/[0-9a-f]{12}\.(?:png|jpeg)")


def is_picture_file(name: str) -> bool:
    """A log that came from elsewhere must not be able to name any other file."""
    return _FILE.fullmatch(name) is not None


def stored_pictures(log: bytes) -> set[str]:
    """The pictures that a log refers to, as paths from the workspace."""
    return {name.decode() for name in re.findall(_FILE.pattern.encode(), log)}


class PictureStore:
    def __init__(self, root: Path, *, incognito: bool = False) -> None:
        self._root = root
        self._incognito = incognito
        self._in_memory: dict[str, bytes] = {}

    def add(self, name: str, data: bytes, format: str, size: tuple[int, int]) -> Picture:
        file = f"{PICTURES_FOLDER}/{new_id()}.{format}"
        if self._incognito:
            self._in_memory[file] = data
        else:
            replace_file(self._root / file, data)
        return Picture(name, file, *size)

    def data_url(self, file: str) -> str | None:
        """None if the file has been deleted."""
        if not is_picture_file(file):
            return None
        data = self._in_memory.get(file) or read_bytes_or_none(self._root / file)
        format = file.rpartition(".")[2]
        return f"data:image/{format};base64,{b64encode(data).decode()}" if data else None
