"""Recognises a line that was erased, without storing it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from hermesish.nlp.tokenizer import normalize_line
from hermesish.schema.journal import Erase

MAX_FINGERPRINTS = 200


def fingerprint(line: str, salt: str) -> str:
    """Salted and slow, so that guesses at a line are costly to test."""
    text = normalize_line(line)
    digest = hashlib.scrypt(text.encode(), salt=salt.encode(), n=2**12, r=8, p=1, dklen=8)
    return f"{_prefix(text, salt)}:{digest.hex()}"


def _prefix(text: str, salt: str) -> str:
    """The length and one byte of a quick hash, which spare most other lines the slow one."""
    return f"{len(text)}:{hashlib.sha256((salt + text).encode()).hexdigest()[:2]}"


class ErasedLines:
    def __init__(self, erasures: Iterable[Erase]) -> None:
        self._last = {line: erasure for erasure in erasures for line in erasure.lines}
        self._prefixes = defaultdict[str, set[str]](set)
        for line, erasure in self._last.items():
            self._prefixes[erasure.salt].add(line.rpartition(":")[0])
        self._fingerprint = cache(fingerprint)

    def __bool__(self) -> bool:
        return bool(self._last)

    def last_erasure(self, line: str) -> Erase | None:
        text = normalize_line(line)
        salts = (salt for salt, known in self._prefixes.items() if _prefix(text, salt) in known)
        found = filter(None, (self._last.get(self._fingerprint(line, salt)) for salt in salts))
        return max(found, key=lambda erasure: erasure.created_at, default=None)
