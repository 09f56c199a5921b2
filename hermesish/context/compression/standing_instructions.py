"""Finds the user's standing instructions, which stay verbatim through every compression."""

import re
from collections.abc import Iterable, Sequence

from hermesish.llm import tokens
from hermesish.schema.events import Message
from hermesish.text import lazy_pattern, split_sentences

_MAX_CHARACTERS = 400
_CODE_OR_QUOTE = lazy_pattern(r"^```.*?(^```|\Z)|^> [^\n]*", re.S | re.M)
_LIST_MARK = lazy_pattern(r"^(?:[-*・]|\d+[.)])\s*")

_START = (
    r"(?:^|[:;,—–] ?| - )\W{0,3}"
    r"(?:(?:and|but|also|so|oh|ok|okay|please|just|remember|important|note|to),? )*"
)
# "Always happy to help", "never been there" and "don't worry" ask for nothing.
_REQUEST_WORD = (
    r"(?!(?:(?!embed|shred)\w{3,}(?<!e)ed|\w{3,}ing"
    r"|mind|worry|give up|quit|lose|stop (?:believing|dreaming)"
    r"|ever\W*$|been|had|have|has|was|is|were|did|done|seen|heard|thought|knew|know|felt|got|went|made|gets"
    r"|a|an|the|so|too|such|up|on|in|there|here|happy|glad|good|great|nice|fun|cool|awesome|ready"
    r"|you|we|i|they|it|really|think|like|love|care|hesitate|be (?:afraid|shy|sorry|silly)"
    r"|get me wrong|mention it|to|for|with|at|and|but|again)\b)\w"
)
_VERBS = (
    "show|ask|tell|check|confirm|use|run|write|answer|reply|respond|explain|give|keep|add|include"
    "|put|call|address|warn|remind|wait|make|list|cite|format|speak|translate|avoid|prefer|stick"
    "|let me know|save|commit|test|back up|end|start|begin|sign"
)
_STRONG_RULE = lazy_pattern(
    rf"{_START}(?:never|always)(?: ever)?,? {_REQUEST_WORD}"
    rf"|{_START}(?:do not|don['’]?t) ever \w"
    r"|\b(?:you (?:must|should|shall|are to|need to|have to)|(?:want|need|like) you to"
    r"|(?:can|could|would|will) you(?: please)?|we (?:must|should)) (?:never|always)\b"
    r"|\byou (?:must|may) not\b|\bunder no circumstances\b|\b(?:must|should) (?:never|always)\b"
    r"|\b(?:from now on|from here on|^going forward)\b(?!,? (?:I|we)\b)"
    rf"|{_START}(?:{_VERBS})\b.*\b(?:before|after|whenever|unless|until|when|if) you\b"
    r"(?! (?:need|want|get|have|can)\b)"
    rf"|{_START}(?:{_VERBS})\b.*\b(?:whenever|every time|each time|at all times|before \w+ing"
    r"|(?:every|each|all|your) (?:answer|repl|response|message)\w*)\b"
    rf"|^(?:before you|before \w+ing|whenever|every time|when you|when I|if I)\b[^,]*, "
    rf"(?:please )?(?:{_VERBS})\b"
    r"|(?:必ず|かならず|常に|絶対に?|決して|毎回|いつも|今後|これから[はも]|以後|以降は|[前と]きは|時は|前に)"
    r".*(?:[てで](?:ね|よ|くれ|ほしい|欲しい|ください|下さい)?|こと|ように|お願い(?:します)?|ないで|しろ|せよ|[るうくすむ]な|ダメ|だめ|禁止)"
    r"(?:です|ね)?[。！!.]*$"
    r"|^(?:.{0,30}[はに]、?)?必ず(?!しも).*(?<![まで])[うくぐすつぬぶむる][。！!.]*$",
    re.I,
)
_WEAK_RULE = lazy_pattern(
    rf"{_START}(?:do not|don['’]?t|avoid|make sure|be sure to|only use|use only|call me) "
    rf"{_REQUEST_WORD}"
    rf"|{_START}(?:make sure (?:you|to|that)|avoid \w+ing|stop (?!\w*thing)\w+ing)\b"
    r"|^(?:please )?(?:answer|reply|respond|speak)(?: to me)?(?: only)? in \w"
    r"|(?<!心配し)(?<!気にし)(?<!無理し)(?<!遠慮し)ないで(?:ね|よ|くれ|ほしい|欲しい|ください|下さい)?(?:です|ね)?(?:[。！!.]*$|、)"
    r"|(?:ないこと|ないように(?:して\w{0,4})?|禁止(?:です)?|ては(?:いけ(?:ない|ません)|ダメ|だめ)|と呼んで\w{0,4})[。！!.]*$",
    re.I,
)


def standing_instructions(messages: Iterable[Message]) -> list[str]:
    sentences = [
        _LIST_MARK.sub("", sentence)
        for message in messages
        if message.role == "user"
        for sentence in split_sentences(_CODE_OR_QUOTE.sub("", message.text))
        if len(sentence) <= _MAX_CHARACTERS
    ]
    unique = dict.fromkeys(sentences)
    return [text for text in unique if _STRONG_RULE.search(text) or _WEAK_RULE.search(text)]


def within_budget(instructions: Sequence[str], budget: int) -> list[str]:
    """Prefers "never" and "always" to a plain "don't", and then the newer to the older."""
    newest_first = list(dict.fromkeys(reversed(instructions)))
    selected = set()
    for text in sorted(newest_first, key=lambda text: not _STRONG_RULE.search(text)):
        if (size := tokens.count(text) + 2) <= budget:
            selected.add(text)
            budget -= size
    return [text for text in reversed(newest_first) if text in selected]
