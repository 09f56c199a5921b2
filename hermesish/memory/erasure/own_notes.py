"""Names the user's own notes that hold a text. An erase never changes them."""

from collections.abc import Iterator
from pathlib import Path

from hermesish.files import MAX_TEXT_BYTES, decode
from hermesish.memory.erasure.text_matcher import TextMatcher
from hermesish.memory.erasure.workspace_files import holds_text
from hermesish.note_folders.indexing import NoteIndexer
from hermesish.note_folders.parsing import as_shown
from hermesish.note_folders.scan import source_name
from hermesish.schema.results import cite


def notes_holding(indexer: NoteIndexer, matcher: TextMatcher) -> Iterator[str]:
    """Each with a reason. Those that search leaves out count too, such as the ones in .trash."""
    scan = indexer.scan_with_ignored()
    for folder, reason in scan.unavailable.items():
        yield f"{cite(source_name(folder.as_posix()), None)} (cannot be read: {reason})"
    for source, note in sorted(scan.notes.items()):
        if reason := _why_left(Path(note.path), note.size, matcher):
            yield f"{cite(source, None)} ({reason})"


def _why_left(path: Path, size: int, matcher: TextMatcher) -> str:
    if matcher.is_in(path.stem):
        return "your own note, in its name"
    if size > MAX_TEXT_BYTES:
        return "too large to search"
    try:
        data = path.read_bytes()
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    # The user may have seen the text in a search result, where links are plain words.
    if holds_text(data, matcher) or matcher.is_in(as_shown(decode(data).text)):
        return "your own note, which is never written"
    return ""
