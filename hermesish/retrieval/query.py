"""What a query asks for. Any text is a valid query."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from hermesish.nlp import salience
from hermesish.nlp.dates import find_date_mention
from hermesish.nlp.rarity import Word, content_words, total_rarity
from hermesish.nlp.tokenizer import is_stop_word, normalize, normalize_line, tokenize

MAX_CHARACTERS = 2000

_MAX_TERMS = 96
_PHRASE = re.compile(r'(?<![^\s(])(-?)["“]([^"“”]+)["”]|()「([^「」]+)」')
_MINUS = re.compile(r"(?<!\S)-([^\W\d_]\w+|[^\W\x00-\x7f])(?!\S)")
_OPENS_A_QUESTION = re.compile(
    r"(?:wh(?:at|en|ere|ich|o|y)|how|did|do|does|have|has|is|are|was|were|remind me)\b"
)
_ASKS_IN_JAPANESE = re.compile("っけ|かな\\W*$|教えて|覚えて(?:る|い)")
_SAID = "(?:said|say|told|tell|mention(?:ed)?|suggest(?:ed)?|recommend(?:ed)?|wr[io]te|asked|ask)"
_WHO_SPOKE = {
    "assistant": re.compile(
        rf"\byou(?:'ve| have| had)? {_SAID}\b(?: me\b)?|\byour (?:advice|suggestion|answer)\b"
        "|(?:あなた|君|きみ)[がの](?:言っ|教え|勧め|提案)|教えてくれた|(?:勧め|提案し)てくれた"
    ),
    "user": re.compile(
        rf"\bi(?:'ve| have| had)? {_SAID}\b(?: you\b)?|(?:私|僕|俺|自分)[がの](?:言っ|話し|書い)"
    ),
}
_WE_TALKED = re.compile(
    r"\bwe (?:talk(?:ed)?|discuss(?:ed)?|chat(?:ted)?|sp(?:eak|oke))\b|何[をの]?話し?|話した|の話"
)
_FIRST_PERSON = re.compile(r"\b(?:i|my|me|mine)\b|私|僕|俺")
_LOOKS_BACK = re.compile(
    r"\b(?:again|still|remember|last time|used to|(?:did|was|were|had) (?:i|we|my|our)|i said"
    r"|you said|i told|we talked|earlier|another|keeps)\b"
    "|また|まだ|今日も|相変わらず|っけ|前[にの回]|この前|覚えて"
)
_REQUEST = re.compile(
    r"^(?:please|(?:can|could|would|will|do|are) you|how (?:do|can|to|should)|i (?:need|want)"
    r"|tell me|give me|show me|write|explain|help)\b|教えて|ください|書いて|作って|方法|とは"
)
_PLEASANTRY = re.compile(
    r"\b(?:hello|hi|hey|(?:good ?)?bye|thanks?|see you|how(?:'ve| are| have) you|good (?:morning"
    r"|night)|have a (?:good|nice|great)|(?:nice|good|lovely|great) (?:to )?(?:chat|talk|speak))"
    r"\b|ありがと|おはよう|こんにちは|こんばんは|おやすみ|さようなら|お疲れ|よろしく"
)
_SECOND_PERSON = re.compile(r"\b(?:you|your|ya)\b|あなた|君[はの]")
_OWN_AFFAIRS = re.compile(r"\b(?:i|my|we|our)\b|私|僕|俺|うちの")
_ASKS_WHEN = re.compile(
    r"^when\b|how long|(?:what|which) (?:day|date|year|month)|いつ|何[時日月年]"
)


@dataclass(frozen=True)
class Query:
    literal: str
    """Folded, as typed."""
    topic: str
    """What is left without the operators, the speaker and a relative date."""
    phrases: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    asks: bool = False
    role: str | None = None
    names: tuple[str, ...] = ()
    spans: tuple[tuple[float, float], ...] = ()
    meant: str = ""
    """What to embed."""

    @cached_property
    def sequence(self) -> list[str]:
        every = tokenize(self.topic)
        content = [term for term in every if not is_stop_word(term)]
        return content or ([] if self.spans else every or tokenize(self.literal))

    @cached_property
    def terms(self) -> list[str]:
        return list(dict.fromkeys(self.sequence))[:_MAX_TERMS]

    @cached_property
    def words(self) -> tuple[Word, ...]:
        return content_words(self.topic)

    @cached_property
    def asks_when(self) -> bool:
        return _ASKS_WHEN.search(self.literal) is not None

    @cached_property
    def looks_back(self) -> bool:
        return _LOOKS_BACK.search(self.literal) is not None

    @cached_property
    def is_request(self) -> bool:
        return _REQUEST.search(self.literal) is not None

    @cached_property
    def is_pleasantry(self) -> bool:
        return is_pleasantry(self.literal)

    @cached_property
    def is_about_the_assistant(self) -> bool:
        addresses = _SECOND_PERSON.search(self.literal) is not None
        return addresses and not (self.is_personal or self.looks_back or self.role)

    @cached_property
    def is_personal(self) -> bool:
        return _OWN_AFFAIRS.search(self.literal) is not None

    @property
    def is_lookup(self) -> bool:
        """A word or two, for which a message that does not hold them would be noise."""
        return not self.asks and len(self.literal.split()) <= 2 and len(self.terms) <= 6

    def allows(self, text: str) -> bool:
        if not self.excluded and (self.asks or not self.phrases):
            return True
        folded = normalize_line(text)
        if self.literal in folded:  # As in `rm -rf`, the marks were meant as text.
            return True
        if not self.asks and not all(phrase in folded for phrase in self.phrases):
            return False
        present = set(tokenize(text))
        return not any(
            present.issuperset(tokenize(it)) if it.isascii() and it.isalnum() else it in folded
            for it in self.excluded
        )


def is_pleasantry(folded: str) -> bool:
    rest = _PLEASANTRY.sub(" ", folded)
    return rest != folded and total_rarity(content_words(rest)) < 15


def parse(text: str, now: datetime, speakers: Iterable[str] = (), *, cue: bool = False) -> Query:
    """A cue is a chat message: it has no operators, and names a date only when it asks."""
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]} {text[-MAX_CHARACTERS // 2 :]}"
    topic = literal = normalize_line(text)
    phrases: list[str] = []
    excluded: list[str] = []
    if not cue:
        topic, phrases, excluded = _without_operators(literal)
    asks = _asks(topic)
    role, meant = None, text if topic == literal else topic
    spans: tuple[tuple[float, float], ...] = ()
    names = [it for it in speakers if _mention(it).search(topic)]
    if not phrases or asks:
        if (asks or not cue) and (named := find_date_mention(topic, now)):
            spans = named.spans
            rest = _WE_TALKED.sub(" ", f"{topic[: named.start]} {topic[named.end :]}")
            topic = rest if named.relative or not content_words(rest) else topic
        for who, pattern in _WHO_SPOKE.items():
            if pattern.search(topic):
                role, topic = role or who, _without(pattern, topic, keep_some=not spans)
        if role is None and asks and _FIRST_PERSON.search(topic):
            role = "user"
        for name in names:
            topic = _without(_mention(name), topic, keep_some=not spans)
    names.sort(key=lambda name: literal.find(normalize(name).split()[0]))
    if names and asks:  # People speak of themselves in the first person.
        meant = re.sub(_mention(names[0]).pattern, _first_person, meant, flags=re.I)
    asked_about = tuple(names) if asks or not cue else ()
    return Query(
        literal, topic, tuple(phrases), tuple(excluded), asks, role, asked_about, spans, meant
    )


def _asks(folded: str) -> bool:
    """Whether it is one question, rather than news with a question at its end."""
    first = re.split(r"(?<=[.!。]) |(?<=[。!])(?=.)", folded, maxsplit=1)[0]
    if salience.is_question(first) or _ASKS_IN_JAPANESE.search(first):
        return len(first) > len(folded) / 3
    return len(folded.split()) > 2 and _OPENS_A_QUESTION.match(folded) is not None


def _without_operators(literal: str) -> tuple[str, list[str], list[str]]:
    phrases: list[str] = []
    excluded: list[str] = []

    def take(match: re.Match[str]) -> str:
        phrase = (match[2] or match[4]).strip()
        (excluded if match[1] else phrases).append(phrase)
        return " " if match[1] else f" {phrase} "

    rest = _PHRASE.sub(take, literal)
    kept = _MINUS.sub(lambda it: it[0] if any(it[0] in p for p in phrases) else " ", rest)
    if not tokenize(kept):
        return literal, phrases, []
    excluded += [it for it in _MINUS.findall(rest) if f"-{it}" not in kept]
    return kept, list(filter(None, phrases)), list(filter(None, excluded))


def _mention(name: str) -> re.Pattern[str]:
    first = re.escape((normalize(name).split() or ["\0"])[0])
    return re.compile(rf"(?<![a-z0-9]){first}(?:'s?)?(?![a-z0-9])")


def _first_person(name: re.Match[str]) -> str:
    return "my" if "'" in name[0] else "I"


def _without(pattern: re.Pattern[str], topic: str, *, keep_some: bool) -> str:
    rest = pattern.sub(" ", topic)
    return topic if keep_some and all(map(is_stop_word, tokenize(rest))) else rest
