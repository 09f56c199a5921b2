"""Which files an erase may rewrite, and whether the others hold the text."""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from hermesish.files import MAX_TEXT_BYTES, decode
from hermesish.memory.erasure.text_matcher import TextMatcher
from hermesish.store.markdown import CORE_FILES, DATA_FOLDERS

# A core file; what an editor or a sync program leaves beside one; or a write that was cut short.
_CORE_FILE_OR_COPY = re.compile(
    rf"[.#]?(?:{'|'.join(Path(name).stem for name in CORE_FILES)})[. ].*|\..*\.tmp"
)


def all_files(root: Path) -> Iterator[Path]:
    """Also those in linked folders, each of which is entered once."""
    entered = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in entered and Path(folder).is_symlink():
            subfolders.clear()
            continue
        entered.add(real)
        subfolders[:] = sorted(set(subfolders) - {".git", ".cache"})
        yield from filter(os.path.isfile, (Path(folder) / name for name in sorted(names)))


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
    return data.startswith((b"%PDF", b"PK\3\4")) or (b"\0" in data and "\0" in decode(data).text)


def holds_text(data: bytes, matcher: TextMatcher) -> bool:
    """Looks inside zip files too, which is what office documents are."""
    from zipfile import BadZipFile, ZipFile

    with suppress(BadZipFile, RuntimeError, EOFError, ValueError, OSError, zlib.error):
        archive = ZipFile(BytesIO(data))
        for member in archive.infolist():
            if matcher.is_in(_readings(archive.open(member).read(MAX_TEXT_BYTES))):
                return True
    return matcher.is_in(_readings(data))


def _readings(data: bytes) -> list[str]:
    return [decode(data).text, data.decode(errors="replace")]
