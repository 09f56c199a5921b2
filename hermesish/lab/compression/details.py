"""Finds the details in a message that cannot be guessed: paths, commands, ids, names, facts."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from hermesish.nlp import salience
from hermesish.nlp.rarity import content_words
from hermesish.schema.events import Message, ToolCall
from hermesish.text import KANJI, lazy_pattern, mask_secrets, split_sentences

_MAX_CHARACTERS = 4000
_MAX_DETAIL_CHARACTERS = 200
# A model needs no reminder of `ls` or `git status`.
_MIN_COMMAND_CHARACTERS = 12
_RARE_WORD, _RARE_PAIR = 9.0, 12.0

_ADDRESS = lazy_pattern(r"\w+://")
_CODE_NAME = lazy_pattern(
    r"\b(?:[A-Za-z][a-z0-9]{1,30}(?:[A-Z][a-z0-9]{1,30}){1,8}"
    r"|(?=[\d-]{0,35}[a-f])(?=[a-f-]{0,35}\d)[\da-f][\da-f-]{5,62}[\da-f])\b",
    re.ASCII,
)
_NUMBER = lazy_pattern(
    r"(?:\d[\d,.]{0,20}[年月日時分円万千本個人件回歳枚冊台]){1,4}"
    r"|(?<![\w.-])(?:\d[\d,:.]{1,20}\d(?![\w-])|\d{2,20}(?:%| ?[a-z]{2,12}\b))",
    re.ASCII,
)
_JAPANESE_COMPOUND = lazy_pattern(f"(?<![{KANJI}\\d])[{KANJI}]{{3,12}}")
_WORD = lazy_pattern(r"\b[a-z]{3,30}\b")
# Alone, a rare word counts only where a noun would stand. That leaves out "stoked" and "huh".
_NOUN = lazy_pattern(
    r"\b(?:an?|the|my|y?our|his|her|their|to|of|on|with|for) ([a-z]{4,30})\b", re.I
)


class Detail(NamedTuple):
    kind: str
    text: str
    sentence: str
    """The sentence, command or line of code in which it stands."""


def details_of(message: Message) -> list[Detail]:
    """Those that its writer used, each once. Secrets are never among them."""
    found = [detail for call in message.tool_calls for detail in _in_call(call)]
    for sentence in split_sentences(_prepared(message.text)):
        found += _without_overlaps([*_in_code(sentence), *_in_prose(sentence)])
    usable = (
        detail
        for detail in reversed(found)
        if 2 <= len(detail.text) <= _MAX_DETAIL_CHARACTERS and "[secret]" not in detail.text
    )
    return list({detail.text: detail for detail in usable}.values())[::-1]


def argument_texts(arguments: str) -> dict[str, str]:
    """A tool call's arguments without JSON's escapes."""
    with suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(arguments, strict=False), dict):
            return {name: str(value) for name, value in values.items()}
    return {"": arguments}


def _prepared(text: str) -> str:
    """Masked before it is cut: a key that has been cut short is no longer recognised."""
    masked = mask_secrets(text[: 2 * _MAX_CHARACTERS])[:_MAX_CHARACTERS]
    return unicodedata.normalize("NFKC", masked)


def _in_call(call: ToolCall) -> Iterator[Detail]:
    for name, value in argument_texts(call.arguments).items():
        text = _prepared(value).strip()
        if name.endswith("path"):
            yield Detail("path", text, f"{call.name} {text}")
            continue
        if name == "command" and len(text) >= _MIN_COMMAND_CHARACTERS:
            yield Detail("command", text, f"{call.name} {text}")
        for line in text.splitlines():
            yield from _without_overlaps(list(_in_code(line.strip())))


def _in_code(line: str) -> Iterator[Detail]:
    for text in salience.IDENTIFIER.findall(line):
        yield Detail("path" if "/" in text and not _ADDRESS.match(text) else "id", text, line)
    yield from (Detail("id", text, line) for text in _CODE_NAME.findall(line))


def _in_prose(sentence: str) -> Iterator[Detail]:
    yield from (Detail("number", text, sentence) for text in _NUMBER.findall(sentence))
    yield from (Detail("name", text, sentence) for text in salience.NAME.findall(sentence))
    yield from (Detail("fact", text, sentence) for text in _rare_phrases(sentence))


def _rare_phrases(sentence: str) -> Iterator[str]:
    """Such as "pottery class", "metformin" and 「定休日」."""
    yield from _JAPANESE_COMPOUND.findall(sentence)
    words = [(match, _rarity(match[0])) for match in _WORD.finditer(sentence)]
    for (first, one), (second, other) in pairwise(words):
        if one and other and one + other >= _RARE_PAIR and second.start() == first.end() + 1:
            yield sentence[first.start() : second.end()]
    yield from (word for word in _NOUN.findall(sentence) if _rarity(word) >= _RARE_WORD)


def _rarity(word: str) -> float:
    return sum(found.rarity for found in content_words(word))


def _without_overlaps(details: list[Detail]) -> list[Detail]:
    """A part of an earlier detail, such as the number in a version, is not another."""
    kept: list[Detail] = []
    for detail in details:
        if not any(detail.text in other.text for other in kept):
            kept.append(detail)
    return kept
