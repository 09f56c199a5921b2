"""How likely a passage is to be asked about later, and the names in it."""

import math
import re

from hermesish.nlp import salience
from hermesish.text import lazy_pattern, split_sentences

_MAX_NAME_CHARACTERS = 40
_TITLE = lazy_pattern(
    r'(?<![\w(=])["“]([A-Z][\w\'’ -]{1,38})[.,!]?["”]|[「『]([^\n,「」『』]{2,20})[」』]'
)
_CAPITALISED = lazy_pattern(
    r"(?<=[a-z] )(?!I\b)[A-Z][\w+]+(?:(?: of(?: the)?)? (?!I\b)[A-Z][\w+]+){0,3}"
    r"|[ァ-ヴー]{3,}|[一-龥]{1,3}(?:さん|先生)",
    re.ASCII,
)
_FIRST_PERSON = lazy_pattern(r"\b(?:I|my|me|we|our)\b", re.I)
_SECOND_PERSON = lazy_pattern(r"\byour?\b", re.I)
# Logarithms, rounded from a Poisson regression on which messages are a question's evidence in two
# conversations of LoCoMo (Maharana et al., 2024; CC BY-NC 4.0). The first two are set by judgement.
_SIGNS = (
    (salience.IDENTIFIER, 0.9),
    (salience.DECISION, 0.5),
    (salience.WHEN, 0.7),
    (salience.PERSONAL, 0.55),
    (salience.NUMBER, 0.5),
    (_TITLE, 0.5),
    (salience.NAME, 0.4),
    (_FIRST_PERSON, 0.3),
)
_ADDRESSING_THE_OTHER = -0.6


def detail_weight(text: str) -> float:
    """1 for a plain statement. Each kind of detail raises it, and talk of "you" lowers it."""
    sentences = split_sentences(text)
    questions = list(filter(salience.is_question, sentences))
    statements = [sentence for sentence in sentences if sentence not in questions]
    stated = " ".join(statements) or text
    addressing = sum(map(len, [*questions, *filter(_SECOND_PERSON.search, statements)]))
    signs = sum(weight for sign, weight in _SIGNS if sign.search(stated))
    weight = math.exp(signs + _ADDRESSING_THE_OTHER * addressing / max(1, len(text)))
    return weight if statements else weight / 2


def names_in(text: str) -> list[str]:
    """People, places, products and titles, but not days and months."""
    found = ["".join(groups) for groups in _TITLE.findall(text)] + _CAPITALISED.findall(text)
    short = (name for name in found if len(name) <= _MAX_NAME_CHARACTERS)
    return [name for name in short if not salience.WHEN.fullmatch(name)]
