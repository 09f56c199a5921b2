"""Which files an erase may rewrite, and whether the others hold the text."""

import os
from collections.abc import Iterator
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import IO

from hermesish.files import MAX_TEXT_BYTES, decode
from hermesish.memory.erasure.text_matcher import TextMatcher
from hermesish.store.markdown import CORE_FILES, DATA_FOLDERS
from hermesish.store.pictures import is_picture_file
from hermesish.text import lazy_pattern

# A core file; what an editor or a sync program leaves beside one; or a write that was cut short.
_CORE_FILE_OR_COPY = lazy_pattern(
    rf"[.#]?(?:{'|'.join(Path(name).stem for name in CORE_FILES)})[. ].*|\..*\.tmp"
)
_ZIP = b"PK\3\4"
_COMPRESSED = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\xfd7zXZ": "lzma"}
_UNSEARCHABLE = (b"%PDF", b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd")  # The last is zstd.


def all_files(root: Path) -> Iterator[Path]:
    """Also those in linked folders, each of which is entered once. Our pictures hold no text."""
    entered = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in entered and Path(folder).is_symlink():
            subfolders.clear()
            continue
        entered.add(real)
        subfolders[:] = sorted(set(subfolders) - {".git", ".cache"})
        for path in (Path(folder) / name for name in sorted(names)):
            if os.path.isfile(path) and not is_picture_file(path.relative_to(root).as_posix()):  # noqa: PTH113
                yield path


def why_not_ours(root: Path, path: Path) -> str | None:
    top, *rest = path.relative_to(root).parts
    if not (top in DATA_FOLDERS if rest else _CORE_FILE_OR_COPY.fullmatch(top)):
        return "not a file of hermesish"
    if any(folder.is_symlink() for folder in path.parents[: max(0, len(rest) - 1)]):
        return "in a linked folder"
    return None


def is_log(path: Path) -> bool:
    return path.suffix == ".jsonl" and path.parent.name in ("sessions", "journal", "replaced")


def is_binary(path: Path, data: bytes) -> bool:
    """Removing a line from such a file would corrupt it."""
    if path.suffix == ".md" or is_log(path):
        return False
    is_packed = data.startswith((_ZIP, *_COMPRESSED, *_UNSEARCHABLE))
    return is_packed or (b"\0" in data and "\0" in decode(data).text)


def holds_text(data: bytes, matcher: TextMatcher) -> bool | None:
    """Looks inside archives too, which is what office documents are. None if it cannot tell."""
    pending, room, is_searchable = [data], MAX_TEXT_BYTES, True
    while pending:
        data = pending.pop()
        if matcher.is_in(_readings(data)):
            return True
        is_searchable &= not data.startswith(_UNSEARCHABLE)
        try:
            for member in _unpacked(data):
                pending.append(member.read(room + 1))
                if (room := room - len(pending[-1]) - 1) < 0:
                    return None
        except Exception:  # Each format has its own errors for a damaged or encrypted file.
            is_searchable = False
    return False if is_searchable else None


def _unpacked(data: bytes) -> Iterator[IO[bytes]]:
    if data.startswith(_ZIP):
        from zipfile import ZipFile

        archive = ZipFile(BytesIO(data))
        yield from map(archive.open, archive.infolist())
    for start, module in _COMPRESSED.items():
        if data.startswith(start):
            yield import_module(module).open(BytesIO(data))


def _readings(data: bytes) -> list[str]:
    """The text inside a binary file, or a damaged one, may be in any encoding."""
    inner = ("cp932", "euc_jp", "utf-16-le", "utf-16-be") if b"\0" in data else ()
    others = (data.decode(encoding, "replace") for encoding in ("utf-8", *inner))
    return list({decode(data).text, *others})
