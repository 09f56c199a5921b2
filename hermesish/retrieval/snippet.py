"""The part of a text that shows why it matched."""

import unicodedata
from collections.abc import Collection

from hermesish.nlp.tokenizer import normalize, term_spans

Span = tuple[int, int]
_MAX_LENGTH = 200


def snippet(text: str, terms: Collection[str], phrase: str) -> tuple[str, tuple[Span, ...]]:
    """One line of the text, and the spans of it to highlight."""
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    matches = _matches(line, terms, phrase)
    start = 0
    if len(line) > _MAX_LENGTH and matches:

        def distinct_terms(first: int) -> int:
            end = matches[first][1] + _MAX_LENGTH * 3 // 4
            return len({term for term, index, _ in matches[first : first + 50] if index < end})

        anchor = matches[max(range(min(len(matches), 500)), key=distinct_terms)][1]
        start = max(0, min(anchor - _MAX_LENGTH // 4, len(line) - _MAX_LENGTH))
        if start and (space := line.find(" ", start, anchor)) >= 0:
            start = space + 1
    end = min(len(line), start + _MAX_LENGTH)
    ellipsis = "…" if start else ""
    shift = len(ellipsis) - start
    spans: list[Span] = []
    for _, left, right in matches:
        if start <= left and right <= end:
            if spans and left + shift <= spans[-1][1]:
                spans[-1] = (spans[-1][0], max(spans[-1][1], right + shift))
            else:
                spans.append((left + shift, right + shift))
    return ellipsis + line[start:end] + ("…" if end < len(line) else ""), tuple(spans)


def _matches(line: str, terms: Collection[str], phrase: str) -> list[tuple[str, int, int]]:
    normalized = normalize(line)
    found = [span for span in term_spans(normalized) if span[0] in terms]
    if phrase and (index := normalized.find(phrase)) >= 0:
        found = sorted([*found, (phrase, index, index + len(phrase))], key=lambda span: span[1])
    if len(normalized) == len(line):
        return found
    # Normalizing changed the length, as with ﬁ or ｶﾞ, so map positions back through each prefix.
    origin: list[int] = []
    for index, character in enumerate(line):
        if character not in "ﾞﾟ":
            origin += [index] * len(normalize(character))
    origin += [len(line)] * (len(normalized) + 1 - len(origin))
    return [(term, origin[a], max(origin[b], origin[a] + 1)) for term, a, b in found]
