"""What is needed to change part of a file's text and keep the bytes of all the rest."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate

Edit = tuple[int, int, str]
"""The start and end of a part of the old text, and what takes its place."""

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_CHARACTER = re.compile(r".", re.S)
# ISO-2022-JP switches character sets with escapes, so it can be cut only where it is in ASCII.
_ASCII_OR_RUN = re.compile(r"[\0-\x7f]|[^\0-\x7f]+")
_ESCAPES_TO_ASCII = (b"\x1b(B", b"\x1b(J")
_MAX_COMPARISONS = 10**9


def has_escapes(encoding: str) -> bool:
    return encoding.startswith("iso2022")


def find_edits(old: str, new: str, encoding: str, start: int = 0) -> Iterator[Edit]:
    """The differences in order: the lines that differ, and then the characters in those."""
    unit = _ASCII_OR_RUN if has_escapes(encoding) else _CHARACTER
    for at, old_lines, new_lines in _differences(_LINE.findall(old), _LINE.findall(new), start):
        if len(old_lines) != len(new_lines):
            old_lines, new_lines = ["".join(old_lines)], ["".join(new_lines)]
        for before, after in zip(old_lines, new_lines, strict=True):
            for offset, gone, added in _differences(unit.findall(before), unit.findall(after), at):
                yield offset, offset + sum(map(len, gone)), "".join(added)
            at += len(before)


def _differences(
    old: Sequence[str], new: Sequence[str], start: int
) -> Iterator[tuple[int, Sequence[str], Sequence[str]]]:
    """For each run of pieces that differs: its offset in characters, and both versions."""
    # difflib takes quadratic time, so it gets only what lies between the common ends.
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    start += sum(map(len, old[:head]))
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(old) * len(new) > _MAX_COMPARISONS:
        yield start, old, new
        return
    offsets = list(accumulate(map(len, old), initial=start))
    for kind, first, last, new_first, new_last in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield offsets[first], old[first:last], new[new_first:new_last]


def _common_length(old: Sequence[str], new: Sequence[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))


def split_bytes(data: bytes, encoding: str, offsets: Iterable[int]) -> list[bytes]:
    """Cut encoded text at ascending offsets, which count characters."""
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    pieces, position, characters = [], 0, 0
    for offset in offsets:
        start = position
        while characters < offset and position < len(data):
            # Never past the offset: a byte gives at most a character, and up to 3 may be pending.
            chunk = data[position : position + max(1, offset - characters - 3)]
            position += len(chunk)
            characters += len(decoder.decode(chunk))
            if has_escapes(encoding) and data.startswith(_ESCAPES_TO_ASCII, position):
                decoder.decode(data[position : (position := position + 3)])
        pieces.append(data[start:position])
    return [*pieces, data[position:]]


def join_bytes(pieces: Iterable[bytes], encoding: str) -> bytes:
    joined = bytearray()
    for piece in pieces:
        # Browsers and mail programs take two escapes in a row for an error.
        if has_escapes(encoding) and piece[:1] == b"\x1b" and joined.endswith(_ESCAPES_TO_ASCII):
            del joined[-3:]
        joined += piece
    return bytes(joined)
