"""Counts tokens as tiktoken's o200k_base does, offline.

tiktoken needs its whole vocabulary, which takes a quarter of a second and 60 MB to load. A process
therefore starts by looking up only the tokens of its own texts, and loads tiktoken once that has
cost about as much. Tests check that the two give equal counts.
"""

import math
import threading
import unicodedata
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from hermesish.nlp.vocabulary import all_ranks, rank_of

if TYPE_CHECKING:
    from tiktoken import Encoding

_MAX_LOOKUPS = 30_000
_MAX_PIECE_BYTES = 500

# How o200k_base splits text before merging.
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _CONTRACTION = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_PATTERN = (
    f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_loading = threading.Lock()


def count_tokens(text: str) -> int:
    is_cheaper = not _load.cache_info().currsize and _rank.cache_info().misses < _MAX_LOOKUPS
    count = count_by_lookup(text) if is_cheaper else None
    return len(encoding().encode_ordinary(text)) if count is None else count


def count_by_lookup(text: str) -> int | None:
    """None for a text that only tiktoken can count, or count quickly."""
    import regex

    # The two regular expression engines may know different versions of Unicode.
    if any(unicodedata.category(character) in ("Cn", "Cs") for character in set(text)):
        return None
    pieces = [piece.encode() for piece in regex.findall(_PATTERN, text)]
    if any(len(piece) > _MAX_PIECE_BYTES for piece in pieces):
        return None
    return sum(map(_count_piece, pieces))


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
