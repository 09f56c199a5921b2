"""Tags for a text, with no chat model: emotions from its embedding, the rest from keywords."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from hermesish.errors import UsageError, did_you_mean
from hermesish.memory.state import MemoryEntry, MemoryState
from hermesish.nlp import salience
from hermesish.schema.results import EMOTIONS, NEUTRAL, SCENES, Tags
from hermesish.text import lazy_pattern

if TYPE_CHECKING:
    from hermesish.store.vectors import Matrix

_PINNED_IMPORTANCE = 0.9
_SCENE_WORDS = {
    "work": r"meeting|deadline|boss|client|colleague|project|office|deploy\w*|presentation"
    "|interview|仕事|会議|上司|同僚|案件|納期|発表|面接",
    "relationship": r"friends?|wife|husband|partner|mother|father|mum|mom|dad|sister|brother|son"
    "|daughter|family|友[達人]|家族|恋人|母|父|妻|息子|娘",
    "hobby": r"games?|music|guitar|piano|painting|hiking|movie|film|novel|garden\w*|camping"
    "|趣味|ゲーム|音楽|映画|旅行|釣り",
    "health": r"doctor|pain|hurts?|sleep|sick|medicine|allerg\w+|headache|hospital|diet"
    "|病院|痛|薬|眠|体調|風邪|アレルギー",
    "learning": r"exam|study\w*|homework|learn\w*|course|lesson|thesis|勉強|試験|宿題|授業|論文",
    "daily": r"dinner|lunch|breakfast|laundry|groceries|shopping|cook\w*|commute|rent"
    "|買い物|料理|掃除|洗濯|ご飯|家賃",
    "philosophy": r"meaning of life|ethics|moral\w*|consciousness|free will|人生|哲学|倫理",
    "meta": r"your memory|this chat|this conversation|as an ai|この会話|あなたの記憶",
}
# These are matched against lower case, which is much faster than ignoring case.
_SCENE_GROUPS = "|".join(f"(?:{words})(?P<{scene}>)" for scene, words in _SCENE_WORDS.items())
_SCENE_PATTERN = lazy_pattern(f"(?<![a-z])(?:{_SCENE_GROUPS})(?![a-z])")
_IMPORTANT = lazy_pattern(
    r"\b(?:important|never forget|diagnos\w+|died|married|engaged|pregnant|fired|laid off|promoted"
    r"|moved|divorc\w+|surgery)\b|大事|大切|重要|結婚|離婚|転職|退職|引っ越|手術|亡くな|妊娠"
)
_URGENT = lazy_pattern(r"\b(?:urgent\w*|asap|immediately|right now|emergency)\b|至急|緊急|今すぐ")
_DEADLINE = lazy_pattern(
    r"\b(?:deadline|due|overdue|by (?:tomorrow|tonight|noon|\w+day|\d))|締め?切|期限|までに|納期"
)


@lru_cache(maxsize=2048)
def keyword_tags(text: str) -> Tags:
    """What the words alone show. Emotions are neutral."""
    text = text.lower()
    is_decision = bool(salience.DECISION.search(text))
    importance = 0.3 + 0.2 * is_decision + 0.3 * bool(_IMPORTANT.search(text))
    urgency = NEUTRAL + 0.5 * bool(_DEADLINE.search(text)) + 0.7 * bool(_URGENT.search(text))
    found = {match.lastgroup for match in _SCENE_PATTERN.finditer(text)}
    scenes = tuple(scene for scene in _SCENE_WORDS if scene in found)[:3]
    return Tags(dict.fromkeys(EMOTIONS, NEUTRAL), round(importance, 2), min(1, urgency), scenes)


def estimate_tags(text: str, matrix: "Matrix | None") -> Tags:
    """`matrix` must be from the built-in model, on which the classifier was fitted."""
    keywords = keyword_tags(text)
    if matrix is None:
        return keywords
    from hermesish.memory.emotion_classifier import bundled_classifier

    classifier = bundled_classifier()
    emotions = classifier.emotions(matrix[0])
    importance = min(1, keywords.importance + 0.6 * max(0, max(emotions.values()) - 0.5))
    scenes = tuple(dict.fromkeys([*classifier.scenes(matrix[0]), *keywords.scenes]))[:3]
    return Tags(emotions, round(importance, 2), keywords.urgency, scenes)


def _check_choice(name: str, choices: Sequence[str], label: str) -> None:
    if name not in choices:
        hint = did_you_mean(name, choices)
        raise UsageError(f"{name} is not one of the {label} {', '.join(choices)}.{hint}")


def checked_emotions(given: Mapping[str, float]) -> dict[str, float]:
    emotions = {str(name).strip().lower(): value for name, value in given.items()}
    for name, value in emotions.items():
        _check_choice(name, EMOTIONS, "emotions")
        checked_fraction(name, value)
    return emotions


def checked_fraction(name: str, value: float | None) -> float | None:
    if value is not None and not (isinstance(value, int | float) and 0 <= value <= 1):
        raise UsageError(f"{name} should be a number from 0 to 1.")
    return value


def checked_scenes(given: Iterable[str]) -> tuple[str, ...]:
    scenes = tuple(dict.fromkeys(scene.strip().lower() for scene in given))
    for scene in scenes:
        _check_choice(scene, SCENES, "scenes")
    if len(scenes) > 3:
        raise UsageError("A memory has at most three scenes.")
    return scenes


def current_tags(memory: MemoryEntry, state: MemoryState, estimate: Tags) -> Tags:
    """A memory's stored tags, adjusted for feedback. `estimate` fills in the missing ones."""
    stored, emotions = memory.stored, estimate.emotions
    if memory.emotions:
        default = min(0.1, max(memory.emotions.values()))
        emotions = {name: memory.emotions.get(name, default) for name in EMOTIONS}
    scale = min(state.recall_stats(memory.id).intensity, 1 / max(1e-9, *emotions.values()))
    importance = estimate.importance if stored.importance is None else stored.importance
    return Tags(
        {name: round(level * scale, 3) for name, level in emotions.items()},
        max(importance, _PINNED_IMPORTANCE) if memory.was_pinned else importance,
        estimate.urgency if stored.urgency is None else stored.urgency,
        stored.scenes or estimate.scenes,
    )
