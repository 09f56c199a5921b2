"""A digest without a model: the most informative sentences, as they were said."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hermesish.llm import tokens
from hermesish.nlp import salience
from hermesish.nlp.tokenizer import content_terms
from hermesish.schema.events import Message
from hermesish.text import lazy_pattern, mask_secrets, split_sentences

# What the user said cannot be worked out again; a reply often can.
_SPEAKER_WEIGHT = {"user": 1.0, "assistant": 0.7, "file": 0.4, "tool": 0.3}
_SAID = lazy_pattern(rf"({'|'.join(_SPEAKER_WEIGHT)}): (.*)")
_HEADING = lazy_pattern(r"#+ .*|\*\*[^*]+\*\*:?|\[\d{4}-\d\d-\d\d\]")
_LONGEST_PIECE = 300
_SHORT_MESSAGE = 100
_MOST_PIECES = 400
_NEW_SHARE, _FOCUS_SHARE = 0.3, 0.7
_MOST_CANDIDATES = 1500
_NOTEWORTHY = 1.8
_MOST_NOTES = 8


@dataclass(frozen=True, eq=False)
class _Piece:
    heading: str
    line: int
    speaker: str
    text: str
    weight: float
    terms: frozenset[str]
    size: int


def digest(previous: str, messages: Sequence[Message], budget: int, focus: str = "") -> str:
    """Update the previous digest or summary with the messages, within the budget."""
    old = list(_from_summary(previous))
    new = list(_from_messages(messages, first_line=previous.count("\n") + 1))
    chooser = _Chooser([*old, *new])
    if wanted := content_terms(focus):
        chooser.choose([it for it in [*old, *new] if it.terms & wanted], int(budget * _FOCUS_SHARE))
    # Without a share of their own, new turns could never displace the best of the old.
    chooser.choose(new, min(budget, chooser.used + int(budget * _NEW_SHARE)))
    chooser.choose([*old, *new], budget)
    while (
        tokens.count(text := _render([it for it in [*old, *new] if it in chooser.chosen])) > budget
    ):
        chooser.chosen.popitem()
    return text


def memorable_sentences(messages: Sequence[Message]) -> list[str]:
    """What the user said that should outlast the conversation."""
    own = [
        piece
        for piece in _from_messages(messages, 0)
        if piece.speaker == "user" and piece.weight >= _NOTEWORTHY
    ]
    best = sorted(own, key=lambda piece: -piece.weight)[:_MOST_NOTES]
    return [piece.text for piece in own if piece in best]


def _piece(heading: str, line: int, speaker: str, text: str) -> _Piece:
    # A line of a model's summary has no speaker, and is dense already.
    weight = salience.salience_score(text) * _SPEAKER_WEIGHT.get(speaker, 2.0)
    return _Piece(
        heading, line, speaker, text, weight, content_terms(text), tokens.count(f" {text}")
    )


def _split(text: str) -> list[str]:
    # In a short message, "it" and "there" point at the sentence before, so it stays in one piece.
    if len(text) < 1000 and "\n" not in text and tokens.count(text) <= _SHORT_MESSAGE:
        return [mask_secrets(text)] if text.strip() else []
    pieces = [
        " ".join(sentence[at : at + _LONGEST_PIECE].split())
        for sentence in split_sentences(mask_secrets(text))
        for at in range(0, len(sentence), _LONGEST_PIECE)
    ]
    if len(pieces) > _MOST_PIECES:
        pieces = pieces[: _MOST_PIECES // 2] + pieces[-_MOST_PIECES // 2 :]
    return [piece for piece in pieces if piece]


def _from_messages(messages: Sequence[Message], first_line: int) -> Iterator[_Piece]:
    for line, message in enumerate(messages, first_line):
        heading = f"[{message.created_at:%Y-%m-%d}]"
        said: list[tuple[str, str]] = [(message.role, message.text)]
        said += [("file", f"{it.path}\n{it.text}") for it in message.attachments]
        for speaker, text in said:
            yield from (_piece(heading, line, speaker, piece) for piece in _split(text))


def _from_summary(summary: str) -> Iterator[_Piece]:
    heading = ""
    for line, text in enumerate(map(str.strip, summary.split("\n"))):
        if _HEADING.fullmatch(text):
            heading = text
        else:
            said = _SAID.fullmatch(text)
            speaker, text = said.groups() if said else ("", text)
            yield from (_piece(heading, line, speaker, piece) for piece in _split(text))


class _Chooser:
    """Greedy cover: a piece is worth the rare terms that it adds, for the tokens that it takes."""

    def __init__(self, pieces: Sequence[_Piece]) -> None:
        self.chosen: dict[_Piece, None] = {}
        counts = Counter(term for piece in pieces for term in piece.terms)
        self._worth = {term: math.log(1 + len(pieces) / n) for term, n in counts.items()}
        self._opened: set[object] = set()
        self.used = 0

    def choose(self, pieces: Sequence[_Piece], budget: int) -> None:
        heap = [(-self._value(it), at, it) for at, it in enumerate(pieces) if it not in self.chosen]
        heap = heapq.nsmallest(_MOST_CANDIDATES, heap)
        while heap and self.used < budget:
            _, at, piece = heapq.heappop(heap)
            value = self._value(piece)
            if heap and value < -heap[0][0]:
                heapq.heappush(heap, (-value, at, piece))
            elif value > 0 and self.used + (cost := self._cost(piece)) <= budget:
                self.chosen[piece] = None
                self.used += cost
                self._opened |= {piece.heading, (piece.line, piece.speaker), piece.text}
                for term in piece.terms:
                    self._worth[term] /= 2

    def _value(self, piece: _Piece) -> float:
        if piece.text in self._opened:
            return 0
        # fsum, because the order of a set would otherwise change the last digit between runs.
        worth = math.fsum(self._worth[term] for term in piece.terms)
        return piece.weight * worth / (piece.size + 10)

    def _cost(self, piece: _Piece) -> int:
        heading = 0 if piece.heading in self._opened else tokens.count(piece.heading) + 1
        return piece.size + heading + (0 if (piece.line, piece.speaker) in self._opened else 2)


def _render(pieces: Sequence[_Piece]) -> str:
    lines: list[str] = []
    heading, current = "", None
    for piece in pieces:
        if piece.heading != heading:
            lines.append(heading := piece.heading)
        if (piece.line, piece.speaker) == current:
            lines[-1] += piece.text if lines[-1].endswith(tuple("。！？")) else f" {piece.text}"
        else:
            lines.append(f"{piece.speaker}: {piece.text}" if piece.speaker else piece.text)
        current = (piece.line, piece.speaker)
    return "\n".join(lines)
