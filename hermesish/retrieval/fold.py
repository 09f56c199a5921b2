"""Déjà vu: every time that a thing was said, and how many occasions that makes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from hermesish.memory.state import OCCURRENCE_GAP_SECONDS, MemoryState
from hermesish.nlp import near_duplicates
from hermesish.nlp.near_duplicates import Statement, is_near_duplicate, parse_statement
from hermesish.nlp.rarity import Word, matched_rarity, total_rarity
from hermesish.nlp.tokenizer import tokenize
from hermesish.schema.events import parse_timestamp
from hermesish.store.reader import IndexReader, Passage, SearchFilter
from hermesish.text import split_sentences

if TYPE_CHECKING:
    from hermesish.retrieval.embeddings.vector_query import VectorQuery


_LEAST_SHARE, _MOST_WORDS = 0.49, 0.7
_MOST_SENTENCES = 12


def repeats_of(
    reader: IndexReader,
    head: Passage,
    scope: SearchFilter,
    likeness: "VectorQuery | None",
    about: Sequence[Word] = (),
) -> list[Passage]:
    """All passages that say what this one says; or what it says about these words."""
    whole = parse_statement(head.text)
    gist = _gist(head.text, about) or whole
    like_it = likeness.to(head.digest) if likeness else None
    shares = _sharing_words(reader, gist)
    # A much longer text can only hold it as a sentence, and half of the words are no sign of that.
    longest = 2 * len(gist.terms) + 6
    briefs = reader.passage_infos(shares, scope)
    rows = reader.rows(
        it.id for it in briefs if it.length <= longest or shares[it.id] >= _MOST_WORDS
    )
    near = set(like_it.all_above(near_duplicates.CLOSE_COSINE) if like_it else ())
    rows += reader.with_digests({head.digest, *near}, scope)
    cosines = like_it.cosines(row.digest for row in rows) if like_it else {}
    verdicts = {head.digest: True}
    for row in rows:
        if row.digest not in verdicts:
            cosine = cosines.get(row.digest)
            is_alike = row.digest in near or _shares_enough(whole, row.text)
            verdicts[row.digest] = (
                is_alike and is_near_duplicate(whole, parse_statement(row.text), cosine)
            ) or _holds(row.text, gist, gist is whole)
    return list({row.id: row for row in [head, *rows] if verdicts[row.digest]}.values())


def _gist(text: str, about: Sequence[Word]) -> Statement | None:
    """The one sentence of a longer message that the cue is about, if there is one."""
    parts = [parse_statement(it) for it in split_sentences(text)[:_MOST_SENTENCES]]
    if len(parts) < 2 or not about:
        return None
    best = max(parts, key=lambda it: matched_rarity(about, it.terms))
    return best if matched_rarity(about, best.terms) >= 0.6 * total_rarity(about) else None


def _holds(text: str, gist: Statement, compared_whole: bool) -> bool:
    parts = split_sentences(text)[:_MOST_SENTENCES]
    if len(gist.words) < 2 or (compared_whole and len(parts) < 2):
        return False
    return any(
        is_near_duplicate(gist, parse_statement(it)) for it in parts if _shares_enough(gist, it)
    )


def _shares_enough(wanted: Statement, text: str) -> bool:
    """A quick test that most texts fail, before the full comparison."""
    return matched_rarity(wanted.words, set(tokenize(text))) >= _LEAST_SHARE * total_rarity(
        wanted.words
    )


def _sharing_words(reader: IndexReader, wanted: Statement) -> dict[int, float]:
    shares: dict[int, float] = defaultdict(float)
    least, left = _LEAST_SHARE * total_rarity(wanted.words), total_rarity(wanted.words)
    for word in sorted(wanted.words, key=lambda it: min(map(reader.count, it.terms))):
        # Once the words that are left cannot make up the share, they only add to what is found.
        ids = reader.ids_with_terms(*word.terms)
        for id in ids if left >= least else shares.keys() & ids:
            shares[id] += word.rarity
        left -= word.rarity
    total = total_rarity(wanted.words)
    return {id: share / total for id, share in shares.items() if share >= least}


def as_said(
    rows: Iterable[Passage], memory_state: MemoryState, scope: SearchFilter
) -> Iterator[Passage]:
    """A memory stands for each time that it was said, even where that session is gone."""
    for row in rows:
        if row.key not in memory_state.memories:
            yield row
            continue
        for number, it in enumerate(memory_state.memories[row.key].occurrences):
            epoch = parse_timestamp(it.time).timestamp()
            if scope.until is None or epoch <= scope.until:
                yield row._replace(
                    key=it.source or f"{row.key}.{number}",
                    source=f"sessions/{it.session or '-'}.jsonl",
                    epoch=epoch,
                    iso_time=parse_timestamp(it.time).isoformat(),
                )


def occasions(rows: Iterable[Passage]) -> list[datetime]:
    """When it came up, oldest first. Forks, echoes of a recall and notes of a chat are copies."""
    each = {row.key: row for row in sorted(rows, key=lambda it: it.source, reverse=True)}.values()
    said = [row for row in each if row.session and not row.echo]
    last: dict[str, float] = {}
    found = []
    for row in sorted(said or [it for it in each if it.kind == "note"], key=lambda it: it.epoch):
        if row.source not in last or row.epoch - last[row.source] > OCCURRENCE_GAP_SECONDS:
            found.append(row.time)
        last[row.source] = row.epoch
    return found
