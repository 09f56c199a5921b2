"""Whether two texts with many words in common may still say different things.

A repeat may add words, leave words out and move whole phrases. It may not put another word in a
word's place, or make two words trade places. No list says which words are opposites: "hurts" and
"aches" are kept apart just as "rose" and "fell" are, because a missed repeat costs less than a
hidden correction. Embeddings cannot decide it: they put "left knee" closer to "right knee" than
"hurts" to "aches".
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, pairwise

from msgspec import Struct
from msgspec.structs import replace

from hermesish.nlp.tokenizer import normalize, tokenize
from hermesish.text import HIRAGANA, KANJI, KATAKANA, lazy_pattern

# Words that a repeat changes freely.
_IGNORED = lazy_pattern(
    r"\b(?:(?:this|last|all) (?:morning|afternoon|evening|night|day|week)(?:'s)?"
    r"|today|tonight|yesterday"
    r"|(?:keeps?|kept|go|goes|went)(?=(?: on)? \w+ing\b)|ha(?:ve|s|d)(?= (?:been|got|\w+ed)\b)"
    r"|an?|the|this|that|it|it's|there|and|so|do|does|did|be|been|being|again|still|just|really"
    r"|very|also|too|yet|once more|ugh|oh|well|hey|hi|please|anyway)\b(?!')|'(?:m|re|ve)\b"
    r"|(?:今日|今朝|今夜|今晩|昨日|昨夜|最近|今度|今回)[はも]?|相変わらず|本当に|行って(?![いなきく])"
    r"|また|まだ|やっぱり|とても|すごく|ちょっと"
)
# "Went to the river to fish" says that there was fishing at the river.
_WENT_TO_DO = lazy_pattern(rf"(?<=[{HIRAGANA}])(に[^、。]{{1,12}})[にへ]行[{HIRAGANA}]+")
_LETTER = f"[^\\W{KANJI}{KATAKANA}{HIRAGANA}]"
_TOKEN = lazy_pattern(rf"[{KANJI}々]|[{KATAKANA}]+|[{HIRAGANA}]+|{_LETTER}+(?:'s)?|[,.;!?、。]")
_SYNONYMS = {
    **dict.fromkeys(("me", "we", "us", "user", "私", "僕", "俺", "ユーザー"), "i"),
    **dict.fromkeys(("our", "user's"), "my"),
    **{"him": "he", "them": "they", "has": "have", "had": "have", "got": "have", "get": "have"},
    # Forms that the stemmer misses.
    **{"asleep": "sleep", "awake": "wake", "woken": "wake", "stood": "stand", "froze": "freeze"},
    **{"lit": "light", "fell": "fall", "rose": "rise", "lent": "lend", "rang": "ring"},
}
_COPULAS = frozenset(("am", "is", "are", "was", "were"))
# Prepositions and particles. Those in one group can stand in for each other.
_MARKER_GROUPS = """at,in,on,onto,into,to,for,by,as,during,に,へ,まで from,off,から before after
until since with without against up down out over under above below through behind than より"""
_GROUP_OF = {word: group for group in _MARKER_GROUPS.split() for word in group.split(",")}
# These tell roles apart, but are too general to contradict another marker.
_WEAK_MARKERS = frozenset(("of", "about", "when", "が", "を", "で", "と", "の"))
# These say that it did not simply happen, or that it happened to the subject.
_MODALS = {"will", "would", "should", "might", "may", "must", "almost", "nearly", "if", "passive"}
_NOT = lazy_pattern(r"\b(?:\w+n't|(?:can|could) ?not|unable to|not able to)\b")
_PASSIVE = lazy_pattern(r"\b(?:is|are|was|were|been|got) (?=\w+ by\b)")
_JAPANESE_MODAL = lazy_pattern(
    r"たい(?!て)|たかった|かも|つもり|そう(?:に|だ|で)|べき|[わかさたまばら]れ[たてるま]|てあげ|てもら|てくれ"
)
_PARTICLE = lazy_pattern(r"(から|まで|より|で(?![すし])|[はがもをにへとの])(?:[はの]|も(?!ら))?")
# The start of する, いる, ある, なる or an ending, which is no word of its own.
_ENDING = lazy_pattern(
    r"す[るぎ]|し[たてまな]|い[るたてまな]|あ[るりっ]|な[るりっ]|で[すし]|[だっんらりるれろ]|.?$"
)
_MAX_WORDS = 80


class Slot(Struct, frozen=True):
    """A word, with the grammar that gives it its part in the sentence."""

    word: str
    markers: tuple[str, ...] = ()
    modals: tuple[str, ...] = ()
    is_predicate: bool = False
    """It follows "is" or the like, or has the ending of a Japanese verb or adjective."""
    is_gerund: bool = False
    is_owner: bool = False


@lru_cache(maxsize=8192)
def parse_slots(text: str) -> tuple[Slot, ...]:
    text = _PASSIVE.sub("passive ", _NOT.sub("not", normalize(text)).replace("'ll", " will"))
    text = _IGNORED.sub(" ", _WENT_TO_DO.sub(r"\1で", text))
    slots: list[Slot] = []
    pending, phrase_start = Slot(""), 0
    for token in [*_TOKEN.findall(text), "."]:
        token = _SYNONYMS.get(token, token)
        if re.match(f"[{HIRAGANA}]", token):
            slots[phrase_start:] = _with_particle(slots[phrase_start:], token)
            phrase_start = len(slots)
        elif token in _COPULAS and not (token == "am" and slots and slots[-1].word.isdigit()):
            pending = replace(pending, is_predicate=True)
        elif token in _GROUP_OF or token in _WEAK_MARKERS:
            pending = replace(pending, markers=(*pending.markers, token))
        elif token in _MODALS:
            pending = replace(pending, modals=(*pending.modals, token))
        elif token == "my":
            slots.append(Slot(token))
        elif terms := tokenize(token):
            word = terms[0] if token.isascii() else token
            is_gerund, is_owner = token.endswith("ing"), token.endswith("'s")
            slots.append(replace(pending, word=word, is_gerund=is_gerund, is_owner=is_owner))
            pending = Slot("")
        else:
            if slots and pending.markers:  # As in "turn the light off".
                slots[-1] = replace(slots[-1], markers=slots[-1].markers + pending.markers)
            pending, phrase_start = Slot(""), len(slots)
    return tuple(slots)


def _with_particle(phrase: Sequence[Slot], kana: str) -> Iterator[Slot]:
    """The phrase, marked by the hiragana after it; then any word that is in that hiragana."""
    particle = _PARTICLE.match(kana) if phrase else None
    markers = (re.sub("[はも]", "が", particle[1]),) if particle else ()
    modals = tuple(modal[:2] for modal in _JAPANESE_MODAL.findall(kana))
    modals = tuple("passive" if modal.endswith("れ") else modal for modal in modals)
    for slot in phrase:
        is_predicate = slot is phrase[-1] and not particle
        yield replace(slot, markers=markers, modals=modals, is_predicate=is_predicate)
    rest = kana[particle.end() :] if particle else "" if phrase else kana
    if not _ENDING.match(rest):
        yield Slot(rest[:2], modals=modals, is_predicate=True)


def may_differ(one: Sequence[Slot], other: Sequence[Slot]) -> bool:
    shared = {slot.word for slot in one} & {slot.word for slot in other}
    first, second = ({slot.word: slot for slot in reversed(slots)} for slots in (one, other))
    pairs = [(first[word], second[word]) for word in shared]
    return (
        any(_is_marked_differently(*pair) for pair in pairs)
        or _has_substitution(one, other, shared)
        or _has_swap(one, other, pairs)
        or _has_governing_word(one, second)
        or _has_governing_word(other, first)
    )


def _is_marked_differently(one: Slot, other: Slot) -> bool:
    """As "before lunch" and "after lunch", or "left" and "nearly left"."""
    shorter, longer = sorted((_groups(one), _groups(other)), key=len)
    remaining = iter(longer)
    return one.modals != other.modals or not all(group in remaining for group in shorter)


def _groups(slot: Slot) -> list[str]:
    return [_GROUP_OF[marker] for marker in slot.markers if marker in _GROUP_OF]


def _has_substitution(one: Sequence[Slot], other: Sequence[Slot], shared: set[str]) -> bool:
    """Each has a word of its own next to the same shared word, or a marker of its own."""

    def neighbours(slots: Sequence[Slot]) -> set[str]:
        pairs = ({left.word, right.word} for left, right in pairwise(slots))
        return {word for pair in pairs if not pair <= shared for word in pair & shared}

    first, second = (
        Counter(group for slot in slots for group in _groups(slot)) for slots in (one, other)
    )
    return bool(neighbours(one) & neighbours(other) or (first - second and second - first))


def _has_swap(one: Sequence[Slot], other: Sequence[Slot], pairs: list[tuple[Slot, Slot]]) -> bool:
    """Two words trade markers ("tea to coffee"), or sides of a third ("Anna owes Ben")."""
    changes = {(left.markers, right.markers) for left, right in pairs}
    if any(old != new and (new, old) in changes for old, new in changes):
        return True
    unmarked = {left.word for left, right in pairs if not left.markers and not right.markers}
    kept_together = {(left.word, right.word) for left, right in pairwise(other)}
    for left, right in pairwise(one):  # The rest of a marked phrase moves with it.
        if left.word not in unmarked and (left.word, right.word) in kept_together:
            unmarked.discard(right.word)
    first, second = (
        list(dict.fromkeys(slot.word for slot in slots if slot.word in unmarked - {"my"}))
        for slots in (one, other)
    )
    places = [second.index(word) for word in first[:_MAX_WORDS]]
    return places != sorted(places) and any(a > b > c for a, b, c in combinations(places, 3))


def _has_governing_word(slots: Sequence[Slot], other: dict[str, Slot]) -> bool:
    """An added word that changes what is stated, where most only add detail.

    As in "forgot to call", "quit running", "my son's knee" and "the leak is fixed".
    """
    for left, right in pairwise(slots):
        if left.word in other and right.word not in other:
            is_main = right.word.isascii() or right is slots[-1]
            if right.is_predicate and is_main and not right.markers:
                return True
        elif left.word not in other and (plain := other.get(right.word)):
            takes_verb = "to" in right.markers and not plain.markers
            takes_gerund = right.is_gerund and not (plain.is_gerund or right.is_predicate)
            if takes_verb or left.is_owner or (takes_gerund and not right.markers):
                return True
    return False
