"""Reading files as people really save them, and replacing them without risk."""

import codecs
import os
import stat
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hermesish.errors import HermesishError, StorageError
from hermesish.text import HIRAGANA, KANJI, KATAKANA, lazy_pattern

MAX_TEXT_BYTES = 20_000_000

# UTF-32 first: its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_JAPANESE_RUN = lazy_pattern(f"[{HIRAGANA}{KATAKANA}{KANJI}\u3000-\u303f\uff01-\uff5e]{{2,}}")
_KANA = lazy_pattern(f"[{HIRAGANA}{KATAKANA}]")


@dataclass(frozen=True)
class TextFile:
    """A file's text with LF line ends, and what it takes to write it back in its own style."""

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""
    newline: str = "\n"
    damaged: bool = False

    def encode(self, text: str) -> bytes:
        styled = text.replace("\n", self.newline)
        try:
            return self.bom + styled.encode(self.encoding)
        except UnicodeEncodeError:
            return styled.encode()


def decode(data: bytes) -> TextFile:
    mark, encoding = next((pair for pair in _MARKS if data.startswith(pair[0])), (b"", ""))
    body = data[len(mark) :]
    encoding = encoding or _guess_encoding(body)
    try:
        # Western text and a stray byte look alike, so that guess always gets a warning.
        text, damaged = body.decode(encoding), encoding == "cp1252"
    except UnicodeDecodeError:
        text, damaged = body.decode(encoding, "replace"), True
    newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"
    return TextFile(text.replace(newline, "\n"), encoding, mark, newline, damaged)


def _guess_encoding(data: bytes) -> str:
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if len(data) % 2 == 0 and abs(even - odd) > max(len(data) // 50, min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    if data.isascii():
        return "iso2022_jp_ext" if b"\x1b$B" in data else "utf-8"
    as_utf8 = data.decode("utf-8", "replace")
    bad = as_utf8.count("\ufffd") - data.count("\ufffd".encode())
    if 2 * bad <= _non_ascii(as_utf8) - bad:
        return "utf-8"
    # The wrong Japanese codec often decodes without an error, so judge by what comes out.
    score, encoding = max(
        (_japanese_share(data.decode(name, "replace")), name) for name in ("cp932", "euc_jp")
    )
    if score >= 0.6:
        return encoding
    return "utf-8" if _non_ascii(as_utf8) > bad else "cp1252"


def _non_ascii(text: str) -> int:
    return len(text) - len(text.encode("ascii", "ignore"))


def _japanese_share(text: str) -> float:
    in_runs = sum(map(len, _JAPANESE_RUN.findall(text)))
    return (in_runs + len(_KANA.findall(text))) / max(1, _non_ascii(text))


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> TextFile:
    """Raises FileNotFoundError for a missing file, and a HermesishError for an unreadable one."""
    try:
        if path.stat().st_size > limit:
            raise too_large_error(path, limit)
        with path.open("rb") as file:
            data = file.read(limit + 1)  # A pipe has no size.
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
