"""Append-only JSON Lines that survive torn writes and hand edits."""

import codecs
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from hermesish.errors import StorageError
from hermesish.files import decode, make_private_folder, replace_file, sync_folder
from hermesish.text import lazy_pattern, replace_surrogates

Record = dict[str, Any]

# Legal in JSON, but other tools split lines at them or a terminal obeys them.
_ALSO_ESCAPED = lazy_pattern("[\x7f-\x9f\u2028\u2029]")


class DamagedLine(Struct, frozen=True):
    line: int
    cause: str

    def describe(self, path: Path) -> str:
        return f"{path}, line {self.line}, was skipped: {self.cause}. Fix or delete that line."


def dumps(record: Record) -> str:
    line = replace_surrogates(json.dumps(record, ensure_ascii=False))
    return _ALSO_ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def encode(records: Iterable[Record]) -> bytes:
    return "".join(f"{dumps(record)}\n" for record in records).encode()


def is_appendable(data: bytes) -> bool:
    """False for UTF-16, in which our lines can be neither appended nor found by offset."""
    return not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"{\0", b"\0{\0"))


def split_lines(data: bytes) -> list[bytes]:
    """The lines keep their bytes, unless an editor has saved the file as UTF-16."""
    if not is_appendable(data):
        data = data.decode(json.detect_encoding(data), "replace").encode()
    return data.split(b"\n" if b"\n" in data else b"\r")


def parse(data: bytes, first_line: int = 1) -> Iterator[tuple[int, Record] | DamagedLine]:
    """Each line's number and object, or what is wrong with it."""
    for number, raw in enumerate(split_lines(data), first_line):
        line = raw.removeprefix(codecs.BOM_UTF8).strip(b"\0 \t\r")
        if not line:
            if b"\0" in raw:
                yield DamagedLine(number, "it holds only NUL bytes")
            continue
        try:
            record = _loads(line)
        except (ValueError, RecursionError):
            yield DamagedLine(number, "it is not complete JSON")
            continue
        if isinstance(record, dict):
            yield number, record
        else:
            yield DamagedLine(number, "it is not a JSON object")


def _loads(line: bytes) -> object:
    try:
        return msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError):
        # Another encoding, a raw tab, an escaped lone surrogate, or NULs left by a power cut.
        lenient = json.loads(decode(line.rpartition(b"\0")[2]).text, strict=False)
        return json.loads(dumps(lenient))


def append(path: Path, records: Iterable[Record]) -> None:
    """Return only once the lines are on disk. A failed write leaves the file as it was."""
    data = encode(records)
    try:
        make_private_folder(path.parent)
        _convert_from_utf_16(path)
        with open(path, "a+b", buffering=0, opener=_open_private) as file:
            size = file.seek(0, os.SEEK_END)
            if size:
                file.seek(size - 1)
                if file.read(1) != b"\n":
                    data = b"\n" + data
            try:
                while data:
                    data = data[file.write(data) :]
                os.fsync(file.fileno())
            except OSError:
                with suppress(OSError):
                    file.truncate(size)
                raise
        if not size:
            sync_folder(path.parent)
    except OSError as error:
        raise StorageError("write", path, error) from error


def _convert_from_utf_16(path: Path) -> None:
    """An editor may have saved it as UTF-16, to which our lines cannot be added."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        if not is_appendable(start := file.read(4)):
            replace_file(path, b"\n".join(split_lines(start + file.read())))


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
