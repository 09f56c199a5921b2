"""Reading text files in any supported encoding, and replacing files atomically."""

import codecs
import os
import stat
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hermesish.errors import HermesishError, StorageError

MAX_TEXT_BYTES = 20_000_000

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp932", "euc_jp", "iso2022_jp_ext", "cp1252"]
# Nearly any bytes decode as one of these, so they are candidates only for data with a NUL.
_UTF_16_WITHOUT_BOM = ["utf_16_le", "utf_16_be"]


@dataclass(frozen=True)
class TextFile:
    """A file's text with LF line ends, and the encoding and line ends to write it back with."""

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""
    newline: str = "\n"
    damaged: bool = False
    """It has bad bytes, or is cp1252, which cannot be told from ASCII with a bad byte."""

    def encode(self, text: str) -> bytes:
        styled = text.replace("\n", self.newline)
        try:
            return self.bom + styled.encode(self.encoding)
        except UnicodeEncodeError:
            return styled.encode()


def decode(data: bytes) -> TextFile:
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=_candidates(data), preemptive_behaviour=False).best()
    encoding = codecs.lookup(match.encoding).name if match else "utf-8"
    text = data.decode(encoding, "replace")
    bom = codecs.BOM_UTF8 if text.startswith("\ufeff") and encoding == "utf-8" else b""
    newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"
    text = text.removeprefix("\ufeff").replace(newline, "\n")
    return TextFile(text, encoding, bom, newline, damaged=not match or encoding == "cp1252")


def _candidates(data: bytes) -> list[str]:
    """Given a choice, charset-normalizer takes some valid UTF-8, such as "£5", for Shift_JIS."""
    if b"\0" in data:
        return _ENCODINGS + _UTF_16_WITHOUT_BOM
    is_utf_8 = data.decode(errors="ignore").encode() == data and b"\x1b$B" not in data
    return ["utf_8"] if is_utf_8 else _ENCODINGS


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
    """Write all of it or nothing, through a symlink, keeping the file's permissions."""
    target = path.resolve()
    try:
        make_private_folder(target.parent)
        handle, temporary = tempfile.mkstemp(dir=target.parent, prefix=".", suffix=".tmp")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                Path(temporary).chmod(stat.S_IMODE(target.stat().st_mode))
            if not only_if():
                return False
            Path(temporary).replace(target)
        finally:
            Path(temporary).unlink(missing_ok=True)
        sync_folder(target.parent)
    except OSError as error:
        raise StorageError("write", path, error) from error
    return True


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
