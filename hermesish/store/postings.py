"""The passages that have a term, as a bitset.

FTS5 gives them one at a time, which is too slow for a common term in a long history. So whenever
a block of ids has been used up, each common term's part of it is also stored as a bitmap.
"""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping

from hermesish.store import bitsets

BLOCK_IDS = 32_768
MIN_PASSAGES_FOR_BITMAPS = 500


def read(db: sqlite3.Connection, term: str) -> int:
    query = "SELECT block, bits FROM bitmaps WHERE term = ?"
    blocks = {block: zlib.decompress(bits) for block, bits in db.execute(query, (term,))}
    count, empty = max(blocks, default=-1) + 1, bytes(BLOCK_IDS // 8)
    stored = int.from_bytes(b"".join(blocks.get(block, empty) for block in range(count)), "little")
    return stored | _from_full_text(db, term, count)


def full_blocks(db: sqlite3.Connection) -> int:
    """Ids are never used twice, so nothing is added to these."""
    row = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'documents'").fetchone()
    return int(row[0]) // BLOCK_IDS if row else 0


def common_terms(db: sqlite3.Connection) -> list[str]:
    query = "SELECT term FROM vocabulary WHERE doc >= ?"
    return [term for (term,) in db.execute(query, (MIN_PASSAGES_FOR_BITMAPS,))]


def store_bitmaps(db: sqlite3.Connection, term: str) -> None:
    """For the full blocks after the last that it has."""
    query = "SELECT coalesce(max(block) + 1, 0) FROM bitmaps WHERE term = ?"
    (first,), size = db.execute(query, (term,)).fetchone(), BLOCK_IDS // 8
    data = bitsets.to_bytes(_from_full_text(db, term, first))
    for block in range(first, full_blocks(db)):
        _save(db, term, block, int.from_bytes(data[block * size : (block + 1) * size], "little"))


def remove(db: sqlite3.Connection, terms_by_id: Mapping[int, Iterable[str]]) -> None:
    # A contentless FTS5 table needs a row's terms to delete it.
    db.executemany(
        "INSERT INTO words(words, rowid, terms) VALUES ('delete', ?, ?)",
        ((id, " ".join(terms)) for id, terms in terms_by_id.items()),
    )
    removed: dict[tuple[str, int], list[int]] = defaultdict(list)
    end = full_blocks(db) * BLOCK_IDS
    for id, terms in terms_by_id.items():
        for term in terms if id < end else ():
            removed[term, id // BLOCK_IDS].append(id % BLOCK_IDS)
    for key, ids in removed.items():
        if row := db.execute(
            "SELECT bits FROM bitmaps WHERE term = ? AND block = ?", key
        ).fetchone():
            bits = int.from_bytes(zlib.decompress(row[0]), "little")
            _save(db, *key, bits & ~bitsets.from_ids(ids))


def _save(db: sqlite3.Connection, term: str, block: int, bits: int) -> None:
    """An empty bitmap is not kept, so that an erased word leaves no row behind."""
    db.execute("DELETE FROM bitmaps WHERE term = ? AND block = ?", (term, block))
    if bits:
        data = zlib.compress(bitsets.to_bytes(bits, BLOCK_IDS // 8), 1)
        db.execute("INSERT INTO bitmaps VALUES (?, ?, ?)", (term, block, data))


def _from_full_text(db: sqlite3.Connection, term: str, first_block: int) -> int:
    # One JSON value crosses into Python several times faster than a row for each id.
    (ids,) = db.execute(
        "SELECT json_group_array(rowid) FROM words WHERE words MATCH ? AND rowid >= ?",
        (f'"{term}"', first_block * BLOCK_IDS),
    ).fetchone()
    return bitsets.from_ids(json.loads(ids))
