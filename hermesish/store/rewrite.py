"""Rewriting a file that an editor, which takes no lock, may be saving at the same moment."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from hermesish.errors import EditRefused, HermesishError, StorageError
from hermesish.files import decode, delete_file, read_bytes_or_none, replace_file
from hermesish.store.locks import write_lock
from hermesish.text_file import TextFile

_MAX_ATTEMPTS = 5


def rewrite(
    root: Path, path: Path, edit: Callable[[bytes | None], bytes | None], *, private: bool = True
) -> None:
    """Lock, read, edit and replace; and start again if the file changed meanwhile.

    None stands for no file. Unless `private`, a new file gets the user's usual permissions.
    """
    with write_lock(root):
        for _ in range(_MAX_ATTEMPTS):
            before = read_bytes_or_none(path)
            after = edit(before)
            if after == before:
                return
            if after is not None and before is None and not private:
                if _create(path, after):
                    return
            elif _replace_if_unchanged(path, before, after):
                return
    raise HermesishError(f"Another program keeps writing {path}. Try again.")


def read_for_edit(path: Path) -> TextFile | None:
    data = read_bytes_or_none(path)
    return None if data is None else editable(path, data)


def editable(path: Path, data: bytes) -> TextFile:
    """Writing back text that was not read in full would lose some."""
    file = decode(data)
    if file.damaged or "\0" in file.text:
        raise HermesishError(f"{path} is not valid text, so it is left as it is. Save it as UTF-8.")
    return replace(file, name=str(path))


def require_writable(path: Path) -> None:
    """The system lets anyone who can write to a folder replace a read-only file in it."""
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise EditRefused(f"{path} is read-only, so it is left as it is.")


def _replace_if_unchanged(path: Path, before: bytes | None, after: bytes | None) -> bool:
    def is_unchanged() -> bool:
        return read_bytes_or_none(path) == before

    if after is not None:
        return replace_file(path, after, only_if=is_unchanged)
    if unchanged := is_unchanged():
        delete_file(path)
    return unchanged


def _create(path: Path, data: bytes) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.resolve().touch(exist_ok=False)
    except FileExistsError:
        return False
    except OSError as error:
        raise StorageError("write", path, error) from error
    try:
        return replace_file(path, data)
    except StorageError:
        delete_file(path)
        raise
