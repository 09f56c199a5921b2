"""Detects memories and notes that record only a one-off request, and nothing lasting."""

import re

from hermesish.nlp.salience import is_question
from hermesish.nlp.tokenizer import normalize_line
from hermesish.text import lazy_pattern

_SUBJECT = r"^\W*(?:the )?\w+(?: (?:has|have|had|is|are|was|also|then|just))* "
_REPORTS_ASKING = lazy_pattern(
    rf"{_SUBJECT}(ask|request|[ie]nquir|instruct|wonder|want(?=\w* to know))"
    r"(?:s|e|es|ed|ing)?\b"
    r"|(依頼|質問|要求|要請|指示|お願い|リクエスト|尋ね|頼[んみ]|求め|知りた)[ぁ-ん]*\W*$",
    re.I,
)
_REPORTS_WANTING = lazy_pattern(
    r"^\W*(?:the )?user (?:is )?(?:want|need|would like|look\w* for|seek|tr[yi])"
    r"|(?:ほしい|欲しい|たい|希望)[ぁ-ん]*\W*$",
    re.I,
)
_COMMAND = lazy_pattern(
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


def is_one_off_request(text: str, user_text: str, *, as_preference: bool = False) -> bool:
    """Whether a memory's text only records that the user asked for something.

    `user_text` is the sentence that it came from. A fact that was mentioned along with a
    request is still a fact, and a request that holds from now on is a preference.
    """
    if _LASTING.search(user_text):
        return False
    is_request = is_question(user_text) or _COMMAND.search(user_text) is not None
    if match := _REPORTS_ASKING.search(text):
        return not _user_used_same_verb(match, user_text) and (is_request or not as_preference)
    return is_request and bool(_REPORTS_WANTING.search(text) or _COMMAND.search(text))


def only_records_a_request(note: str, user_text: str) -> bool:
    """The same for a note with no quote, against all that the user said."""
    if _LASTING.search(note):
        return False
    if match := _REPORTS_ASKING.search(note):
        return not _user_used_same_verb(match, user_text)
    # A command in the model's own words may be a step of a how-to.
    is_copied = normalize_line(note).rstrip(".。") in normalize_line(user_text)
    return is_copied and _COMMAND.search(note) is not None


def _user_used_same_verb(match: re.Match[str], user_text: str) -> bool:
    """As in "I asked my landlord", which is something that happened to the user."""
    return (match[1] or match[2]).lower() in user_text.lower()
