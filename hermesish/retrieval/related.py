"""The last stage of recall: gives each hit the texts without which it could mislead.

A reply comes with the user's answer to it, and a statement with what may have changed it since.
"""

import dataclasses
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hermesish.nlp import salience
from hermesish.nlp.answers import chosen_items, is_choice, is_objection, responds_to
from hermesish.nlp.tokenizer import normalize_line
from hermesish.retrieval.query import is_pleasantry, is_request
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.updates import find_updates
from hermesish.schema.results import Hit, RelatedText, Relation
from hermesish.store.reader import Passage
from hermesish.store.work.records import RECORD_SUFFIX
from hermesish.text import split_sentences

_WHOLE_CHARACTERS = 400
_MAX_ANSWERS = 2


def with_related(context: QueryContext, hits: Sequence[Hit]) -> list[Hit]:
    return [
        dataclasses.replace(hit, related=(*hit.related, *dict.fromkeys(_related(context, hit))))
        for hit in hits
    ]


def with_later_statements(context: QueryContext, hit: Hit) -> Hit:
    """Only what may have changed the part in its snippet."""
    rows = context.reader.with_keys([hit.id]) if hit.kind != "core" else []
    part = dataclasses.replace(hit, text=hit.snippet)
    return dataclasses.replace(
        hit, related=tuple(_updates(context, rows[0], part, set())) if rows else ()
    )


def related_text(row: Passage, relation: Relation, text: str | None = None) -> RelatedText:
    return RelatedText(row.key, relation, text or row.text, row.role, row.source, row.time)


def _related(context: QueryContext, hit: Hit) -> Iterator[RelatedText]:
    # A record of work is corrected by the answer to the turn that it records.
    rows = context.reader.with_keys([hit.id.removesuffix(RECORD_SUFFIX)])
    if not (row := next((row for row in rows if row.source == hit.source), None)):
        return
    exchange = list(_exchange(context, row, hit)) if row.kind == "message" else []
    yield from (text for text in exchange if text.id not in context.excluded_keys)
    if row.role == "assistant" and (prompt := _adjacent(context, row, "user", -1)):
        # "Priya sounds like a good manager" is outdated along with the message that it answers.
        yield from _successors(context, prompt.key, hit)
    yield from _successors(context, row.key, hit)
    if not hit.superseded_by and hit.kind != "work":
        yield from _updates(context, row, hit, {text.id for text in exchange})


def _updates(
    context: QueryContext, row: Passage, hit: Hit, known: set[str]
) -> Iterator[RelatedText]:
    state = context.memory_state
    known |= {memory.id for memory in state.by_source_message.get(row.key, ())}
    if memory := state.memories.get(row.key):
        known |= {said.source or "" for said in memory.occurrences}
    others = replace(context, excluded_keys=context.excluded_keys | known)
    text = hit.text if len(hit.text) <= _WHOLE_CHARACTERS else hit.snippet
    for update in find_updates(others, row, text):
        is_short = len(update.row.text) <= _WHOLE_CHARACTERS // 2
        yield related_text(update.row, "later", None if is_short else update.sentence)


def _successors(context: QueryContext, message_id: str, hit: Hit) -> Iterator[RelatedText]:
    """What has superseded the memories that were drawn from a message."""
    for memory in context.memory_state.by_source_message.get(message_id, ()):
        current = memory.current(context.scope.until)
        is_outdated = current is not memory and current.stored.source != message_id
        if is_outdated and current.stored.text != hit.superseded_by:
            for row in context.reader.with_keys([current.id]):
                yield related_text(row, "later")


def _exchange(context: QueryContext, row: Passage, hit: Hit) -> Iterator[RelatedText]:
    if row.role == "assistant":
        yield from _answers(context, row)
        return
    before = _adjacent(context, row, "assistant", -1)
    if before and before.place == row.place - 1 and is_choice(row.text):
        yield from _choices(context, row, before) or [related_text(before, "earlier_reply")]
    reply = _reply(context, row)
    if reply and (hit.kind == "work" or context.reader.rows([reply.id], context.scope)):
        answers = list(_answers(context, reply))
        is_settled = any(is_objection(one.text) or is_choice(one.text) for one in answers[:1])
        query = context.query
        # What the user says of themselves in passing is not what the reply is about.
        is_asked = _asks(row.text) and "profile" not in hit.why
        is_wanted = is_asked or query.refers_to_past or query.role == "assistant"
        if is_settled or (is_wanted and hit.kind != "work"):
            yield related_text(reply, "reply")
            yield from answers


def _answers(context: QueryContext, reply: Passage, depth: int = 1) -> Iterator[RelatedText]:
    """The user's answer. After an objection, also the new reply and the answer to that."""
    answer = _adjacent(context, reply, "user", 1)
    if not answer or not responds_to(answer.text, reply.text):
        return
    objects = is_objection(answer.text)
    if is_pleasantry(normalize_line(answer.text)) and not (objects or is_choice(answer.text)):
        return
    yield related_text(answer, "answer")
    yield from _choices(context, answer, reply)
    if objects and depth < _MAX_ANSWERS and (revised := _reply(context, answer)):
        yield related_text(revised, "reply")
        yield from _answers(context, revised, depth + 1)


def _choices(context: QueryContext, answer: Passage, reply: Passage) -> list[RelatedText]:
    items = chosen_items(answer.text, context.reader.full_document(reply).text)
    return [related_text(reply, "choice", " / ".join(items))] if items else []


def _reply(context: QueryContext, message: Passage) -> Passage | None:
    """The last one of the turn: those before it only announce tool calls."""
    next_message = _adjacent(context, message, "user", 1)
    end = next_message or message._replace(place=2**31)
    reply = _adjacent(context, end, "assistant", -1)
    return reply if reply and reply.place > message.place else None


def _adjacent(context: QueryContext, row: Passage, role: str, step: int) -> Passage | None:
    """In any project: where a reply may be shown, so must its correction."""
    scope = replace(context.scope, role=role, projects=())
    return context.reader.nearest_message(row, scope, after=step > 0)


def _asks(text: str) -> bool:
    sentences = split_sentences(text[-300:])
    return any(salience.is_question(one) or is_request(normalize_line(one)) for one in sentences)
