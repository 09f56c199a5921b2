"""Offers a correction as a rule, and counts the corrections that keep being made."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from hermesish.context.conversation import turn_starts
from hermesish.nlp.corrections import (
    MAX_MESSAGE_CHARACTERS,
    Correction,
    describe_rule,
    find_correction,
    subject_terms,
)
from hermesish.nlp.same_text import text_key
from hermesish.retrieval.repeats import occasion_times
from hermesish.rules.book import folder_for
from hermesish.rules.enforcement import as_call
from hermesish.rules.parsing import Rule
from hermesish.rules.suggestions import suggest_patterns
from hermesish.schema.events import Message
from hermesish.store.reader import IndexReader, Passage, SearchFilter
from hermesish.text import mask_secrets
from hermesish.workspace import Workspace

_RECENT_TURNS = 2
_MAX_MESSAGES = 3000
_SAID_BY_USER = SearchFilter(role="user", recallable=True)


class RuleOffer(Struct, frozen=True):
    """A rule that the user may keep. It is open until their next message."""

    words: str
    patterns: tuple[str, ...] = ()
    folder: Path | None = None
    occasions: int = 1

    @property
    def text(self) -> str:
        return " ".join([self.words, *(f"`{pattern}`" for pattern in self.patterns)])

    @property
    def repeats(self) -> str:
        return f"Said on {self.occasions} occasions, and no rule yet. " * (self.occasions > 1)

    def describe(self, key: str) -> str:
        where = " for this project" if self.folder else ""
        return f"{self.repeats}{key} keeps a rule{where}: {self.text}"


def offer_for(
    workspace: Workspace, folder: Path, correction: Correction, messages: Sequence[Message]
) -> RuleOffer | None:
    """`messages` end in the correction. None if the rules say and enforce as much already."""
    start = turn_starts(messages)[-_RECENT_TURNS - 1 :][0]
    logged = [call for message in messages[start:] for call in message.tool_calls]
    patterns = suggest_patterns(correction, [as_call(call, folder) for call in reversed(logged)])
    rules = workspace.rules.read().in_force(folder)
    same = [rule for rule in rules if _says(rule, correction)]
    enforced = {pattern for rule in rules for pattern in rule.patterns}
    is_enforced = bool(patterns) and patterns[0] in enforced
    if is_enforced or (same and not patterns):
        return None
    return RuleOffer(
        mask_secrets(correction.text),
        tuple(pattern for pattern in patterns if mask_secrets(pattern) == pattern),
        folder_for(correction.scope, folder, is_about_a_call=bool(patterns and logged)),
        1 if same else _count_occasions(workspace, correction, messages[-1]),
    )


def _says(rule: Rule, correction: Correction) -> bool:
    said = describe_rule(rule.words)
    is_same = text_key(rule.words) == text_key(correction.text)
    return is_same or (said is not None and said.is_same_as(correction))


def _count_occasions(workspace: Workspace, correction: Correction, message: Message) -> int:
    def with_its_words(reader: IndexReader) -> list[Passage]:
        terms = subject_terms(*correction.rejected, *correction.preferred)
        found = sorted((reader.ids_with_terms(term) for term in sorted(terms)), key=len)
        ids = [id for matches in found for id in matches[-_MAX_MESSAGES:]][: _MAX_MESSAGES * 2]
        return reader.rows(set(ids), _SAID_BY_USER)

    earlier = _corrections(workspace.index.read(with_its_words))
    rows = _typed(workspace, [row for row, other in earlier if other.is_same_as(correction)])
    # The message itself is missed if a part of it was pasted or piped.
    return len(occasion_times(rows)) + all(row.key != message.id for row in rows)


def repeated_corrections(workspace: Workspace) -> list[RuleOffer]:
    """Those made lately on several occasions that no rule says, the most often made first."""
    latest = workspace.index.read(lambda reader: reader.latest(_SAID_BY_USER, _MAX_MESSAGES))
    groups: dict[Correction, list[Passage]] = {}
    for row, correction in _corrections(latest):
        first = next((other for other in groups if other.is_same_as(correction)), correction)
        groups.setdefault(first, []).append(row)
    rules = workspace.rules.read().rules
    offers = [
        RuleOffer(correction.text, occasions=count)
        for correction, rows in groups.items()
        if rows[1:] and not any(_says(rule, correction) for rule in rules)
        if (count := len(occasion_times(_typed(workspace, rows)))) > 1
    ]
    return sorted(offers, key=lambda offer: -offer.occasions)


def _corrections(rows: Iterable[Passage]) -> list[tuple[Passage, Correction]]:
    found = ((row, find_correction(row.text)) for row in rows if row.part == 0)
    return [(row, correction) for row, correction in found if correction]


def _typed(workspace: Workspace, rows: Sequence[Passage]) -> list[Passage]:
    """Only the log says that a message was piped, or is longer than its first passage."""
    ids = {
        event.id
        for session in {row.session for row in rows if row.session}
        for event in workspace.logs.read(session)
        if isinstance(event, Message)
        and not event.piped
        and len(event.text) <= MAX_MESSAGE_CHARACTERS
    }
    return [row for row in rows if row.key in ids]
