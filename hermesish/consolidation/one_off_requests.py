"""Tells a note of what the user once asked for from something lasting about them."""

import re

from hermesish.nlp.salience import is_question
from hermesish.nlp.tokenizer import normalize_line
from hermesish.text import lazy_pattern

_WRITER = r"^\W*(?:the )?\w+(?: (?:has|have|had|is|are|was|also|then|just))* "
_REPORTS_ASKING = lazy_pattern(
    rf"{_WRITER}(ask|request|[ie]nquir|instruct|wonder|want(?=\w* to know))"
    r"(?:s|e|es|ed|ing)?\b"
    r"|(依頼|質問|要求|要請|指示|お願い|リクエスト|尋ね|頼[んみ]|求め|知りた)[ぁ-ん]*\W*$",
    re.I,
)
_REPORTS_WANTING = lazy_pattern(
    r"^\W*(?:the )?user (?:is )?(?:want|need|would like|look\w* for|seek|tr[yi])"
    r"|(?:ほしい|欲しい|たい|希望)[ぁ-ん]*\W*$",
    re.I,
)
_TASK = lazy_pattern(
    r"^\W*(?:(?:ok|okay|now|and|also|then|so|just|please|pls|thanks)\W+)*"
    r"(?:(?:can|could|would|will) you\b|(?:read|open|show|tell|list|find|search|look|check|write"
    r"|create|make|add|append|edit|change|set|fix|replace|rename|move|copy|delete|remove|run"
    r"|install|build|convert|translate|summari[sz]e|explain|calculate|draft|give|help|suggest"
    r"|shorten|rewrite|compare|send|book)\b)"
    r"|[てで](?:ください|下さい|くれ[るま]?\w*|ほしい|欲しい)?\W*$|お願い\w*\W*$",
    re.I,
)
_LASTING = lazy_pattern(
    r"\b(?:always|never|from now on|in future|every|whenever|prefer\w*|remember)\b"
    r"|いつも|今後|これから|常に|必ず|毎回|絶対|覚えて",
    re.I,
)


def is_one_off_request(text: str, said: str, *, as_preference: bool = False) -> bool:
    """Whether a memory's text only records that the user asked for something.

    `said` is the sentence of theirs that it rests on. A fact that was mentioned along with a
    request is still a fact, and a request that holds from now on is a preference.
    """
    if _LASTING.search(said):
        return False
    is_request = is_question(said) or _TASK.search(said) is not None
    if asking := _REPORTS_ASKING.search(text):
        return not _is_their_own_word(asking, said) and (is_request or not as_preference)
    return is_request and bool(_REPORTS_WANTING.search(text) or _TASK.search(text))


def only_records_a_request(note: str, said: str) -> bool:
    """The same for a note with no quote, against all that the user said."""
    if _LASTING.search(note):
        return False
    if asking := _REPORTS_ASKING.search(note):
        return not _is_their_own_word(asking, said)
    # A command in the writer's own words may be a step of a how-to.
    return _TASK.search(note) is not None and normalize_line(note).rstrip(".。") in normalize_line(
        said
    )


def _is_their_own_word(asking: re.Match[str], said: str) -> bool:
    """As in "I asked my landlord", which is something that happened to the user."""
    return (asking[1] or asking[2]).lower() in said.lower()
