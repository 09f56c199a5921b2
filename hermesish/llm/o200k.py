"""Counts tokens as tiktoken's o200k_base does, offline.

tiktoken needs its whole vocabulary, which takes a quarter of a second and 60 MB to load. A process
therefore starts by looking up only the tokens of its own texts, and loads tiktoken once that has
cost about as much. Tests check that the two give equal counts.
"""

import math
import re
import threading
import unicodedata
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from hermesish.nlp.vocabulary import all_ranks, rank_of
from hermesish.text import lazy_pattern

if TYPE_CHECKING:
    from tiktoken import Encoding

_MAX_LOOKUPS = 30_000
_MAX_PIECE_BYTES = 500

_loading = threading.Lock()


def _split_pattern(upper: str, lower: str, letter: str, number: str) -> str:
    """How o200k_base splits text before merging, given these classes of characters."""
    lead, contraction = rf"[^\r\n{letter}{number}]?", "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    return (
        f"{lead}[{upper}]*[{lower}]+{contraction}|{lead}[{upper}]+[{lower}]*{contraction}"
        rf"|[{number}]{{1,3}}| ?[^\s{letter}{number}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )


_CASELESS = r"\p{Lm}\p{Lo}\p{M}"
_PATTERN = _split_pattern(
    rf"\p{{Lu}}\p{{Lt}}{_CASELESS}", rf"\p{{Ll}}{_CASELESS}", r"\p{L}", r"\p{N}"
)
# Python's `re` has no such classes, so each character outside ASCII is first replaced by one that
# stands for its Unicode category.
_STAND_INS = {"Lu": "A", "Lt": "A", "Ll": "a", "L": "ª", "M": "´", "N": "0", "Z": "\t"}
_STAND_IN_PATTERN = lazy_pattern(_split_pattern("A-Zª´", "a-zª´", "A-Za-zª", "0-9"), re.ASCII)


def count_tokens(text: str) -> int:
    is_cheaper = not _load.cache_info().currsize and _rank.cache_info().misses < _MAX_LOOKUPS
    count = count_by_lookup(text) if is_cheaper else None
    return len(encoding().encode_ordinary(text)) if count is None else count


def count_by_lookup(text: str) -> int | None:
    """None for a text that only tiktoken can count, or count quickly."""
    stand_ins = {ord(one): _stand_in(one) for one in set(text) if not one.isascii()}
    if None in stand_ins.values():
        return None
    matches = _STAND_IN_PATTERN.finditer(text.translate(stand_ins))
    pieces = [text[match.start() : match.end()].encode() for match in matches]
    if any(len(piece) > _MAX_PIECE_BYTES for piece in pieces):
        return None
    return sum(map(_count_piece, pieces))


def _stand_in(character: str) -> str | None:
    """None if tiktoken's version of Unicode may know it better, and for two special cases."""
    category = unicodedata.category(character)
    if category in ("Cn", "Cs") or character in "ſ\x85":
        return None
    return _STAND_INS.get(category) or _STAND_INS.get(category[0], "!")


def _count_piece(piece: bytes) -> int:
    """Byte-pair encoding: joins the neighbours that make the lowest rank, until none make one."""
    if _rank(piece) < math.inf:
        return 1
    parts = [bytes([byte]) for byte in piece]
    ranks = [_rank(first + second) for first, second in pairwise(parts)]
    while (lowest := min(ranks, default=math.inf)) < math.inf:
        at = ranks.index(lowest)
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
        start = max(0, at - 1)
        ranks[start : at + 2] = (_rank(a + b) for a, b in pairwise(parts[start : at + 2]))
    return len(parts)


@cache
def _rank(token: bytes) -> float:
    return math.inf if (rank := rank_of(token)) is None else rank


def encoding() -> "Encoding":
    with _loading:
        return _load()


@cache
def _load() -> "Encoding":
    import tiktoken

    ranks = dict(all_ranks())
    loaded = tiktoken.Encoding(
        "o200k_base", pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens={}
    )
    ranks.clear()  # Counting uses the copy in Rust, and this one takes 25 MB.
    return loaded
