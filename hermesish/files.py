"""Reading text files in any supported encoding, and replacing files atomically."""

import codecs
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hermesish.errors import HermesishError, StorageError
from hermesish.text_file import TextFile

MAX_TEXT_BYTES = 20_000_000

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp932", "euc_jp", "iso2022_jp_ext", "cp1252"]
# Nearly any bytes decode as one of these, so they are candidates only for data with a NUL.
_UTF_16_WITHOUT_BOM = ["utf_16_le", "utf_16_be"]
_BOMS = {
    "utf-8": {codecs.BOM_UTF8: "utf-8"},
    "utf-16": {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"},
    "utf-32": {codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be"},
}


def decode(data: bytes, *, utf_16_needs_bom: bool = False) -> TextFile:
    may_lack_bom = b"\0" in data and not utf_16_needs_bom
    if not may_lack_bom and _is_utf_8(data):
        bom = codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8)
        return TextFile(data[len(bom) :], bom=bom)
    from charset_normalizer import from_bytes

    candidates = _ENCODINGS + _UTF_16_WITHOUT_BOM * may_lack_bom
    # No score for language: it would give cp1252 the credit for the English in a Japanese file.
    match = from_bytes(
        data, cp_isolation=candidates, preemptive_behaviour=False, language_threshold=1.1
    ).best()
    encoding = codecs.lookup(match.encoding).name if match else "utf-8"
    # Python's "utf-16" and "utf-32" would write this machine's byte order, not the file's.
    bom = next((bom for bom in _BOMS.get(encoding, ()) if data.startswith(bom)), b"")
    encoding = _BOMS[encoding][bom] if bom else encoding
    return TextFile(data[len(bom) :], encoding, bom, damaged=not match or encoding == "cp1252")


def _is_utf_8(data: bytes) -> bool:
    """Given a choice, charset-normalizer takes some valid UTF-8, such as "£5", for Shift_JIS."""
    return data.decode(errors="ignore").encode() == data and b"\x1b$B" not in data


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> TextFile:
    """Raises FileNotFoundError for a missing file, and a HermesishError for an unreadable one."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise StorageError("read", path, error) from error
    if len(data) > limit:
        raise too_large_error(path, limit)
    return decode(data)


def too_large_error(path: Path, limit: int = MAX_TEXT_BYTES) -> HermesishError:
    return HermesishError(f"{path} is over the limit of {limit // 10**6} MB. Split it.")


def read_bytes_or_none(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StorageError("read", path, error) from error


def replace_file(path: Path, data: bytes, only_if: Callable[[], bool] = lambda: True) -> bool:
    """Write all of it or nothing, through a symlink, keeping the file's owner and links."""
    target = path.resolve()
    try:
        make_private_folder(target.parent)
        handle, temporary = tempfile.mkstemp(dir=target.parent, prefix=".", suffix=".tmp")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            can_swap = not target.exists() or _take_attributes(Path(temporary), target)
            if not only_if():
                return False
            if can_swap:
                Path(temporary).replace(target)
            else:  # After a crash in the middle of this, the temporary file has the whole text.
                _write_in_place(target, data)
        finally:
            Path(temporary).unlink(missing_ok=True)
        sync_folder(target.parent)
    except OSError as error:
        raise StorageError("write", path, error) from error
    return True


def _take_attributes(new: Path, old: Path) -> bool:
    """Give `new` the owner and permissions of `old`. False if it cannot stand in for it."""
    wanted, own = old.stat(), new.stat()
    if wanted.st_nlink > 1:
        return False
    if (wanted.st_uid, wanted.st_gid) != (own.st_uid, own.st_gid):
        try:
            os.chown(new, wanted.st_uid, wanted.st_gid)
        except OSError:
            return False
    shutil.copystat(old, new)  # On Linux that includes extended attributes and access lists.
    os.utime(new)
    return True


def _write_in_place(path: Path, data: bytes) -> None:
    def overwrite(content: bytes) -> None:
        with path.open("r+b") as file:
            file.write(content)
            file.truncate()
            os.fsync(file.fileno())

    before = path.read_bytes()
    try:
        overwrite(data)
    except BaseException:
        with suppress(OSError):
            overwrite(before)
        raise


def delete_file(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError("delete", path, error) from error


def write_new_file(target: Path, default_name: str, text: str) -> Path:
    """Write to a path or into a folder. An existing file is kept, and the new one is numbered."""
    wanted = path = target / default_name if target.is_dir() else target
    number = 1
    while path.exists():
        number += 1
        path = wanted.with_name(f"{wanted.stem}-{number}{wanted.suffix}")
    replace_file(path, text.encode())
    return path


def make_private_folder(path: Path) -> None:
    """Like mkdir with parents, except that the parents it makes are private too."""
    if not path.is_dir():
        make_private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)


def sync_folder(path: Path) -> None:
    """Make a new name in the folder survive a power cut."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
