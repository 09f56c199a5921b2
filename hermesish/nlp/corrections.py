"""Notices, without a model, when the user corrects the way in which the assistant works."""

import re
from typing import Literal

from msgspec import Struct

from hermesish.nlp import correction_wording as wording
from hermesish.nlp.own_words import own_sentences
from hermesish.nlp.rarity import content_words
from hermesish.nlp.salience import is_question
from hermesish.nlp.tokenizer import normalize, tokenize
from hermesish.text import CJK, QUOTATION, lazy_pattern, replace_surrogates

Scope = Literal["here", "everywhere", ""]

MAX_MESSAGE_CHARACTERS = 600
_MAX_SENTENCES = 5
_MAX_RULE_BYTES = 200
_HAS_JAPANESE = lazy_pattern(f"[{CJK}]")
_CLAUSE_BREAK = lazy_pattern(r"[,;:] +|,(?=[a-z]{2})| *[—–] *| -+ |\.{2,} *| (?=(?:and|but|so) )")
_JAPANESE_CLAUSE = lazy_pattern(r"[^、，,]+")
_NAME = lazy_pattern(r"[\w./+#@:-]{1,30}(?: [\w./-]{1,20}){0,2}")


class Correction(Struct, frozen=True):
    text: str
    """The user's words, without "no," and the like before them."""
    rejected: tuple[str, ...] = ()
    """The phrases that say what not to do."""
    preferred: tuple[str, ...] = ()
    scope: Scope = ""

    def is_same_as(self, other: "Correction") -> bool:
        """Whether both ask for the same thing, in whatever words."""
        against, other_against = subject_terms(*self.rejected), subject_terms(*other.rejected)
        wanted, other_wanted = subject_terms(*self.preferred), subject_terms(*other.preferred)
        if _overlap(against, other_wanted) or _overlap(wanted, other_against):
            return _overlap(against, other_against) and _overlap(wanted, other_wanted)
        return _overlap(against, other_against) or _overlap(wanted, other_wanted)


def subject_terms(*phrases: str) -> frozenset[str]:
    """What the phrases are about: their terms, without words such as "use" and "always"."""
    words = (word for phrase in phrases for word in content_words(wording.FILLER.sub(" ", phrase)))
    return frozenset(term for word in words for term in word.terms)


def _overlap(one: frozenset[str], other: frozenset[str]) -> bool:
    return len(one & other) > max(len(one), len(other)) / 2


def find_correction(typed: str) -> Correction | None:
    """Only the user's own words count: not a quotation, a block of code or a pasted mail."""
    typed = replace_surrogates(typed)
    if len(typed) > MAX_MESSAGE_CHARACTERS or typed.startswith(("!", "/")):
        return None
    sentences = own_sentences(typed.replace("’", "'"))
    masked = [_without_quotations(sentence) for sentence in sentences]
    whole = " ".join(masked)
    if len(sentences) > _MAX_SENTENCES or wording.NOT_ABOUT_WORK.search(whole):
        return None
    objects = any(wording.OBJECTION.search(sentence) for sentence in masked)
    # Beside a new task, "don't use the letter e" is a part of that task.
    sets_task = not objects and any(wording.TASK.search(sentence) for sentence in masked)
    lasts = wording.LASTING.search(whole) is not None
    if (sets_task or wording.THIS_ONCE.search(whole)) and not wording.FROM_NOW_ON.search(whole):
        return None
    parts = {part: _without_quotations(part) for part in map(_as_instruction, sentences)}
    if not any(_is_instruction(plain, has_cue=objects or lasts) for plain in parts.values()):
        return None
    # In "Don't use pip. Use uv.", the first sentence is the cue for the second.
    stated = [part for part, plain in parts.items() if _is_instruction(plain, has_cue=True)]
    return describe_rule(_joined(stated), whole)


def as_correction(typed: str) -> Correction | None:
    """One line that the user says is a correction, however it is worded."""
    if "\n" in typed.strip() or len(typed) > MAX_MESSAGE_CHARACTERS or typed.startswith(("!", "/")):
        return None
    sentences = [part for part in map(_as_instruction, own_sentences(typed)) if part]
    return find_correction(typed) or describe_rule(_joined(sentences), typed)


def describe_rule(text: str, message: str = "") -> Correction | None:
    """What a rule's words forbid and ask for. None if they name nothing, as "Don't do that"."""
    rejected: list[str] = []
    preferred: list[str] = []
    for sentence in own_sentences(text):
        for clause in _clauses(sentence):
            against, wanted = _sides(clause)
            rejected += [against] * bool(subject_terms(against))
            preferred += [wanted] * bool(subject_terms(wanted))
    if not (rejected or preferred):
        return None
    return Correction(text, tuple(rejected), tuple(preferred), scope_of(message or text))


def scope_of(text: str) -> Scope:
    found = wording.SCOPE.search(text)
    return "" if found is None else "here" if found["here"] else "everywhere"


def share_found_in(text: str, source: str) -> float:
    """The share of what the text is about that the source has too, from 0 to 1."""
    terms = subject_terms(text)
    return len(terms.intersection(tokenize(source))) / len(terms) if terms else 0


def _without_quotations(sentence: str) -> str:
    """A quoted name stays, because a rule may be about it."""

    def mask(quotation: re.Match[str]) -> str:
        inside = quotation[0][1:-1]
        is_name = _NAME.fullmatch(inside) and not wording.is_imperative(inside)
        return inside if is_name else "QUOTE"

    return normalize(QUOTATION.sub(mask, sentence).replace("`", ""))


def _as_instruction(sentence: str) -> str:
    """ "Ugh, why do you keep using pip?" becomes "stop using pip"."""
    sentence = wording.LEAD_IN.sub("", sentence)
    for complaint, instruction in wording.COMPLAINTS:
        if (changed := complaint.sub(instruction, sentence, count=1)) != sentence:
            sentence = changed.rstrip("?？")
            break
    return wording.TRAILER.sub("", sentence).strip()


def _is_instruction(sentence: str, *, has_cue: bool) -> bool:
    """With a cue, such as "no," or "from now on", a plain request counts too."""
    is_too_long = len(sentence.encode()) > _MAX_RULE_BYTES
    if is_too_long or is_question(sentence) or wording.REPORTED.search(sentence):
        return False
    if _HAS_JAPANESE.search(sentence):
        forms = wording.JAPANESE
        clauses = [sentence, *_JAPANESE_CLAUSE.findall(sentence)]
    else:
        forms = wording.ENGLISH
        breaks = list(_CLAUSE_BREAK.finditer(sentence))
        if not forms.rule.search(sentence) and not wording.OBJECTION.search(sentence):
            # "I pack light and never check a bag" and "Cut it but don't touch the title" set none.
            breaks = [
                found for found in breaks if not sentence.startswith(("and ", "but "), found.end())
            ]
        starts = [0, *(found.end() for found in breaks)]
        clauses = [wording.LEAD_IN.sub("", sentence[start:]) for start in starts]
        if breaks and wording.NAMES_A_FILE.search(sentence[: starts[-1]]):
            # "The dist folder is generated, don't edit it."
            clauses.append(re.sub(r"\b(?:it|them)\b", "files", clauses[-1]))
    return any(
        forms.rule.search(clause) or (has_cue and forms.request.search(clause))
        for clause in clauses
        if not forms.no_rule.search(clause)
    )


def _clauses(sentence: str) -> list[str]:
    """A condition stays with its clause, so that "push, unless I ask" is not read as "push"."""
    text = normalize(sentence).replace("`", "").rstrip(".!。")
    parts = wording.SIDE_BREAK.split(wording.REASON.sub("", text))
    clauses = [wording.LEAD_IN.sub("", part.strip()) for part in parts if part.strip()]
    conditions = " ".join(clause for clause in clauses if wording.CONDITION.search(clause))
    plain = [clause for clause in clauses if not wording.CONDITION.search(clause)]
    return [f"{clause} {conditions}".strip() for clause in plain] or clauses


def _sides(clause: str) -> tuple[str, str]:
    """What the clause rejects, and what it asks for."""
    if found := wording.NEGATION.search(clause):
        return f"{clause[: found.start()]} {clause[found.end() :]}".strip(), ""
    return "", clause


def _joined(sentences: list[str]) -> str:
    text = ""
    for sentence in sentences[:_MAX_SENTENCES]:
        if _HAS_JAPANESE.search(sentence):
            text += f"{sentence}。"
        else:
            # A program's name keeps its case.
            first = sentence[0].upper() if wording.is_imperative(sentence) else sentence[0]
            text += f" {first}{sentence[1:]}."
    return text.strip()
