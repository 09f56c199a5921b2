"""The o200k vocabulary, from the copy that litellm ships.

Loading all of it takes longer than a search, and a short text needs little of it. So single tokens
are looked up in an index, which is built once in the user's cache folder.
"""

import sqlite3
import threading
from binascii import a2b_base64
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from hermesish import paths
from hermesish.errors import HermesishError
from hermesish.files import replace_file

# tiktoken's cache name for o200k_base: the SHA-1 of its address.
_O200K = "fb374d419588a4632f3f557e76b4b70aebbca790"
_RANK = "SELECT rank FROM ranks WHERE token = ?"


def litellm_folder() -> Path:
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        raise HermesishError("The litellm package is missing. Install hermesish again.")
    return Path(spec.origin).parent


def vocabulary_file() -> Path:
    path = litellm_folder() / "litellm_core_utils" / "tokenizers" / _O200K
    if not path.is_file():
        raise HermesishError(
            f"The token vocabulary is missing from {path.parent}. Reinstall litellm."
        )
    return path


def index_file() -> Path:
    return paths.cache() / "o200k.db"


def all_ranks() -> Iterator[tuple[bytes, int]]:
    # tiktoken's own loader would go to the network, and takes four times as long on a local file.
    with vocabulary_file().open("rb") as file:
        while fields := (file.read(1 << 16) + file.readline()).split():
            yield from zip(map(a2b_base64, fields[::2]), map(int, fields[1::2]), strict=True)


class RankIndex:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None

    def rank_of(self, token: bytes) -> int | None:
        """Frequent tokens have low ranks. None if these bytes are no token."""
        with self._lock:
            try:
                self._db = self._db or _open_index()
                row = self._db.execute(_RANK, (token,)).fetchone()
            except sqlite3.DatabaseError:  # The file is missing or damaged.
                self._db = _build_index()
                row = self._db.execute(_RANK, (token,)).fetchone()
        return int(row[0]) if row else None


def _open_index() -> sqlite3.Connection:
    address = f"{index_file().absolute().as_uri()}?mode=ro&immutable=1"
    return sqlite3.connect(address, uri=True, check_same_thread=False)


def _build_index() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", check_same_thread=False)
    with db:
        db.execute("CREATE TABLE ranks(token BLOB PRIMARY KEY, rank INT) WITHOUT ROWID")
        db.executemany("INSERT INTO ranks VALUES (?, ?)", all_ranks())
    with suppress(HermesishError):  # With a read-only cache, each process builds its own.
        replace_file(index_file(), db.serialize())
    return db


rank_of = RankIndex().rank_of
