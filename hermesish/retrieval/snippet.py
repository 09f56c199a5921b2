"""The part of a text that shows why it matched."""

import unicodedata
from collections.abc import Collection

from hermesish.nlp.tokenizer import normalize, term_spans

Span = tuple[int, int]
_LENGTH = 200


def snippet(text: str, wanted: Collection[str], literal: str = "") -> tuple[str, tuple[Span, ...]]:
    """One line of the text, and the spans of it to highlight."""
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    matches = _matches(line, wanted, literal)
    start = 0
    if len(line) > _LENGTH and matches:

        def variety(first: int) -> int:
            end = matches[first][1] + _LENGTH * 3 // 4
            return len({term for term, at, _ in matches[first : first + 50] if at < end})

        anchor = matches[max(range(min(len(matches), 500)), key=variety)][1]
        start = max(0, min(anchor - _LENGTH // 4, len(line) - _LENGTH))
        if start and (space := line.find(" ", start, anchor)) >= 0:
            start = space + 1
    end = min(len(line), start + _LENGTH)
    lead = "…" if start else ""
    shift = len(lead) - start
    spans: list[Span] = []
    for _, left, right in matches:
        if start <= left and right <= end:
            if spans and left + shift <= spans[-1][1]:
                spans[-1] = (spans[-1][0], max(spans[-1][1], right + shift))
            else:
                spans.append((left + shift, right + shift))
    return lead + line[start:end] + ("…" if end < len(line) else ""), tuple(spans)


def _matches(line: str, wanted: Collection[str], literal: str) -> list[tuple[str, int, int]]:
    folded = normalize(line)
    found = [span for span in term_spans(folded) if span[0] in wanted]
    if literal and (at := folded.find(literal)) >= 0:
        found = sorted([*found, (literal, at, at + len(literal))], key=lambda span: span[1])
    if len(folded) == len(line):
        return found
    # Folding changed the length, as with ﬁ or ｶﾞ, so map positions back through each prefix.
    origin: list[int] = []
    for at, character in enumerate(line):
        if character not in "ﾞﾟ":
            origin += [at] * len(normalize(character))
    origin += [len(line)] * (len(folded) + 1 - len(origin))
    return [(term, origin[a], max(origin[b], origin[a] + 1)) for term, a, b in found]
