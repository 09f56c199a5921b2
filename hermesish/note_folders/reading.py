"""Turns a note's file into documents for the index."""

import hashlib
from datetime import datetime
from pathlib import Path, PurePath

from hermesish.errors import HermesishError, StorageError
from hermesish.files import read_text
from hermesish.note_folders.parsing import parse_note
from hermesish.note_folders.scan import NoteFile
from hermesish.paths import composed
from hermesish.store.documents import Document
from hermesish.store.merge_conflicts import conflict_problem, without_markers
from hermesish.store.sources import PASSAGE_CHARACTERS

MAX_NOTE_BYTES = 1_000_000


def read_note(source: str, note: NoteFile) -> tuple[list[Document], str]:
    """Its documents, and a problem that the user should know of, if any."""
    path = Path(note.path)
    try:
        file = read_text(path, MAX_NOTE_BYTES)
    except FileNotFoundError:
        return [], ""
    except StorageError as error:
        return [], str(error)
    except HermesishError as error:
        return [], f"{error} It is left out until then."
    if "\0" in file.text and (file.damaged or file.encoding != "utf-8"):
        return [], f"{source} is not a text file, so it is left out."
    text = file.text.replace("\0", " ")
    text = without_markers(text) if conflict_problem(text) else text
    parsed = parse_note(composed(PurePath(source).stem), text)
    time = parsed.date or datetime.fromtimestamp(max(0, int(note.modified))).astimezone()
    documents = []
    for heading, passage in parsed.passages:
        # The first line lets a passage be found by its note's names and its headings.
        above = heading if heading != parsed.names else ""
        room = PASSAGE_CHARACTERS - len(passage) - 1
        text = f"{' > '.join(filter(None, (parsed.names, above)))[:room]}\n{passage}"
        # Not a position: feedback stays with a passage that moves, and a reworded one is new.
        key = hashlib.sha256(f"{source}\0{heading}\0{passage}".encode()).hexdigest()[:12]
        documents.append(Document(key, "note", None, heading or None, time, text))
    damage = f"{source} has bytes that are not UTF-8; the rest was read. Save it as UTF-8."
    return documents, damage if file.damaged else ""
