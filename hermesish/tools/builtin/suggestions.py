"""What a model may have meant, when its path or its text is not found."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate, islice
from pathlib import Path, PurePath

from hermesish.nlp.tokenizer import tokenize
from hermesish.text import lazy_pattern

_MAX_FILES_SEEN = 5000
_MAX_PATHS = 3
_MIN_SIMILARITY = 0.75
_SKIPPED_FOLDERS = ("node_modules", "__pycache__")
_MAX_LINES_SEEN = 20_000
_CONTEXT_LINES = 4
_MAX_PASSAGE_CHARACTERS = 1500
_MAX_PLACES = 10
# As read_file, grep and other programs print them.
_LINE_NUMBER = lazy_pattern(r"^ *(?:[^\s:]+\.\w+:)?\d+(?:[\t:|→]|$)", re.M)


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


def explain_several_matches(text: str | None, old: str, count: int) -> str:
    """`text` is None for a file that the model may not read unasked."""
    where = ""
    if text is not None:
        starts = (hit.start() for hit in islice(re.finditer(re.escape(old), text), _MAX_PLACES))
        numbers = dict.fromkeys(str(text.count("\n", 0, start) + 1) for start in starts)
        where = f", at line {', '.join(numbers)}{' and later' * (count > _MAX_PLACES)}"
    return (
        f"`old` is in the file {count} times{where}. "
        "Give more of the text around it, or set `all` to change every one."
    )


def explain_no_match(text: str | None, old: str) -> str:
    """`text` is None for a file that the model may not read unasked."""
    problem = "`old` is not in the file, so nothing was changed."
    if not old:
        problem = "`old` is empty, so nothing was changed. To add text, replace a line next to it."
    elif all(map(_LINE_NUMBER.match, old.strip("\n").split("\n"))):
        problem += " Line numbers are not part of a file: leave them out of `old` and `new`."
        old = _LINE_NUMBER.sub("", old)
    if text is None:
        return f"{problem} Read it, and copy the text exactly."
    lines = text.removesuffix("\n").split("\n")
    start = _find_ignoring_spaces(lines, old)
    if start is not None and old not in text:
        problem += " Its spaces, tabs or line breaks differ from the file's."
    first, passage = 0, text.rstrip("\n")
    if len(text) > _MAX_PASSAGE_CHARACTERS:
        first, passage = _nearest_passage(lines, old, start)
    return (
        f"{problem} From line {first + 1}, the file has:\n{passage}\n"
        "Call edit_file again, with `old` copied exactly from that."
    )


def _find_ignoring_spaces(lines: list[str], wanted: str) -> int | None:
    """The index of the line in which it starts."""
    packed, wanted = ["".join(line.split()) for line in lines], "".join(wanted.split())
    if not wanted or (offset := "".join(packed).find(wanted)) < 0:
        return None
    return next(at for at, end in enumerate(accumulate(map(len, packed))) if end > offset)


def _nearest_passage(lines: list[str], wanted: str, start: int | None) -> tuple[int, str]:
    """The lines from `start`, or those that share the most words with the wanted text.

    A few lines around them are included, so the index of the first is returned too.
    """
    height = min(wanted.count("\n") + 1, 30)
    if start is None:
        words = set(tokenize(wanted[:4000]))
        shared = [len(words.intersection(tokenize(line[:500]))) for line in lines[:_MAX_LINES_SEEN]]
        start = max(range(len(shared)), key=lambda at: sum(shared[at : at + height]))
    first = max(0, start - _CONTEXT_LINES)
    if any(len(line) >= 200 for line in lines[first:start]):  # They would crowd out the match.
        first = start
    passage = lines[first : start + height + _CONTEXT_LINES]
    return first, "\n".join(passage)[:_MAX_PASSAGE_CHARACTERS]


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
