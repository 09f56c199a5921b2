"""Puts the record of a turn's work in the place of the message that asked for that work."""

from collections.abc import Sequence
from dataclasses import replace

from hermesish.schema.results import Hit
from hermesish.store.reader import IndexReader, SearchFilter
from hermesish.store.work.records import RECORD_SUFFIX


def with_their_records(message_ids: frozenset[str]) -> frozenset[str]:
    return message_ids | {id + RECORD_SUFFIX for id in message_ids}


def with_their_messages(keys: frozenset[str]) -> frozenset[str]:
    return keys | {key.removesuffix(RECORD_SUFFIX) for key in keys}


def prefer_records(reader: IndexReader, hits: Sequence[Hit], scope: SearchFilter) -> list[Hit]:
    """A record quotes only the start of a long message, so that stays unless work is asked of."""
    keys = (hit.id + RECORD_SUFFIX for hit in hits if hit.role == "user")
    records = {row.key: reader.full_document(row).text for row in reader.with_keys(keys, scope)}
    unique: dict[str, Hit] = {}
    for hit in hits:
        text = records.get(key := hit.id + RECORD_SUFFIX, "")
        if text and (scope.all_work or " ".join(hit.text.split()) in text):
            record = replace(hit, id=key, kind="work", role=None, text=text, highlights=())
            unique.setdefault(key, replace(record, snippet=" | ".join(text.split("\n"))))
        else:
            unique.setdefault(hit.id, hit)
    return list(unique.values())
