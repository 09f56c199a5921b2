"""Whether a sentence, in English or Japanese, makes a choice or takes one back."""

import re

from hermesish.nlp.salience import is_question
from hermesish.text import lazy_pattern

_CHOICE = r"use|go (?:with|for)|keep|stick|stay|switch|move|drop|skip|call it|name|pick|postpone"
_DECISION = lazy_pattern(
    r"\b(?:I|we)(?:['’]ve| have)?(?: \w+ly| just)? (?:decided|agreed|chose|chosen|settled|opted)\b"
    rf"|\b(?:let['’]?s|we(?:['’]ll| will| should)|we(?:['’]re| are) going to)(?: not| just)? "
    rf"(?:{_CHOICE})\b(?! (?:going|in touch|it up|up|on|\w+ing)\b)"
    r"|\b(?:I['’]ll|I will) (?:go with|stick with|use)\b"
    r"|\b(?:I['’]m|I am|we['’]re|we are) (?:going with|sticking|switching|dropping|not using)\b"
    r"|^\W*(?:(?:ok(?:ay)?|no|yes|so|then|just|please|actually)\W+)*"
    r"(?:go with|stick (?:with|to)|switch (?:back )?to|(?:use|make it) .*\b(?:instead|not|rather))"
    r"|\b(?:decision|decided|agreed|verdict)(?::| is\b)|\bchanged? (?:my mind|of plans?)\b"
    r"|\b(?:scrap|scratch) that\b|\b(?:instead|after all)\W*$"
    r"|に(?:します|しました|する|した|しよう|しましょう)(?:ね|よ|わ)?(?:[。！!.]*$|、)|に決(?:め|定|ま)"
    r"|で(?:[い行](?:く|こう|きま)|進め(?:る|よう|ま|て))|を(?:採用|使うこと|使おう|使いましょう)|やめ(?:る|ます|よう|て、)",
    re.I,
)


def is_decision(sentence: str) -> bool:
    return not is_question(sentence) and _DECISION.search(sentence) is not None
