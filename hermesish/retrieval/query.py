"""Stage 1: parse the text into terms, operators, dates and speakers. Any text is a valid query."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property

from hermesish.nlp import salience
from hermesish.nlp.dates import find_date_mention
from hermesish.nlp.rarity import content_words, total_rarity
from hermesish.nlp.sentence_classifier import bundled_classifiers
from hermesish.nlp.tokenizer import is_stop_word, normalize, normalize_line, tokenize
from hermesish.text import lazy_pattern

_MAX_CHARACTERS = 2000
_MAX_TERMS = 96
_MAX_PLEASANTRY_RARITY = 15
SURE_REQUEST_ODDS = 2
"""For where it costs more to take a statement for a request than to miss one."""
_PHRASE = lazy_pattern(r'(?<![^\s(])(-?)["“]([^"“”]+)["”]|()「([^「」]+)」')
_MINUS = lazy_pattern(r"(?<!\S)-([^\W\d_]\w+|[^\W\x00-\x7f])(?!\S)")
_QUESTION_OPENER = lazy_pattern(
    r"(?:wh(?:at|en|ere|ich|o|y)|how|did|do|does|have|has|is|are|was|were|remind me)\b"
)
_JAPANESE_QUESTION = lazy_pattern("っけ|かな\\W*$|教えて|覚えて(?:る|い)")
_SAID = "(?:said|say|told|tell|mention(?:ed)?|suggest(?:ed)?|recommend(?:ed)?|wr[io]te|asked|ask)"
_ROLE_PATTERNS = {
    "assistant": lazy_pattern(
        rf"\byou(?:'ve| have| had)? {_SAID}\b(?: me\b)?|\byour (?:advice|suggestion|answer)\b"
        "|(?:あなた|君|きみ)[がの](?:言っ|教え|勧め|提案)|教えてくれた|(?:勧め|提案し)てくれた"
    ),
    "user": lazy_pattern(
        rf"\bi(?:'ve| have| had)? {_SAID}\b(?: you\b)?|(?:私|僕|俺|自分)[がの](?:言っ|話し|書い)"
    ),
}
_WE_TALKED = lazy_pattern(
    r"\bwe (?:talk(?:ed)?|discuss(?:ed)?|chat(?:ted)?|sp(?:eak|oke))\b|何[をの]?話し?|話した|の話"
)
_FIRST_PERSON = lazy_pattern(r"\b(?:i|my|me|mine)\b|私|僕|俺")
_REFERS_TO_PAST = lazy_pattern(
    r"\b(?:again|still|remember|last time|used to|(?:did|was|were|had) (?:i|we|my|our)|i said"
    r"|you said|i told|we talked|earlier|another|keeps)\b"
    "|また|まだ|今日も|相変わらず|っけ|前[にの回]|この前|覚えて"
)
_PLEASANTRY = lazy_pattern(
    r"\b(?:hello|hi|hey|(?:good ?)?bye|thanks?|see you|how(?:'ve| are| have) you|good (?:morning"
    r"|night)|have a (?:good|nice|great)|(?:nice|good|lovely|great) (?:to )?(?:chat|talk|speak))"
    r"\b|ありがと|おはよう|こんにちは|こんばんは|おやすみ|さようなら|お疲れ|よろしく"
)
_SECOND_PERSON = lazy_pattern(r"\b(?:you|your|ya)\b|あなた|君[はの]")
_PERSONAL = lazy_pattern(r"\b(?:i|my|we|our)\b|私|僕|俺|うちの")
_ASKS_WHEN = lazy_pattern(
    r"^when\b|how long|(?:what|which) (?:day|date|year|month)|いつ|何[時日月年]"
)


class Query:
    """A chat message has no operators, and names a date or speaker only if it is a question."""

    def __init__(
        self, text: str, now: datetime, known_speakers: Iterable[str], is_chat_message: bool
    ) -> None:
        if len(text) > _MAX_CHARACTERS:
            text = f"{text[: _MAX_CHARACTERS // 2]} {text[-_MAX_CHARACTERS // 2 :]}"
        self.is_chat_message = is_chat_message
        self.normalized = normalized = normalize_line(text)
        parts = (normalized, [], []) if is_chat_message else _split_operators(normalized)
        self.topic, self.phrases, self.excluded = parts
        """The topic is what is left without the operators, the speaker and a relative date."""
        self.is_question = _is_question(self.topic)
        self.embedding_text = text if self.topic == normalized else self.topic
        self.role: str | None = None
        self.date_spans: tuple[tuple[float, float], ...] = ()
        speakers = [name for name in known_speakers if _name_pattern(name).search(self.topic)]
        if self.is_question or not self.phrases:
            self._extract_date_and_speaker(now, speakers)
        speakers.sort(key=lambda name: normalized.find(normalize(name).split()[0]))
        self.speakers = speakers if self.is_question or not is_chat_message else []
        if speakers and self.is_question:  # People speak of themselves in the first person.
            pattern = re.compile(_name_pattern(speakers[0]).pattern, re.I)
            self.embedding_text = pattern.sub(_first_person, self.embedding_text)

        all_terms = tokenize(self.topic)
        fallback = [] if self.date_spans else all_terms or tokenize(normalized)
        self.term_sequence = [term for term in all_terms if not is_stop_word(term)] or fallback
        self.terms = list(dict.fromkeys(self.term_sequence))[:_MAX_TERMS]
        self.words = content_words(self.topic)

        is_short = len(normalized.split()) <= 2 and len(self.terms) <= 6
        self.is_lookup = is_short and not self.is_question
        """A word or two, for which a message that does not contain them would be noise."""
        self.asks_when = bool(_ASKS_WHEN.search(normalized))
        self.refers_to_past = bool(_REFERS_TO_PAST.search(normalized))
        self.is_request = is_request(normalized)
        self.is_pleasantry = is_pleasantry(normalized)
        self.is_personal = bool(_PERSONAL.search(normalized))
        is_about_user = self.is_personal or self.refers_to_past or self.role
        self.is_about_assistant = not is_about_user and bool(_SECOND_PERSON.search(normalized))

    @cached_property
    def personal_request_odds(self) -> float:
        """The log-odds that the right answer depends on who is asking."""
        return bundled_classifiers().personal_request.log_odds(self.normalized)

    def allows(self, text: str) -> bool:
        """Whether the text satisfies the quoted phrases and the minus words."""
        required = [] if self.is_question else self.phrases
        if not required and not self.excluded:
            return True
        normalized = normalize_line(text)
        if self.normalized in normalized:  # As in `rm -rf`, the operators were meant as text.
            return True
        if not all(phrase in normalized for phrase in required):
            return False
        terms = set(tokenize(text))
        return not any(
            terms.issuperset(tokenize(word))
            if word.isascii() and word.isalnum()
            else word in normalized
            for word in self.excluded
        )

    def _extract_date_and_speaker(self, now: datetime, speakers: Iterable[str]) -> None:
        may_name_date = self.is_question or not self.is_chat_message
        if may_name_date and (date := find_date_mention(self.topic, now)):
            self.date_spans = date.spans
            rest = _WE_TALKED.sub(" ", f"{self.topic[: date.start]} {self.topic[date.end :]}")
            if date.relative or not content_words(rest):
                self.topic = rest
        for role, pattern in _ROLE_PATTERNS.items():
            if pattern.search(self.topic):
                self.role = self.role or role
                self._remove_from_topic(pattern)
        if self.role is None and self.is_question and _FIRST_PERSON.search(self.topic):
            self.role = "user"
        for name in speakers:
            self._remove_from_topic(_name_pattern(name))

    def _remove_from_topic(self, pattern: re.Pattern[str]) -> None:
        """Unless that would leave nothing to search for."""
        rest = pattern.sub(" ", self.topic)
        if self.date_spans or not all(map(is_stop_word, tokenize(rest))):
            self.topic = rest


def is_request(normalized: str, min_odds: float = 0) -> bool:
    """A question counts too, with or without its question mark."""
    opening = _first_sentence(normalized)
    odds = bundled_classifiers().request.log_odds(opening)
    return odds > min_odds or _QUESTION_OPENER.match(opening) is not None


def _first_sentence(normalized: str) -> str:
    return re.split(r"(?<=[.!。]) |(?<=[。!])(?=.)", normalized, maxsplit=1)[0]


def is_pleasantry(normalized: str) -> bool:
    rest = _PLEASANTRY.sub(" ", normalized)
    return rest != normalized and total_rarity(content_words(rest)) < _MAX_PLEASANTRY_RARITY


def _is_question(normalized: str) -> bool:
    """Whether it is one question, rather than news with a question at its end."""
    first = _first_sentence(normalized)
    if salience.is_question(first) or _JAPANESE_QUESTION.search(first):
        return len(first) > len(normalized) / 3
    return len(normalized.split()) > 2 and _QUESTION_OPENER.match(normalized) is not None


def _split_operators(normalized: str) -> tuple[str, list[str], list[str]]:
    phrases: list[str] = []
    excluded: list[str] = []

    def take(match: re.Match[str]) -> str:
        phrase = (match[2] or match[4]).strip()
        (excluded if match[1] else phrases).append(phrase)
        return " " if match[1] else f" {phrase} "

    rest = _PHRASE.sub(take, normalized)
    topic = _MINUS.sub(lambda word: word[0] if word[0] in "\n".join(phrases) else " ", rest)
    if not tokenize(topic):
        return normalized, phrases, []
    excluded += [word for word in _MINUS.findall(rest) if f"-{word}" not in topic]
    return topic, list(filter(None, phrases)), list(filter(None, excluded))


def _name_pattern(name: str) -> re.Pattern[str]:
    first = re.escape((normalize(name).split() or ["\0"])[0])
    return re.compile(rf"(?<![a-z0-9]){first}(?:'s?)?(?![a-z0-9])")


def _first_person(name: re.Match[str]) -> str:
    return "my" if "'" in name[0] else "I"
