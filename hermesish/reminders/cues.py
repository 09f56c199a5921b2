"""Whether a message brings up the topic that a reminder waits for."""

import re
from datetime import datetime

from hermesish.nlp.schedules import Cue
from hermesish.nlp.tokenizer import content_terms, normalize, tokenize
from hermesish.reminders.agenda import Agenda
from hermesish.reminders.entry import Entry

_MAX_MESSAGE_CHARACTERS = 20_000


def cued_by(text: str, agenda: Agenda, now: datetime) -> list[Entry]:
    return [
        entry
        for entry in agenda.entries(now)
        if isinstance(entry.schedule, Cue)
        and entry.on_cue(now)
        and _mentions(text[:_MAX_MESSAGE_CHARACTERS], entry.schedule.topic)
    ]


def _mentions(text: str, topic: str) -> bool:
    """All the words of the topic, or of one of its alternatives, in any order and form."""
    said = set(tokenize(text))
    for option in re.split(r" or |または|、", normalize(topic)):
        if option.isascii():
            words = content_terms(option) or set(tokenize(option))
            if words and words <= said:
                return True
        else:
            name = re.sub("(?<=.)(?:さん|くん|君|ちゃん)$", "", option)
            words = set(re.split(r"\s+|(?<![ぁ-ん])の(?![ぁ-ん])", name)) - {""}
            if words and all(word in normalize(text) for word in words):
                return True
    return False
