"""How a message of the user's stands to the reply before it: it may object, choose or move on."""

import re

from hermesish.nlp.rarity import content_words, matched_rarity, total_rarity
from hermesish.nlp.tokenizer import normalize_line, tokenize
from hermesish.text import lazy_pattern

_MAX_CHARACTERS = 400
_SHARED_RARITY = 5
_OBJECTION = lazy_pattern(
    r"^\W*(?:no+|nope|nah|wait|stop|but|hm+|hang on|hold on|whoa|careful|sorry)\b"
    r"|\b(?:never|don'?t|do not|wrong|incorrect|mistake|actually|instead|rather|i (?:said|meant)"
    r"|(?:that|this|it)(?:'s| is| was)? (?:not|\w+n't|broke|fail\w*|too)"
    r"|not (?:that|what|quite|like)"
    r"|(?:did|does|wo|ca|is|must|should)n'?t (?:work|help|do|use|right)|no (?:good|luck|way))\b"
    "|^(?:いや|いいえ|ううん|でも|待って|ちょっと待)|違[ういっ]|ちがう|だめ|ダメ|駄目|やめて|禁止|ないで"
    "|(?:じゃ|では)な[くい]|動かな|直らな|無理|代わりに"
)
_POINTS_BACK = lazy_pattern(
    r"\b(?:that|those|these|it|them|ones?|both|neither|either|former|latter|yes|yeah|yep|sure"
    r"|not|no|cannot|\w+n't|only|go (?:with|for|ahead)|let'?s|i'll|we'll|please do)\b"
    "|そ[れのう]|これ|両方|[のた]方|[のた]ほう|[前後]者|^(?:はい|うん|じゃあ|では)|にし[たてまよ]|にする"
    "|ない|ません|で(?:いい|お願い|[い行][くきこ])"
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_POSITIONS = {
    **{word: index for index, word in enumerate(_ORDINALS)},
    **{word: index for index, word in enumerate("一二三四五六七八九")},
    **{word: index for index, word in enumerate("abcdef")},
    **{"最初": 0, "last": -1, "最後": -1},
}
_CHOICE = lazy_pattern(
    rf"\b({'|'.join(_ORDINALS)}|last|[1-9](?=st|nd|rd|th))(?:st|nd|rd|th)?"
    r"(?= (?:one|option|idea|suggestion|name|version|choice|approach|is|sounds|looks|please)\b)"
    rf"|\bthe ({'|'.join(_ORDINALS)}|last)\b(?! \w)"
    r"|(?:\b(?:option|number|no\.|with|take|pick|prefer) |#)"
    r"([1-9]|[b-f]|(?<=option )a)\b(?![.:,]?\d)"
    r"|^\W*([1-9a-f])(?:[.,!)]? please|\W*$|[でがに])"
    "|([1-9一二三四五六七八九])(?:つ目|つめ|番|個目)|([a-f])案|(最初|最後)の"
)
_ITEM_STARTS = (
    lazy_pattern(r"(?:^|(?<=[\s:：。、]))[(*#]*(?:[1-9][.)）．](?!\d)|[①-⑨])\s*", re.M),
    lazy_pattern(r"(?:^|(?<=\s))\(?[A-Fa-f]\)\s*|^[-*•] +|^・", re.M),
    lazy_pattern(
        rf"(?:^|(?<=[.:;!] ))(?:(?:and|the) )?(?:{'|'.join(_ORDINALS)})(?:ly)?(?:[,:]| is\b)\s*"
        "|[1-9一二三四五六七八九]つ目は、?",
        re.M | re.I,
    ),
)


def is_objection(message: str) -> bool:
    return _OBJECTION.search(_start(message)) is not None


def is_choice(message: str) -> bool:
    return _CHOICE.search(_start(message)) is not None


def responds_to(message: str, reply: str) -> bool:
    """True unless the message shows no sign of it: a correction can be put in any words."""
    start = _start(message)
    if is_objection(start) or is_choice(start) or _POINTS_BACK.search(start):
        return True
    words = content_words(start)
    shared = matched_rarity(words, set(tokenize(reply[:8000])))
    return bool(words) and shared >= min(_SHARED_RARITY, total_rarity(words))


def chosen_items(message: str, reply: str) -> list[str]:
    """The items of the reply's list that the message names by position, as in "the third one"."""
    lists = (pattern.split(reply)[1:] for pattern in _ITEM_STARTS)
    items = next((items for items in lists if len(items) > 1), [])
    names = (match[match.lastindex or 0] for match in _CHOICE.finditer(_start(message)))
    positions = (int(name) - 1 if name.isdecimal() else _POSITIONS[name] for name in names)
    chosen = (items[position] for position in positions if items and position < len(items))
    return list(dict.fromkeys(item.strip().partition("\n\n")[0] for item in chosen))


def _start(message: str) -> str:
    return normalize_line(message[:_MAX_CHARACTERS])
