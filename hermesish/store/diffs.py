"""Showing the change between two versions of a file, and making it in a third."""

import difflib
from collections.abc import Sequence
from typing import AnyStr

from msgspec.structs import replace

from hermesish.files import decode
from hermesish.schema.journal import JournalEntry, MemoriesAdded, PageEdit
from hermesish.text_file import TextFile


def diff(before: bytes | None, after: bytes | None) -> str:
    return diff_files(decode(before or b""), decode(after or b""))


def diff_files(old: TextFile, new: TextFile) -> str:
    """A unified diff, and a line for each difference that its lines cannot show."""
    shown = list(difflib.unified_diff(_lines(old), _lines(new), lineterm="", n=2))[2:]
    if old.text and new.text and old.text.endswith("\n") != new.text.endswith("\n"):
        verb = "gains a" if new.text.endswith("\n") else "loses its"
        shown.append(f"\\ The last line {verb} line end.")
    if not shown and old.bom + old.body != new.bom + new.body:
        shown.append("\\ Only the encoding or the line ends differ.")
    return "\n".join(shown)


def page_edit_diff(edit: PageEdit, entries: Sequence[JournalEntry]) -> str:
    """From the memories themselves, so that there is no copy of them to erase."""
    lines = (entry for entry in entries if isinstance(entry, MemoriesAdded))
    memories = {memory.id: memory for line in lines for memory in line.memories}
    shown = [("-", id, "") for id in edit.retired] + [("+", id, "") for id in edit.restored]
    for id in filter(memories.__contains__, edit.added):
        shown += [*(("-", old, "") for old in memories[id].supersedes), ("+", id, "")]
    shown += [("+", move.memory, f" (from {move.previous_path})") for move in edit.moves]
    return "\n".join(
        f"{sign}{' '.join(memories[id].text.split())}{note}"
        for sign, id, note in shown
        if id in memories
    )


def merge(base: TextFile, wanted: TextFile, current: TextFile) -> bytes | None:
    """Make the change from `base` to `wanted` in `current`. None if their changes overlap."""
    files = (base, wanted, current)
    # Plain ASCII reads as UTF-8, and is the same bytes in the Japanese encodings.
    encodings = {f.encoding for f in files if f.encoding != "utf-8" or not f.body.isascii()}
    is_same_style = len(encodings) <= 1 and base.newline == current.newline
    if is_same_style and (stored := _merge_lines(*(file.whole_line_bytes() for file in files))):
        file = replace(current, body=b"".join(stored), encoding=min(encodings, default="utf-8"))
        text = file.text
    elif (lines := _merge_lines(*map(_lines, files))) is not None:
        file, text = current, "".join(f"{line}\n" for line in lines)
    else:
        return None
    base_has_end, wanted_has_end, has_end = (file.text.endswith("\n") for file in files)
    if has_end == base_has_end and text.split("\n")[-2:-1] == _lines(wanted)[-1:]:
        has_end = wanted_has_end
    return file.encode(text if has_end else text.removesuffix("\n"))


def _merge_lines(
    base: list[AnyStr], wanted: list[AnyStr], current: list[AnyStr]
) -> list[AnyStr] | None:
    kept: dict[int, int] = {}
    gaps = {0: 0}  # From a place between the lines of `base` to that place in `current`.
    for kind, start, end, first, last in _opcodes(base, current):
        if kind == "equal":
            kept.update(zip(range(start, end), range(first, last), strict=True))
        for index in range(start + 1, end + 1):
            gaps[index] = last if index == end else min(first + index - start, last)
    merged = list(current)
    for kind, start, end, first, last in reversed(_opcodes(base, wanted)):
        if kind == "equal":
            continue
        places = [kept.get(index, -1) for index in range(start, end)]
        if -1 in places or (places and places[-1] - places[0] != end - start - 1):
            return None
        index = places[0] if places else gaps[start]
        merged[index : index + len(places)] = wanted[first:last]
    return merged


def _opcodes(old: list[AnyStr], new: list[AnyStr]) -> Sequence[tuple[str, int, int, int, int]]:
    return difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()


def _lines(file: TextFile) -> list[str]:
    return file.text.removesuffix("\n").split("\n") if file.text else []
