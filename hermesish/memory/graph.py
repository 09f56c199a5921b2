"""People, projects and topics, linked by the memories that name them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from hermesish.nlp.rarity import content_words
from hermesish.nlp.tokenizer import normalize
from hermesish.text import lazy_pattern

_HUB = 12
_RARE = 8.3
_CAPITALISED = lazy_pattern(r"(?<![A-Za-z'’])[A-Z][A-Za-z0-9]{2,}(?![a-z]|['’]t)")
_KATAKANA_WORD = lazy_pattern("[ァ-ヴー]{3,}")
_JAPANESE_NAME = lazy_pattern(
    "(?<![一-龥ァ-ヴー])([一-龥]{1,3}|[ァ-ヴー]{2,})(?<![母父兄姉奥客皆赤])(?=さん|先生|くん|ちゃん|部長|課長)"
    "|(?:息子|[娘妻夫兄姉弟妹猫犬孫]|友[人達]|同僚|上司|プロジェクト|アプリ)の"
    "([一-龥]{2,3}|[ァ-ヴー]{2,})(?=[はが]|$)"
)
_NOT_NAMES = lazy_pattern(
    r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|may|june|july"
    r"|august|september|october|november|december|project|user",
    re.I,
)


def entities_in(text: str) -> tuple[str, ...]:
    """A plain guess, for when no model has named them. An opening capital alone makes no name."""
    found = []
    for match in _CAPITALISED.finditer(text):
        opens = not text[: match.start()].strip() or text[: match.start()].rstrip()[-1] in ".!?:"
        rarity = max((word.rarity for word in content_words(match[0])), default=0)
        if rarity > (_RARE if opens else 0) and not _NOT_NAMES.fullmatch(match[0]):
            found.append(match[0])
    return tuple(dict.fromkeys([*found, *_japanese_names(text), *_KATAKANA_WORD.findall(text)]))[:8]


def is_proper_name(entity: str, memory: str, cue: str) -> bool:
    """No mere topic. A name that is also a common word, such as Max, needs its capital."""
    if entity in _japanese_names(memory):
        return True
    is_rare = any(word.rarity >= _RARE for word in content_words(entity))
    return entity[:1].isupper() and entity in memory and (is_rare or entity in cue)


def _japanese_names(text: str) -> list[str]:
    return [titled or related for titled, related in _JAPANESE_NAME.findall(text)]


class EntityGraph:
    def __init__(self, entities: Mapping[str, Sequence[str]]) -> None:
        self.names: dict[str, str] = {}
        """As first written, by their folded form."""
        self.memories: dict[str, list[str]] = defaultdict(list)
        self.entities = {
            id: list(dict.fromkeys(map(normalize, named))) for id, named in entities.items()
        }
        for id, named in entities.items():
            for name in named:
                self.names.setdefault(normalize(name), name)
            for name in self.entities[id]:
                self.memories[name].append(id)

    def mentioned_in(self, folded: str) -> list[str]:
        return [
            name
            for name in self.names
            if name
            and name in folded
            and re.search(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", folded)
        ]

    def linked_memories(self, folded: str) -> dict[str, int]:
        """Memories by their number of hops. An entity that links everything says nothing."""
        hops: dict[str, int] = {}
        names = self.mentioned_in(folded)
        for hop in (1, 2):
            ids = [id for it in names if len(self.memories[it]) <= _HUB for id in self.memories[it]]
            hops |= {id: hop for id in ids if id not in hops}
            names = [name for id in ids for name in self.entities[id]]
        return hops
