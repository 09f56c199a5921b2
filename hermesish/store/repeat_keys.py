"""Keys that the user's messages share if they may say the same thing, for `memory stats`.

Working them out for a long history would take many seconds, so it is done as each is indexed.
"""

import json
import sqlite3
import zlib
from collections.abc import Collection
from heapq import nlargest
from itertools import combinations
from operator import attrgetter

from hermesish.nlp.near_duplicates import parse_statement

MAX_CHARACTERS = 400
_FEW_WORDS = 6


def add(db: sqlite3.Connection, id: int | None, text: str) -> None:
    """Any two of a short message's three rarest words. A long one would share those by chance."""
    if len(text) > MAX_CHARACTERS or not (statement := parse_statement(text)).words:
        return
    count, shared = (3, 2) if len(statement.words) <= _FEW_WORDS else (5, 5)
    rarest = sorted(word.terms for word in nlargest(count, statement.words, attrgetter("rarity")))
    groups = combinations(rarest, min(shared, len(rarest)))
    keys = {zlib.crc32(ascii((words, statement.qualifiers)).encode()) for words in groups}
    db.executemany("INSERT INTO repeat_keys VALUES (?, ?)", ((key, id) for key in keys))


def remove(db: sqlite3.Connection, ids: Collection[int]) -> None:
    db.executemany("DELETE FROM repeat_keys WHERE document = ?", ((id,) for id in ids))


def largest_groups(db: sqlite3.Connection, limit: int) -> list[list[int]]:
    """The ids of the passages that share a key, for the keys that the most passages have."""
    rows = db.execute(
        "SELECT json_group_array(document) FROM repeat_keys WHERE key IN (SELECT key FROM "
        "repeat_keys GROUP BY key HAVING count(*) > 1 ORDER BY count(*) DESC, key LIMIT ?) "
        "GROUP BY key",
        (limit,),
    )
    return [json.loads(ids) for (ids,) in rows]
