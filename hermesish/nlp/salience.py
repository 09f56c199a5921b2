"""Signs, in English and Japanese, that a sentence will matter later."""

import re
from itertools import filterfalse

from hermesish.text import lazy_pattern, split_sentences

IDENTIFIER = lazy_pattern(
    r"https?://[^\s<>\"')\]、。」]*[\w/]"
    r"|(?<![\w/.~-])(?:"
    r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
    r"|(?:~|\.{1,2})?(?:/[\w.-]*\w){2,}"
    r"|[\w-]{2,80}(?:/[\w.-]{1,80}){0,12}\.[a-z]{2,5}\b"
    r"|v?\d+(?:\.\d+){2,}"
    r"|[A-Za-z][A-Za-z0-9]{0,40}(?:_\w+)"
    r"|[A-Za-z]{1,20}(?:-[A-Za-z]{1,20}){0,4}-?\d[\w-]*"
    r")",
    re.ASCII,
)
NUMBER = lazy_pattern(r"\d[\d,:.]*\d|\d", re.ASCII)
NAME = lazy_pattern(
    r"(?<=[a-z] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*|[ァ-ヴー]{3,}|[一-龥]{1,3}(?=さん|先生)"
)
DECISION = lazy_pattern(
    r"\b(?:decid\w+|agreed?|chose|settled? on|let's (?:use|go)|go(?:ing)? with|we(?:'ll| will)"
    r"|switch\w* to|instead|cancel\w*|deadline|due|prefer\w*|allergic|plan(?:ning)? to|turned out"
    r"|root cause|fixed)\b"
    r"|決め|決定|決ま|にしま|にする|にした|にしよう|中止|キャンセル|締め?切|期限|予定|予約|原因|アレルギー|変更",
    re.I,
)
WHEN = lazy_pattern(
    r"\b(?:yesterday|tomorrow|tonight|ago|recently|since|(?:last|next|this) (?:night|week|month"
    r"|year|weekend|summer|winter|spring|autumn|fall)|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|january|february|march|april|june|july|august|september|october|november|december)\b"
    r"|昨日|明日|先週|来週|先月|来月|去年|来年|曜日|\d+[年月日時]",
    re.I,
)
PERSONAL = lazy_pattern(
    r"\b(?:my|our|I(?:'m| am) an?|(?:I|we)(?:'ve| have| just| also| recently| finally)* "
    r"(?:\w+ed|been|went|got|had|took|made|bought|met|saw|won|lost|found|began|live|work|own|use))\b"
    r"|私|僕|俺|うちの|自分|住ん|名前",
    re.I,
)
# Japanese leaves the subject out, so there a clause that leads up to the question counts.
_SELF_REFERENCE = lazy_pattern(
    r"\b(?:i|my|me|we|our|us|you)\b|私|僕|俺|うち|自分|ですが|けど|ので|、", re.I
)
_QUESTION = lazy_pattern(r"[?？]\W*$|[ますでた]か。?$")


def is_question(sentence: str) -> bool:
    return _QUESTION.search(sentence[-40:]) is not None


def is_general_question(sentence: str) -> bool:
    return is_question(sentence) and not _SELF_REFERENCE.search(sentence)


def salience_score(text: str) -> float:
    """1 for a plain statement; more for each kind of concrete detail, and less for a question."""
    statements = " ".join(filterfalse(is_question, split_sentences(text)))
    bonuses = {IDENTIFIER: 1.0, DECISION: 1.0, PERSONAL: 0.8, WHEN: 0.6, NUMBER: 0.5, NAME: 0.4}
    weight = 1 + sum(bonus for sign, bonus in bonuses.items() if sign.search(statements or text))
    return weight * (1 if statements else 0.4)
