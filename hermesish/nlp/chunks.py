"""Splits a text into the pieces that are embedded and classified."""

import unicodedata

from hermesish.text import mask_secrets, split_passages, split_sentences

# The built-in model was made for 128 tokens, and refuses more than 512.
_MIN_BYTES, _MAX_BYTES = 40, 450


def chunks(text: str) -> list[str]:
    """A sentence or so each: one vector for a long message would dilute a single fact."""
    pieces: list[str] = []
    for sentence in split_sentences(mask_secrets(text)):
        plain = " ".join(unicodedata.normalize("NFKC", sentence).split())
        length = _MAX_BYTES * len(plain) // max(1, len(plain.encode()))
        for piece in split_passages(plain, length):
            if pieces and len(pieces[-1].encode()) < _MIN_BYTES:
                piece = f"{pieces.pop()} {piece}"
            pieces.append(piece.strip())
    return list(filter(None, pieces)) or ["."]
