"""What a model may have meant, when its path or its text is not found."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import islice
from pathlib import Path, PurePath

from hermesish.nlp.tokenizer import tokenize

_MAX_FILES_SEEN = 5000
_MAX_PATHS = 3
_MIN_SIMILARITY = 0.75
_SKIPPED_FOLDERS = ("node_modules", "__pycache__")
_MAX_LINES_SEEN = 20_000
_CONTEXT_LINES = 4
_MAX_PASSAGE_CHARACTERS = 1500


def similar_paths(folder: Path, wanted: str) -> list[str]:
    """The files below the folder whose names are most like the wanted one's."""
    name, scored = PurePath(wanted.lower()), []
    for path in islice(_files_breadth_first(folder), _MAX_FILES_SEEN):
        found = PurePath(path.name.lower())
        # By the stem, or a shared extension would make all short names look alike.
        similarity = SequenceMatcher(None, found.stem, name.stem[:200]).ratio()
        if similarity >= _MIN_SIMILARITY:
            scored.append(((similarity, found.suffix == name.suffix), path))
    best = max((score for score, _ in scored), default=None)
    closest = [path.relative_to(folder).as_posix() for score, path in scored if score == best]
    return closest[:_MAX_PATHS]


def nearest_passage(text: str, wanted: str) -> str:
    """The lines that share the most words with the wanted text, and a few around them."""
    if len(text) <= _MAX_PASSAGE_CHARACTERS:
        return text.rstrip("\n")
    lines, words = text.split("\n")[:_MAX_LINES_SEEN], set(tokenize(wanted[:4000]))
    shared = [len(words.intersection(tokenize(line[:500]))) for line in lines]
    height = min(wanted.count("\n") + 1, 30)
    start = max(range(len(lines)), key=lambda at: sum(shared[at : at + height]))
    first = max(0, start - _CONTEXT_LINES)
    if any(len(line) >= 200 for line in lines[first:start]):  # They would crowd out the match.
        first = start
    passage = lines[first : start + height + _CONTEXT_LINES]
    return "\n".join(passage)[:_MAX_PASSAGE_CHARACTERS]


def _files_breadth_first(folder: Path) -> Iterator[Path]:
    waiting = deque([folder])
    for _ in range(_MAX_FILES_SEEN):
        if not waiting:
            return
        with suppress(OSError), os.scandir(waiting.popleft()) as entries:
            for entry in sorted(islice(entries, _MAX_FILES_SEEN), key=lambda entry: entry.name):
                if not entry.is_dir(follow_symlinks=False):
                    yield Path(entry.path)
                elif not entry.name.startswith(".") and entry.name not in _SKIPPED_FOLDERS:
                    waiting.append(Path(entry.path))
