"""Replaces or removes a part of a note's entry, and keeps the rest.

A model gives `old` either as the exact words to change, or as a few words by which to find the
statement that it means. Where the two readings would lose different facts, the edit is refused.
"""

import re

from hermesish.errors import UsageError
from hermesish.nlp.rarity import content_words
from hermesish.nlp.same_text import text_key
from hermesish.nlp.tokenizer import normalize, tokenize
from hermesish.text import CJK, lazy_pattern, one_line

_WORD = lazy_pattern(rf"[{CJK}]|[^\W{CJK}]+(?:['’.-][^\W{CJK}]+)*[+#]*|[^\w\s]")
_STATEMENT_END = r"[;；。]\s*|(?<![<\s])[.!?]+(?:\s+|$)"
_STATEMENT_BREAK = lazy_pattern(_STATEMENT_END)
_CLAUSE_BREAK = lazy_pattern(rf"{_STATEMENT_END}|(?<!-),? (?:and|but) |, |[、，]\s*| [—–/] ")
_FINAL_PUNCTUATION = " .;,。、"


class UnclearEdit(UsageError):
    """The edit might take more out of the entry than was meant."""


def find_part(entry: str, part: str) -> list[tuple[int, int]]:
    """Where the entry has these whole words, whatever their case, width and spacing."""
    words, wanted = list(_WORD.finditer(entry)), _words(part.rstrip(_FINAL_PUNCTUATION))
    keys, size = [normalize(word[0]) for word in words], len(wanted)
    starts = (index for index in range(len(keys)) if size and keys[index : index + size] == wanted)
    return [(words[index].start(), words[index + size - 1].end()) for index in starts]


def replace_part(entry: str, old: str, new: str) -> str:
    before, after = _around(entry, old)
    if set(tokenize(f"{before} {after}")) <= set(tokenize(new)):
        return new
    bare = new.rstrip(_FINAL_PUNCTUATION)
    rest = _without_restated(before, after, bare)
    lead, tail = _CLAUSE_BREAK.split(before)[-1], _CLAUSE_BREAK.split(after)[0]
    old_words, new_words = _words(old), _words(bare)
    fits = _length(bare) < _length(old) + 2 or not set(old_words).isdisjoint(new_words)
    if rest == (before, after) and (lead or tail) and not fits:
        # The new text may be a whole statement, as "It is db-02" for db-01 in "The host is db-01".
        if tail or _words(lead)[-1] not in new_words or len(content_words(lead)) > 1:
            raise _unclear(entry)
        rest = before.removesuffix(lead), after
    return rest[0] + (bare if rest[1] else new) + rest[1]


def remove_part(entry: str, old: str) -> str:
    """Empty if nothing else is left."""
    before, after = _around(entry, old)
    if _CLAUSE_BREAK.split(before)[-1] or _CLAUSE_BREAK.split(after)[0]:
        # One more word may go: that which only introduces it, as for Leeds in "Lives in Leeds".
        lead, tail = _STATEMENT_BREAK.split(before)[-1], _STATEMENT_BREAK.split(after)[0]
        is_listed = _CLAUSE_BREAK.search(lead) or re.match(r",| and |と|、", tail)
        if is_listed or len(content_words(f"{lead} {tail}")) > 1:
            raise _unclear(entry)
        before, after = before.removesuffix(lead), after.removeprefix(tail)
    if after.strip(_FINAL_PUNCTUATION):
        return before + _CLAUSE_BREAK.sub("", after, count=1)
    breaks = list(_CLAUSE_BREAK.finditer(before))
    return before[: breaks[-1].start()] + after if breaks else ""


def _around(entry: str, old: str) -> tuple[str, str]:
    if text_key(entry) == text_key(old):
        return "", ""
    if len(spans := find_part(entry, old)) != 1:
        raise _unclear(entry)
    return entry[: spans[0][0]], entry[spans[0][1] :]


def _without_restated(before: str, after: str, new: str) -> tuple[str, str]:
    """Without the words next to the replaced part that the new text begins or ends with."""
    words, left, right = _words(new), list(_WORD.finditer(before)), list(_WORD.finditer(after))
    left_keys, right_keys, sizes = _words(before), _words(after), range(len(words) - 1, 0, -1)
    if size := next((size for size in sizes if left_keys[-size:] == words[:size]), 0):
        before = before[: left[-size].start()]
    if size := next((size for size in sizes if right_keys[:size] == words[-size:]), 0):
        after = after[right[size - 1].end() :]
    return before, after


def _words(text: str) -> list[str]:
    return [normalize(word) for word in _WORD.findall(text)]


def _length(text: str) -> float:
    """In words. A Japanese word has about two characters."""
    return sum(1 if word.isascii() else 0.5 for word in _words(text))


def _unclear(entry: str) -> UnclearEdit:
    return UnclearEdit(
        f"it is unclear how much of “{one_line(entry, 500)}” should go, so nothing changed. "
        "Give the whole entry as `old`, and replace it with all that should stay."
    )
