"""Search over messages and Markdown, for text as it is typed."""

from hermesish.memory.snippet import snippet
from hermesish.records import Hit
from hermesish.store.index import Reader, Row
from hermesish.store.terms import fold, is_filler, terms

_MAX_TERMS = 64


def search(reader: Reader, query: str, k: int) -> list[Hit]:
    literal = fold(" ".join(query.split()))
    every = list(dict.fromkeys(terms(query)))
    wanted = ([term for term in every if not is_filler(term)] or every)[:_MAX_TERMS]
    found = reader.matching(wanted, max(200, 2 * k)) if wanted else []
    if not found and literal:
        found = [(row, 1.0) for row in reader.containing(query.strip(), 2 * k)]
    best = max((score for _, score in found), default=1.0)
    scored: dict[str, tuple[dict[str, float], Row]] = {}
    for row, score in sorted(found, key=lambda pair: pair[0].source):
        why = {"words": score / best, "as_typed": float(literal in fold(row.text))}
        scored.setdefault(row.key, (why, row))  # A fork repeats a message under the same key.
    ranked = sorted(scored.values(), key=lambda it: (sum(it[0].values()), it[1].time), reverse=True)
    return [_hit(row, why, wanted, literal) for why, row in ranked[:k]]


def _hit(row: Row, why: dict[str, float], wanted: list[str], literal: str) -> Hit:
    text, highlights = snippet(row.text, wanted, literal)
    return Hit(
        id=row.key,
        text=row.text,
        snippet=text,
        highlights=highlights,
        kind=row.kind,
        role=row.role,
        session=row.session,
        source=row.source,
        time=row.time,
        score=sum(why.values()),
        why=why,
    )
