"""Recognises a line that was erased, without storing it."""

import hashlib
from collections.abc import Iterable
from functools import cache

from hermesish.nlp.tokenizer import normalize_line
from hermesish.schema.journal import Erase

MAX_FINGERPRINTS = 200


def fingerprint(line: str, salt: str) -> str:
    """Salted and slow, so that guesses at a line are costly to test.

    The length comes first, so that lines of other lengths need not be hashed.
    """
    text = normalize_line(line)
    digest = hashlib.scrypt(text.encode(), salt=salt.encode(), n=2**12, r=8, p=1, dklen=8)
    return f"{len(text)}:{digest.hex()}"


class ErasedLines:
    def __init__(self, erasures: Iterable[Erase]) -> None:
        self._erasures = [
            (erasure, {stored.partition(":")[0] for stored in erasure.lines})
            for erasure in erasures
            if erasure.lines
        ]
        self._fingerprint = cache(fingerprint)

    def __bool__(self) -> bool:
        return bool(self._erasures)

    def last_erasure(self, line: str) -> Erase | None:
        length = str(len(normalize_line(line)))
        for erasure, lengths in reversed(self._erasures):
            if length in lengths and self._fingerprint(line, erasure.salt) in erasure.lines:
                return erasure
        return None
