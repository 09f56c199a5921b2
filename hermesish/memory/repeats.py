"""Déjà vu: every time that a thing was said, and how many occasions that makes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from hermesish.events import moment_of
from hermesish.memory import sameness
from hermesish.memory.ledger import Ledger
from hermesish.memory.sameness import Statement, says_the_same, statement
from hermesish.memory.words import Word, matched, weight
from hermesish.store.reader import Reader, Row, Scope
from hermesish.store.terms import terms
from hermesish.text import sentences

if TYPE_CHECKING:
    from hermesish.memory.likeness import Likeness

OCCASION_GAP = 6 * 3600
"""In one session, the same thing after this many seconds is a new occasion."""

_LEAST_SHARE, _MOST_WORDS = 0.49, 0.7
_MOST_SENTENCES = 12


def repeats_of(
    reader: Reader, head: Row, scope: Scope, likeness: "Likeness | None", about: Sequence[Word] = ()
) -> list[Row]:
    """All passages that say what this one says; or what it says about these words."""
    whole = statement(head.text)
    gist = _gist(head.text, about) or whole
    like_it = likeness.to(head.digest) if likeness else None
    shares = _sharing_words(reader, gist)
    # A much longer text can only hold it as a sentence, and half of the words are no sign of that.
    longest = 2 * len(gist.terms) + 6
    briefs = reader.briefs(shares, scope)
    rows = reader.rows(
        it.id for it in briefs if it.length <= longest or shares[it.id] >= _MOST_WORDS
    )
    near = set(like_it.all_above(sameness.CLOSE_COSINE) if like_it else ())
    rows += reader.with_digests({head.digest, *near}, scope)
    cosines = like_it.cosines(row.digest for row in rows) if like_it else {}
    verdicts = {head.digest: True}
    for row in rows:
        if row.digest not in verdicts:
            cosine = cosines.get(row.digest)
            is_alike = row.digest in near or _shares_enough(whole, row.text)
            verdicts[row.digest] = (
                is_alike and says_the_same(whole, statement(row.text), cosine)
            ) or _holds(row.text, gist, gist is whole)
    return list({row.id: row for row in [head, *rows] if verdicts[row.digest]}.values())


def _gist(text: str, about: Sequence[Word]) -> Statement | None:
    """The one sentence of a longer message that the cue is about, if there is one."""
    parts = [statement(it) for it in sentences(text)[:_MOST_SENTENCES]]
    if len(parts) < 2 or not about:
        return None
    best = max(parts, key=lambda it: matched(about, it.terms))
    return best if matched(about, best.terms) >= 0.6 * weight(about) else None


def _holds(text: str, gist: Statement, compared_whole: bool) -> bool:
    parts = sentences(text)[:_MOST_SENTENCES]
    if len(gist.words) < 2 or (compared_whole and len(parts) < 2):
        return False
    return any(says_the_same(gist, statement(it)) for it in parts if _shares_enough(gist, it))


def _shares_enough(wanted: Statement, text: str) -> bool:
    """A quick test that most texts fail, before the full comparison."""
    return matched(wanted.words, set(terms(text))) >= _LEAST_SHARE * weight(wanted.words)


def _sharing_words(reader: Reader, wanted: Statement) -> dict[int, float]:
    shares: dict[int, float] = defaultdict(float)
    least, left = _LEAST_SHARE * weight(wanted.words), weight(wanted.words)
    for word in sorted(wanted.words, key=lambda it: min(map(reader.count, it.terms))):
        # Once the words that are left cannot make up the share, they only add to what is found.
        ids = reader.holding(*word.terms)
        for id in ids if left >= least else shares.keys() & ids:
            shares[id] += word.rarity
        left -= word.rarity
    total = weight(wanted.words)
    return {id: share / total for id, share in shares.items() if share >= least}


def as_said(rows: Iterable[Row], ledger: Ledger, scope: Scope) -> Iterator[Row]:
    """A memory stands for each time that it was said, even where that session is gone."""
    for row in rows:
        if row.key not in ledger.memories:
            yield row
            continue
        for number, it in enumerate(ledger.memories[row.key].occasions):
            epoch = moment_of(it.time).timestamp()
            if scope.until is None or epoch <= scope.until:
                yield row._replace(
                    key=it.source or f"{row.key}.{number}",
                    source=f"sessions/{it.session or '-'}.jsonl",
                    epoch=epoch,
                    iso_time=moment_of(it.time).isoformat(),
                )


def occasions(rows: Iterable[Row]) -> list[datetime]:
    """When it came up, oldest first. Forks, echoes of a recall and notes of a chat are copies."""
    each = {row.key: row for row in sorted(rows, key=lambda it: it.source, reverse=True)}.values()
    said = [row for row in each if row.session and not row.echo]
    last: dict[str, float] = {}
    found = []
    for row in sorted(said or [it for it in each if it.kind == "note"], key=lambda it: it.epoch):
        if row.source not in last or row.epoch - last[row.source] > OCCASION_GAP:
            found.append(row.time)
        last[row.source] = row.epoch
    return found
