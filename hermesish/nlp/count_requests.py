"""Recognises a message that asks how often a thing happened, or says that it happened again."""

from typing import NamedTuple

from hermesish.nlp.rarity import content_words, total_rarity
from hermesish.nlp.tokenizer import normalize_line
from hermesish.text import lazy_pattern, split_sentences

_MAX_CHARACTERS = 600
_OPENING_SENTENCES = 3
_MIN_TOPIC_RARITY = 5
_TIMES = r"(?:times?|x|days?|dates|nights?|mornings?|weekends?|occasions?)"
_ASKS = lazy_pattern(
    rf"\b(?:on )?how ma?ny(?: \w+)?? {_TIMES}\b|\bhow (?:often|frequent(?:ly)?|regularly)\b"
    # Other things are counted in sums too, so these need a verb in the past.
    r"|\bhow many(?=(?: \S+){0,4}? (?:(?:have|had) (?:i|we|there|my|our)|has|did|were|was"
    r"|(?:is|does|makes) (?:that|this|it)|so far|this (?:week|month|year)|i've|we've)\b)"
    rf"|\b(?:number|count|list) of (?:the )?{_TIMES}\b|\b(?:count|history) of(?= (?:my|our)\b)"
    r"|\b(?:tally|running (?:total|count)|lost count)(?: of)?\b"
    rf"|\b(?:count|add up|total up)(?: up)?(?: the {_TIMES}\b|(?= (?:all )?(?:my|our)\b))"
    r"|\b(?:all (?:of )?the|(?:which|what)(?: other)?) (?:times|days|dates|nights)\b"
    r"|\b(?:list|show me|tell me|give me) (?:every|each) time\b|\bwhen (?:else|have|has)\b"
    r"|\bwhen (?:was|were) (?:the|my|our) (?:last|previous|other)(?: few)?(?: times?)?\b"
    r"|\b(?:is|was) (?:this|that|it) the first time\b|\bwhen did (?=.*\blast\b)"
    "|(?:何|なん)(?:回|度|べん|遍)(?:目|め|くらい|ぐらい)?(?!も)|何日(?=[あくぐ])|回数|頻度|数えて"
    "|ど[のれ][くぐ]らい(?:よく|頻繁に|の頻度で|のペースで|(?=.*[てで]い?る))"
    "|(?:前|以前|過去)にも|最後に(?=.*いつ)"
)
# These ask for the occasions only in a yes-or-no question.
_YES_OR_NO = lazy_pattern(
    r"^\W*(?:have|has|did|do i|does|is|am|was)\b(?! you\b)|(?:よね|かな|っけ)\W*$"
)
_HABIT = lazy_pattern(
    r"\b(?:(?:happen(?:ed)? )?before(?=\W*$)|often|a lot(?! of)|all the time|keeps?(?= \w+ing\b)"
    r"|(?:a )?recurring(?: \w+)?|a (?:pattern|habit))\b|よく|しょっちゅう|頻繁に"
)
_NTH = r"(?:second|third|(?:four|fif|six|seven|eigh|nin|ten|umpteen|n)th|\d+(?:nd|rd|th))"
_AGAIN = lazy_pattern(
    r"\b(?:(?:not |yet |once |all over )?again|yet another"
    r"|(?<!\bto )(?<!\bfor )(?<!\babout )(?<!\bin )another(?= (?!question|thing|way)\w)"
    r"|once more|as usual|like last time|same(?= (?:\w+ ){0,2}as (?:last|before|yesterday))"
    rf"|over and over|(?:for )?(?:the )?{_NTH} (?:time|day|night)|keeps?(?= (?:on )?\w+ing\b)"
    r"|(?:is|are|'s) back(?=\W*$|[,.!])|came back|round (?:two|three|\d))\b"
    "|また(?![はねがぐいぎ]|今度|明日|後で|あとで)(?:も|して[もや]|かよ?(?=\\W))?|再び|再発"
    "|今(?:日|朝|夜|週|月|回)も|昨[日夜]も|相変わらず|例によって|何[度回]も|[2-9二三四五六七八九][度回]目"
)
# An instruction, a plan or a supposition, and not news of something that happened.
_NOT_NEWS = lazy_pattern(
    r"^\W*(?:(?:ok|okay|now|so|and|then|just|please|pls|hi|hello|thanks?|thank you)\W+)*"
    r"(?:again\b(?!\W*$)|(?:try|run|do|say|give|show|write|make|tell|check|explain|add|start"
    r"|read|generate|create|suggest|find|send|repeat|list|go|use|open|translate|provide|rewrite"
    r"|let'?s|if|suppose|there (?:is|are)|(?:can|could|would|will) you|what(?:'s| is| was)"
    r"|how (?:do|can|to|should|about)|i (?:need|want|will)|i'(?:ll|d))\b)"
    r"|(?:ください|下さい|お願い|(?<![痛冷重眠])たい|しよう|して|教えて)\W*$"
)
_OWN_PAST = lazy_pattern(
    r"\b(?:i|we|my|our|me|us|so far|lately|recently|now|this (?:week|month|year)|has|have|did"
    r"|is (?:that|this|the))\b|[ただ]|[てで]い?る|っけ|目|今まで|これまで|最近|今[年月週]|回数|頻度"
)
_ADVICE = lazy_pattern(
    r"\b(?:should|shall|can (?:i|we|an?)|could i|must|would|will|ought|needs?|supposed"
    r"|recommended|per|do you|(?:does|do|is|are) (?:an?|one|people))\b|\bare (?:there )?in\b"
    "|べき|れば|たら|必要|おすすめ|目安|適切|理想|一般|普通|できる|(?:[のがばも]|方が)(?:いい|良い)"
)
_CLAUSE_END = lazy_pattern(r"[,;] | - ")
# Words of the question that say nothing of what is asked about.
_FRAME = lazy_pattern(
    r"^\W*(?:(?:so|ok|hey|ugh|and|well|honestly|roughly|about|just|do you (?:know|remember)"
    r"|(?:can|could) you|(?:tell|remind|give|show) me|any idea|i wonder|what(?:'s| is))\b\W*)+"
    r"|\b(?:so far|in total|in all|altogether|by now|now|lately|recently|exactly|ever|up to now"
    r"|(?:does|did) (?:that|this|it) make|is (?:that|this|it)(?=\W*$)"
    r"|last(?! (?:week|month|year|night))"
    r"|(?:have |did )?i (?:mention(?:ed)?|told you|said|complain(?:ed)?)(?: about| that)?)\b"
    "|今まで[にで]?|これまで[にで]?|これで|全部で|合計で?|最近|教えて(?:ください)?|覚えて(?:る|いる|ます)"
    r"|いつ|(?:だ|でした)?っけ|かな(?=\W*$)|ですか|[?。]"
)
_AUXILIARY = lazy_pattern(r"^\W*(?:have|has|had|did|do|does|was|were|is|are|am)\b")


class CountRequest(NamedTuple):
    topic: str
    """What happened, without the words that ask or that say "again"."""
    is_question: bool


def find_count_request(text: str) -> CountRequest | None:
    if len(text) > _MAX_CHARACTERS:  # What is pasted comes after the news, or before the question.
        text = f"{text[: _MAX_CHARACTERS // 2]}\n{text[-_MAX_CHARACTERS // 2 :]}"
    sentences = [normalize_line(sentence) for sentence in split_sentences(text)]
    asking = [one for one in sentences if any(map(_asks_for_count, _CLAUSE_END.split(one)))]
    opening = sentences[:_OPENING_SENTENCES]
    chosen = asking or [one for one in opening if any(map(_says_again, _CLAUSE_END.split(one)))]
    if not chosen:
        return None
    # "The tap is dripping. How many times is that?" names the thing in another sentence.
    for parts in (chosen, sentences):
        topic = " ".join(" ".join(map(_without_frame, parts)).split())
        if total_rarity(words := content_words(topic)) > _MIN_TOPIC_RARITY:
            return CountRequest(topic, bool(asking))
    return CountRequest(topic, is_question=True) if asking and words else None


def _asks_for_count(clause: str) -> bool:
    asks = _ASKS.search(clause) or (_YES_OR_NO.search(clause) and _HABIT.search(clause))
    return bool(asks and _OWN_PAST.search(clause) and not _ADVICE.search(clause))


def _says_again(clause: str) -> bool:
    return bool(_AGAIN.search(clause) and not _NOT_NEWS.search(clause))


def _without_frame(sentence: str) -> str:
    rest = _HABIT.sub(" ", _AGAIN.sub(" ", _ASKS.sub(" ", sentence)))
    return _AUXILIARY.sub("", _FRAME.sub(" ", rest))
