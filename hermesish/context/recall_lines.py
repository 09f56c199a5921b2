"""Formats recalled hits as lines to send with the user's message."""

from collections.abc import Sequence

from hermesish.nlp import salience
from hermesish.nlp.project_references import is_about_person, project_name
from hermesish.retrieval.request import RECALLABLE
from hermesish.schema.events import RecalledHit
from hermesish.schema.results import Hit, format_occasions, is_own_note
from hermesish.store.reader import IndexReader, SearchFilter
from hermesish.text import one_line, split_sentences

_WINDOW_SHARE, _MAX_TOKENS = 0.1, 800
_WRAPPER_TOKENS = 45
BYTES_PER_TOKEN = 3
_MIN_REPLY_TOKENS = 25
_STRAIGHT_QUOTES = str.maketrans("“”", '""')
_SPEAKERS = {"user": "the user said", "assistant": "you said"}


def recall_budget(window: int) -> int:
    """The tokens that all recalled lines may take."""
    return min(int(window * _WINDOW_SHARE), _MAX_TOKENS) - _WRAPPER_TOKENS


def format_recalled_hits(
    hits: Sequence[Hit], replies: dict[str, str], budget: int, project: str = ""
) -> list[RecalledHit]:
    """Short hits are sent whole, and long ones share the rest. A question comes with its reply."""
    lines: dict[str, str] = {}
    by_size = sorted(hits, key=lambda hit: len(hit.text[:4000]) + len(replies.get(hit.id, "")))
    for done, hit in enumerate(by_size):
        share = budget // (len(hits) - done)
        lines[hit.id] = _format_hit(hit, replies.get(hit.id, ""), share, project)
        budget -= estimate_tokens(lines[hit.id]) + 2
    return [
        RecalledHit(
            *(hit.id, lines[hit.id], hit.kind, hit.source, hit.time.isoformat()),
            *(hit.score, hit.why, hit.times, hit.emotion),
        )
        for hit in hits
    ]


def project_label(project: str | None, here: str) -> str:
    """So that "we use pnpm", said in another project, is not taken to be about this one."""
    if not project or project == here:
        return ""
    return f" (in another project, {one_line(project_name(project), 40)})"


def _format_hit(hit: Hit, reply: str, budget: int, project: str) -> str:
    if is_own_note(hit.source):
        return _format_own_note(hit, budget)
    label = (
        ""
        if hit.role == "user" and is_about_person(hit.text[:4000])
        else project_label(hit.project, project)
    )
    if hit.kind == "work":
        prefix = f"{hit.time:%Y-%m-%d}{label}, a record of work: "
        return prefix + _truncate(hit.text.replace("\n", " | "), budget - estimate_tokens(prefix))
    speaker = _SPEAKERS.get(hit.role or "", f"a {hit.kind}")
    if (hit.kind, hit.role) == ("memory", "assistant"):
        speaker = "a memory of your own work"
    prefix = f"{hit.when}{label}, {speaker}: "
    newer = one_line(hit.superseded_by or "", 150)
    newer = f" | Since superseded by: {newer}" if hit.superseded_by else ""
    if hit.event:
        name = "It" if hit.event == hit.text else f"“{one_line(hit.event, 80)}”"
        newer = f" | {name} has happened {format_occasions(hit.occasions)}{newer}"
    budget -= estimate_tokens(newer)
    text = " ".join(hit.text[:8000].split())
    if estimate_tokens(prefix + text) > budget:
        text = _truncate(hit.snippet, budget - estimate_tokens(prefix))
    reply_budget = budget - estimate_tokens(prefix + text) - 4
    if reply and reply_budget >= _MIN_REPLY_TOKENS:
        text += f" | The reply: {_truncate(' '.join(reply.split()), reply_budget)}"
    return prefix + text + newer


def _format_own_note(hit: Hit, budget: int) -> str:
    """As a quotation that it cannot end: a note may be a clipping from any page."""
    prefix = f"{hit.when}, a note in {_truncate(hit.citation, budget // 2)}: "
    text, room = " ".join(hit.text.split()), budget - estimate_tokens(prefix) - 2
    if estimate_tokens(text) > room:
        text = _truncate(hit.snippet, room)
    return f"{prefix}“{text.translate(_STRAIGHT_QUOTES)}”"


def _truncate(text: str, budget: int) -> str:
    head = text.encode()[: max(0, budget - 1) * BYTES_PER_TOKEN].decode(errors="ignore")
    return text if head == text else f"{head}…"


def estimate_tokens(text: str) -> int:
    """Tokens, erring on the high side. A hook cannot wait for a tokenizer to load."""
    return len(text.encode()) // BYTES_PER_TOKEN


def replies_to_questions(
    reader: IndexReader, hits: Sequence[Hit], excluded_ids: frozenset[str], scope: SearchFilter
) -> dict[str, str]:
    """By hit id, the assistant's reply to each hit that is a question of the user's."""
    replies = {}
    for hit in hits:
        sentences = split_sentences(hit.text[-300:]) if hit.role == "user" else []
        if any(map(salience.is_question, sentences)) and (row := reader.by_key(hit.id)):
            after = reader.around(row, 0, 4, RECALLABLE)[1:]
            after = reader.rows([reply.id for reply in after[:1]], scope)
            is_reply = after and after[0].role == "assistant" and after[0].key not in excluded_ids
            if is_reply and not any(other.text.startswith(after[0].text) for other in hits):
                replies[hit.id] = after[0].text
    return replies
