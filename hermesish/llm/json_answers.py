"""Reads JSON from a model's reply, which may wrap it in prose or get its syntax wrong."""

import re
from collections.abc import Iterator

from hermesish.llm.types import Json

_MAX_CHARACTERS = 200_000
_STRING = r"""[{\[,:]\s*(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_END_OF_VALUE = r"""[}\]](?!\s*[,\]}])(?=[^"'\n]{0,200}[\n{])"""


def repair_json(text: str) -> object:
    """An empty string if the text holds no JSON."""
    import json_repair

    try:
        return json_repair.loads(text[:_MAX_CHARACTERS])
    except (ValueError, RecursionError):  # It is nested too deeply.
        return ""


def find_objects(key: str, reply: str) -> list[Json] | None:
    """Each object that has text or a number under this key, at any depth, with lower-case keys.

    None if the reply holds neither such an object nor an empty list or object.
    """
    matches = list(_matches(key, repair_json(_with_commas(reply))))
    return [match for match in matches if match] if matches else None


def _with_commas(reply: str) -> str:
    """Of similar values with no comma between them, json-repair keeps only the last."""
    pattern = f"{_STRING}|({_END_OF_VALUE})"
    return re.sub(pattern, lambda match: f"{match[0]}," if match[1] else match[0], reply)


def _matches(key: str, root: object) -> Iterator[Json]:
    pending = [root]
    while pending:
        value = pending.pop()
        if value in ([], {}):
            yield {}
        elif isinstance(value, list):
            pending += reversed(value)
        elif isinstance(value, dict):
            fields = {name.lower(): field for name, field in value.items()}
            if type(fields.get(key)) in (str, int):
                yield fields | {key: str(fields[key])}
            else:
                pending += reversed(fields.values())


def get_text(item: Json, key: str) -> str:
    value = item.get(key)
    return value if isinstance(value, str) else ""
