"""Formats recalled hits as lines to send with the user's message.

Each line quotes one message or memory and has its id, so that erasing that removes the line.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from hermesish.nlp.project_references import is_about_person, project_name
from hermesish.prompts import prompt
from hermesish.retrieval.request import Recalled, listed_key
from hermesish.schema.events import RecalledHit
from hermesish.schema.results import Hit, RelatedText, format_occasions, is_own_note
from hermesish.text import one_line

_WINDOW_SHARE, _MAX_TOKENS = 0.1, 800
_WRAPPER_TOKENS = 45
BYTES_PER_TOKEN = 3
_MIN_LINE_TOKENS, _MAX_OCCASION_TOKENS, _MAX_CITATION_TOKENS = 32, 60, 40
_WHOLE_HIT_TOKENS = 160
# Of the budget, what a list of likely occasions may take from the hits.
_LIST_SHARE, _LIST_SHARE_IF_ASKED = 0.5, 0.7
_STRAIGHT_QUOTES = str.maketrans("“”", '""')
_SPEAKERS = {"user": "the user said", "assistant": "you said"}
_RELATIONS = {
    "reply": "you said in reply",
    "earlier_reply": "just before, you said",
    "answer": "the user answered",
    "choice": "that item was",
    "later": "later, on {time:%Y-%m-%d}, {speaker}",
    "same_message": "from the same message",
}
TIMELINE, BRIEFING, OCCASION, RELATED = "timeline", "briefing", "occasion", "related"
"""The kinds of line that are not hits of their own."""


class _Line(NamedTuple):
    item: Hit | RelatedText
    prefix: str
    text: str
    excerpt: str
    """What to cut down if the text is too long."""
    suffix: str = ""

    @property
    def size(self) -> int:
        return estimate_tokens(self.prefix + self.text + self.suffix) + 2

    @property
    def min_size(self) -> int:
        return min(self.size, _MIN_LINE_TOKENS + estimate_tokens(self.suffix))

    @property
    def wanted_size(self) -> int:
        """A short hit is worth more whole than what only comes with it."""
        is_short_hit = isinstance(self.item, Hit) and self.size <= _WHOLE_HIT_TOKENS
        return self.size if is_short_hit else self.min_size

    def within(self, budget: int) -> str:
        room = budget - 2 - estimate_tokens(self.prefix + self.suffix)
        text = self.text if self.size <= budget else _truncate(self.excerpt, room)
        return self.prefix + text + self.suffix


def recall_budget(window: int) -> int:
    """The tokens that all recalled lines may take."""
    return min(int(window * _WINDOW_SHARE), _MAX_TOKENS) - _WRAPPER_TOKENS


def project_label(project: str | None, here: str) -> str:
    """So that "we use pnpm", said in another project, is not taken to be about this one."""
    if not project or project == here:
        return ""
    return f" (in another project, {one_line(project_name(project), 40)})"


def is_ranked(line: RecalledHit) -> bool:
    """The others were not chosen for their own relevance, and may be only a short excerpt."""
    return line.kind not in (TIMELINE, BRIEFING, OCCASION, RELATED)


def recalled_keys(lines: Iterable[RecalledHit]) -> frozenset[str]:
    """For `RecallOptions.recently_recalled`. A listed message can still be recalled in full."""
    kept = (line for line in lines if is_ranked(line) or line.kind == OCCASION)
    return frozenset(line.id if is_ranked(line) else listed_key(line.id) for line in kept)


def format_recall(
    found: Recalled, budget: int, project: str
) -> tuple[list[Hit], list[RecalledHit]]:
    """The hits that fit, and their lines."""
    share = _LIST_SHARE_IF_ASKED if found.asks_count else _LIST_SHARE
    reserved = _total_tokens(_format_likely_occasions(found.likely_occasions, int(budget * share)))
    hit_line = partial(_hit_line, project=project, with_dates=found.asks_count or reserved > 0)
    lines = _format_hits(found.hits, budget - reserved, hit_line)
    shown = {line.id for line in lines}
    others = [hit for hit in found.likely_occasions if hit.id not in shown]
    listed = _format_likely_occasions(others, budget - _total_tokens(lines))
    by_id = {hit.id: hit for hit in others}
    hits = [hit for hit in found.hits if hit.id in shown]
    return hits + [by_id[line.id] for line in listed[1:]], lines + listed


def _format_hits(
    hits: Sequence[Hit], budget: int, hit_line: Callable[[Hit], _Line]
) -> list[RecalledHit]:
    """Short lines are sent whole, and long ones share the rest."""
    kept = list(hits)

    def lines() -> list[_Line]:
        return _lines(kept, hit_line)

    def is_over() -> bool:
        return sum(line.min_size for line in lines()) > budget

    for index in reversed(range(len(kept))):
        if sum(line.wanted_size for line in lines()) > budget:
            kept[index] = replace(kept[index], related=_corrections(kept[index]))
    while kept[1:] and any(hit.related for hit in kept) and is_over():
        kept.pop()  # A hit is never sent without what corrects it.
    texts = zip(lines(), _fit(lines(), budget), strict=True)
    return [_logged(line.item, text) for line, text in texts]


def _format_likely_occasions(hits: Sequence[Hit], budget: int) -> list[RecalledHit]:
    """A heading, then as many of the first hits as fit, in order of time."""
    heading = prompt("likely-occasions")
    room = budget = budget - estimate_tokens(heading) - 2
    lines: list[_Line] = []
    for hit in hits:
        excerpt = _truncate(hit.snippet, _MAX_OCCASION_TOKENS)
        line = _Line(hit, f"{hit.time:%Y-%m-%d}: ", excerpt, excerpt)
        if (room := room - line.min_size) >= 0:
            lines.append(line)
    if not lines:
        return []
    lines.sort(key=lambda line: line.item.time)
    first = RecalledHit(OCCASION, heading, OCCASION, "sessions", lines[0].item.time.isoformat())
    texts = zip(lines, _fit(lines, budget), strict=True)
    return [first, *(_logged(line.item, text, OCCASION) for line, text in texts)]


def _total_tokens(lines: Iterable[RecalledHit]) -> int:
    return sum(estimate_tokens(line.line) + 2 for line in lines)


def estimate_tokens(text: str) -> int:
    """Tokens, erring on the high side. A hook cannot wait for a tokenizer to load."""
    return len(text.encode()) // BYTES_PER_TOKEN


def _hit_line(hit: Hit, project: str, with_dates: bool) -> _Line:
    text = " ".join(hit.text[:8000].split())
    if is_own_note(hit.source):
        # As a quotation that it cannot end: a note may be a clipping from any page.
        prefix = f"{hit.when}, a note in {_truncate(hit.citation, _MAX_CITATION_TOKENS)}: “"
        text, excerpt = text.translate(_STRAIGHT_QUOTES), hit.snippet.translate(_STRAIGHT_QUOTES)
        return _Line(hit, prefix, text, excerpt, "”")
    is_personal = hit.role == "user" and is_about_person(hit.text[:4000])
    label = "" if is_personal else project_label(hit.project, project)
    if hit.kind == "work":
        steps = hit.text.replace("\n", " | ")
        return _Line(hit, f"{hit.time:%Y-%m-%d}{label}, a record of work: ", steps, steps)
    speaker, suffix = _SPEAKERS.get(hit.role or "", f"a {hit.kind}"), ""
    if (hit.kind, hit.role) == ("memory", "assistant"):
        speaker = "a memory of your own work"
    if hit.subject and hit.subject.casefold() not in hit.text.casefold():
        speaker += f" about {one_line(hit.subject, 60)}"
    if hit.event:
        name = "It" if hit.event == hit.text else f"“{one_line(hit.event, 80)}”"
        suffix = f" | {name} has happened {format_occasions(hit.occasions)}"
    elif hit.occasions and with_dates:
        suffix = f" | Said in like words {format_occasions(hit.occasions)}"
    if hit.superseded_by:
        suffix += f" | Since superseded by: {one_line(hit.superseded_by, 150)}"
    return _Line(hit, f"{hit.when}{label}, {speaker}: ", text, hit.snippet, suffix)


def _related_line(related: RelatedText) -> _Line:
    speaker = _SPEAKERS.get(related.role or "", "it was noted")
    label = _RELATIONS[related.relation].format(time=related.time, speaker=speaker)
    text = " ".join(related.text.split())
    return _Line(related, f"↳ {label}: ", text, text)


def _lines(hits: Sequence[Hit], hit_line: Callable[[Hit], _Line]) -> list[_Line]:
    lines: list[_Line] = []
    for hit in hits:
        places = {(line.item.id, line.text): index for index, line in enumerate(lines)}
        own, related = hit_line(hit), list(map(_related_line, hit.related))
        is_shown = all((line.item.id, line.text) in places for line in (own, *related))
        if is_shown and hit.times == 1 and not own.suffix:  # It came with a better hit.
            index = places[hit.id, own.text]
            lines[index] = lines[index]._replace(item=hit)
        else:
            lines += [own, *related]
    return lines


def _corrections(hit: Hit) -> tuple[RelatedText, ...]:
    """The least that keeps it from misleading. A reply left out needs no correcting."""
    answers = [text for text in hit.related if text.relation == "answer"]
    later = [text for text in hit.related if text.relation == "later"]
    return (*(answers[:1] if hit.role != "user" else ()), *later[-2:])


def _fit(lines: Sequence[_Line], budget: int) -> list[str]:
    """The first short hits are sent whole, while that leaves every other line its least."""
    texts, spare = [""] * len(lines), budget - sum(line.min_size for line in lines)
    budget -= sum(estimate_tokens(line.suffix) for line in lines)
    by_size = sorted(enumerate(lines), key=lambda pair: len(pair[1].text.encode()))
    for index, line in enumerate(lines):
        if line.wanted_size == line.size and (extra := line.size - line.min_size) <= spare:
            texts[index], spare = line.within(line.size), spare - extra
            budget -= line.size - estimate_tokens(line.suffix)
            by_size.remove((index, line))
    for done, (index, line) in enumerate(by_size):
        suffix = estimate_tokens(line.suffix)
        texts[index] = line.within(budget // (len(by_size) - done) + suffix)
        budget -= estimate_tokens(texts[index]) + 2 - suffix
    return texts


def _logged(item: Hit | RelatedText, line: str, kind: str = "") -> RecalledHit:
    time = item.time.isoformat()
    if isinstance(item, RelatedText):
        return RecalledHit(item.id, line, RELATED, item.source, time)
    return RecalledHit(
        *(item.id, line, kind or item.kind, item.source, time),
        *(item.score, item.why, item.times, item.emotion),
    )


def _truncate(text: str, budget: int) -> str:
    head = text.encode()[: max(0, budget - 1) * BYTES_PER_TOKEN].decode(errors="ignore")
    return text if head == text else f"{head}…"
