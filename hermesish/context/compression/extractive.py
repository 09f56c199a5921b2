"""A digest without a model: the most informative sentences, verbatim."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct

from hermesish.context.pasted_text import split_pasted
from hermesish.llm import tokens
from hermesish.nlp import salience
from hermesish.nlp.detail import detail_weight, names_in
from hermesish.nlp.tokenizer import content_terms
from hermesish.schema.events import Message
from hermesish.text import lazy_pattern, mask_secrets, split_sentences

# A reply can often be regenerated, but what the user said cannot.
_SPEAKER_WEIGHT = {"user": 1.0, "assistant": 0.7, "file": 0.4, "tool": 0.3}
_SUMMARY_WEIGHT = 3.0
_SPEAKER_LINE = lazy_pattern(rf"({'|'.join(_SPEAKER_WEIGHT)}): (.*)")
_HEADING = lazy_pattern(r"#+ .*|\*\*[^*]+\*\*:?|\[\d{4}-\d\d-\d\d\]")
_PIECE = lazy_pattern("(?s).{1,300}")
_MAX_UNSPLIT_TOKENS = 100
_MAX_PIECES = 400
_NEW_SHARE, _FOCUS_SHARE, _NAMES_SHARE = 0.08, 0.7, 0.05
_NAMES_LABEL = "Also mentioned: "
_MAX_CANDIDATES = 1500
_MIN_NOTE_WEIGHT = 1.8
_MAX_NOTES = 8


class _Piece(Struct, frozen=True, eq=False):
    """A sentence, or a whole short message."""

    heading: str
    line: int
    speaker: str
    text: str
    weight: float
    terms: frozenset[str]
    size: int


def digest(previous: str, messages: Sequence[Message], budget: int, focus: str = "") -> str:
    """Update the previous digest or summary with the messages, within the budget."""
    previous, _, earlier_names = previous.partition(f"\n{_NAMES_LABEL}")
    earlier_names, _, rest = earlier_names.partition("\n")
    old = list(_from_summary(previous := f"{previous}\n{rest}"))
    new = list(_from_messages(messages, first_line=previous.count("\n") + 1))
    pieces = [*old, *new]
    selector = _Selector(pieces)
    if focus_terms := content_terms(focus):
        on_topic = [piece for piece in pieces if piece.terms & focus_terms]
        selector.select(on_topic, int(budget * _FOCUS_SHARE))
    # Without a share of their own, new turns could never displace the best of the old.
    selector.select(new, budget, enough=selector.used + int(budget * _NEW_SHARE))
    selector.select(pieces, budget - (names_budget := int(budget * _NAMES_SHARE)))
    names = _names_left_out(pieces, selector.selected, earlier_names.split(", "), names_budget)
    selector.select(pieces, budget - tokens.count(_names_line(names)))
    while True:
        text = _render(filter(selector.selected.__contains__, pieces))
        text += _names_line([name for name in names if name not in text]) if text else ""
        if tokens.count(text) <= budget:
            return text
        selector.selected.popitem()


def _names_left_out(
    pieces: Sequence[_Piece], selected: Collection[_Piece], earlier: Sequence[str], budget: int
) -> list[str]:
    """A few tokens each, they tell the model what it can search for. The newest come first."""
    spoken = (piece for piece in reversed(pieces) if piece.speaker in ("user", "assistant"))
    found = [name for piece in spoken if piece not in selected for name in names_in(piece.text)]
    quoted = "\n".join(piece.text for piece in selected)
    names, budget = [], budget - tokens.count(_NAMES_LABEL)
    for name in dict.fromkeys([*found, *earlier]):
        if (
            budget > 0
            and name not in quoted
            and (budget := budget - tokens.count(f", {name}")) >= 0
        ):
            names.append(name)
    return names


def _names_line(names: Sequence[str]) -> str:
    return f"\n{_NAMES_LABEL}{', '.join(names)}" if names else ""


def memorable_sentences(messages: Sequence[Message]) -> list[str]:
    """What the user said that should outlast the conversation."""
    own = (split_pasted(message)[0] for message in messages if message.role == "user")
    scores = {text: salience.salience_score(text) for whole in own for text in _split(whole)}
    candidates = [text for text, score in scores.items() if score >= _MIN_NOTE_WEIGHT]
    best = sorted(candidates, key=lambda text: -scores[text])[:_MAX_NOTES]
    return [text for text in candidates if text in best]


def _pieces(heading: str, line: int, speaker: str, whole: str) -> Iterator[_Piece]:
    for text in _split(whole):
        weight = detail_weight(text) * _speaker_weight(speaker, text)
        size = tokens.count(f" {text}")
        yield _Piece(heading, line, speaker, text, weight, content_terms(text), size)


def _speaker_weight(speaker: str, text: str) -> float:
    if speaker == "assistant" and salience.PERSONAL.search(text):
        return 1.0  # What it tells of its own doings cannot be regenerated.
    # A line of a model's summary has no speaker, and is dense already.
    return _SPEAKER_WEIGHT.get(speaker, _SUMMARY_WEIGHT)


def _split(text: str) -> list[str]:
    # In a short message, "it" and "there" point at the sentence before, so it stays in one piece.
    if len(text) < 1000 and "\n" not in text and tokens.count(text) <= _MAX_UNSPLIT_TOKENS:
        return [mask_secrets(text)] if text.strip() else []
    sentences = split_sentences(mask_secrets(text))
    pieces = [" ".join(cut.split()) for line in sentences for cut in _PIECE.findall(line)]
    if len(pieces) > _MAX_PIECES:
        pieces = pieces[: _MAX_PIECES // 2] + pieces[-_MAX_PIECES // 2 :]
    return [piece for piece in pieces if piece]


def _from_messages(messages: Sequence[Message], first_line: int) -> Iterator[_Piece]:
    for line, message in enumerate(messages, first_line):
        heading = f"[{message.created_at:%Y-%m-%d}]"
        own, pasted = split_pasted(message)
        yield from _pieces(heading, line, message.role, own)
        yield from _pieces(heading, line, "file", pasted)
        for file in message.attachments:
            yield from _pieces(heading, line, "file", f"{file.path}\n{file.text}")


def _from_summary(summary: str) -> Iterator[_Piece]:
    heading = ""
    for line, text in enumerate(map(str.strip, summary.split("\n"))):
        if _HEADING.fullmatch(text):
            heading = text
        else:
            match = _SPEAKER_LINE.fullmatch(text)
            yield from _pieces(heading, line, *(match.groups() if match else ("", text)))


class _Selector:
    """Greedy selection. A piece scores by the rare terms that it adds per token."""

    def __init__(self, pieces: Sequence[_Piece]) -> None:
        self.selected: dict[_Piece, None] = {}
        counts = Counter(term for piece in pieces for term in piece.terms)
        self._term_weights = {term: math.log(1 + len(pieces) / n) for term, n in counts.items()}
        self._included: set[object] = set()
        """The headings, speaker labels and texts that the digest has already."""
        self.used = 0

    def select(self, pieces: Sequence[_Piece], budget: int, enough: float = math.inf) -> None:
        """Fills the budget, or stops once `enough` tokens are used."""
        remaining = (piece for piece in pieces if piece not in self.selected)
        heap = [(-self._score(piece), index, piece) for index, piece in enumerate(remaining)]
        heap = heapq.nsmallest(_MAX_CANDIDATES, heap)
        while heap and self.used < min(budget, enough):
            _, index, piece = heapq.heappop(heap)
            score = self._score(piece)
            if heap and score < -heap[0][0]:
                heapq.heappush(heap, (-score, index, piece))
            elif score > 0 and self.used + (cost := self._cost(piece)) <= budget:
                self.selected[piece] = None
                self.used += cost
                self._included |= {piece.heading, (piece.line, piece.speaker), piece.text}
                for term in piece.terms:
                    self._term_weights[term] /= 2

    def _score(self, piece: _Piece) -> float:
        if piece.text in self._included:
            return 0
        # fsum, because the order of a set would otherwise change the last digit between runs.
        novelty = math.fsum(self._term_weights[term] for term in piece.terms)
        # The square root, because a message twice as long seldom tells twice as much.
        return piece.weight * math.sqrt(novelty) / (piece.size + 5)

    def _cost(self, piece: _Piece) -> int:
        heading = 0 if piece.heading in self._included else tokens.count(piece.heading) + 1
        return piece.size + heading + (0 if (piece.line, piece.speaker) in self._included else 2)


def _render(pieces: Iterable[_Piece]) -> str:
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
