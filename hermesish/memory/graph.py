"""People, projects and topics, linked by the memories that name them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from hermesish.nlp.rarity import content_words
from hermesish.nlp.tokenizer import normalize
from hermesish.text import lazy_pattern

_MAX_MEMORIES_PER_ENTITY = 12
_MIN_NAME_RARITY = 8.3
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
    """Guesses names where no model has listed them. A sentence's first word must also be rare."""
    found = []
    for match in _CAPITALISED.finditer(text):
        starts_sentence = text[: match.start()].rstrip()[-1:] in ("", *".!?:")
        rarity = max((word.rarity for word in content_words(match[0])), default=0)
        min_rarity = _MIN_NAME_RARITY if starts_sentence else 0
        if rarity > min_rarity and not _NOT_NAMES.fullmatch(match[0]):
            found.append(match[0])
    return tuple(dict.fromkeys([*found, *_japanese_names(text), *_KATAKANA_WORD.findall(text)]))[:8]


def is_proper_name(entity: str, memory: str, query: str) -> bool:
    """As opposed to a topic. A name that is also a common word, such as Max, needs its capital."""
    if entity in _japanese_names(memory):
        return True
    is_rare = any(word.rarity >= _MIN_NAME_RARITY for word in content_words(entity))
    return entity[:1].isupper() and entity in memory and (is_rare or entity in query)


def _japanese_names(text: str) -> list[str]:
    found = [] if text.isascii() else _JAPANESE_NAME.findall(text)
    return [titled or related for titled, related in found]


class EntityGraph:
    def __init__(self, entities: Mapping[str, Sequence[str]]) -> None:
        self.names: dict[str, str] = {}
        """Each name as first written, by its normalised form."""
        self.memories: dict[str, list[str]] = defaultdict(list)
        self.entities: dict[str, list[str]] = {}
        for id, names in entities.items():
            self.entities[id] = list(dict.fromkeys(map(normalize, names)))
            for name in names:
                self.names.setdefault(normalize(name), name)
            for name in self.entities[id]:
                self.memories[name].append(id)

    def mentioned_in(self, normalized_text: str) -> list[str]:
        names = (name for name in self.names if name and name in normalized_text)
        whole_word = "(?<![a-z0-9]){}(?![a-z0-9])".format
        return [name for name in names if re.search(whole_word(re.escape(name)), normalized_text)]

    def linked_memories(self, normalized_text: str) -> dict[str, int]:
        """Memories by their number of hops. Entities that link too many are ignored."""
        hops: dict[str, int] = {}
        names = self.mentioned_in(normalized_text)
        for hop in (1, 2):
            groups = (self.memories[name] for name in names)
            ids = [id for group in groups if len(group) <= _MAX_MEMORIES_PER_ENTITY for id in group]
            hops |= {id: hop for id in ids if id not in hops}
            names = [name for id in ids for name in self.entities[id]]
        return hops
