"""Turns a model's answer into memories, occasions of events, and a list of what was dropped."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date

from msgspec.structs import replace

from hermesish.consolidation.extraction_checks import (
    Claim,
    Rejected,
    checked_text,
    closest_message,
    quoted_messages,
)
from hermesish.consolidation.extraction_request import Batch
from hermesish.consolidation.project_scope import holds_only_there
from hermesish.errors import UsageError
from hermesish.llm.json_answers import get_text
from hermesish.llm.types import Json
from hermesish.memory.long_term import LongTermMemory
from hermesish.memory.state import MemoryEntry, is_summary
from hermesish.nlp.project_references import is_about_project
from hermesish.nlp.relative_dates import resolved_dates, with_resolved_dates
from hermesish.nlp.same_text import text_key
from hermesish.nlp.tokenizer import normalize_line, tokenize
from hermesish.schema.events import Message
from hermesish.schema.journal import DroppedMemory, StoredMemory
from hermesish.schema.results import EMOTIONS, SCENES
from hermesish.text import lazy_pattern, mask_secrets, one_line, sanitize

_SPEAKER_PREFIX = lazy_pattern(r"^(?:\[[^]]*\] *)?(?:the )?user: *", re.I)


class ExtractionAnswer:
    """Its attributes are the arguments of `LongTermMemory.save`."""

    def __init__(self, batch: Batch, items: Sequence[Json], long_term: LongTermMemory) -> None:
        self.drafts: list[StoredMemory] = []
        self.repeats: dict[str, str] = {}
        self.dates: dict[str, date] = {}
        self.dropped: list[DroppedMemory] = []
        self._batch, self._long_term = batch, long_term
        self._event_ids = {
            _event_key(named.stored.text): memory.id
            for memory in long_term.memory_state.events()
            for named in (*memory.history(), memory)
        }
        self._counted: set[tuple[str, str, date]] = set()
        claims = list(map(_claim, items))
        self._uses_of_quote = Counter(claim.quote for claim in claims)
        pairs = list(zip(claims, items, strict=True))
        lasting = {text_key(claim.text) for claim, item in pairs if "status" not in item}
        for claim, item in pairs:
            if "status" in item and text_key(claim.text) in lasting:
                continue  # A small model lists a preference as an event too.
            try:
                (self._add_event if "status" in item else self._add_memory)(claim, item)
            except (Rejected, UsageError) as error:
                self._drop(claim, str(error))

    def _drop(self, claim: Claim, reason: str) -> None:
        if text := one_line(sanitize(claim.text), 300):
            source = closest_message(claim, self._batch)
            self.dropped.append(DroppedMemory(text, reason, self._batch.session, source.id))

    def _add_memory(self, claim: Claim, item: Json) -> None:
        batch = self._batch
        if claim.kind not in batch.kinds:
            raise Rejected("its kind is unknown or switched off")
        source, superseded = quoted_messages(claim, batch)[0], self._superseded(claim, item)
        text = checked_text(claim, source, batch, superseded.stored.text if superseded else "")
        project = re.sub(r"[\s/]+", "-", _string(item, "project"))[:60]
        namespaces = {"summary": f"/summaries/{batch.session}"}
        namespaces |= {"facts": f"/projects/{project}"} if project else {}
        namespace = namespaces.get(claim.kind, f"/{claim.kind}")
        text = with_resolved_dates(text, source.created_at)
        draft = self._draft(text, namespace, claim, source, item)
        if (
            superseded
            and draft.project
            and not superseded.stored.project
            and claim.kind != "summary"
        ):
            superseded = None  # One project's exception leaves what holds elsewhere true.
        if superseded and (claim.kind == "summary" or superseded.created_at <= source.created_at):
            scope = draft.project or superseded.stored.project
            draft = replace(draft, supersedes=(superseded.id,), project=scope)
        elif (
            repeated := self._repeated(claim, source)
        ) and repeated.stored.project == draft.project:
            self.repeats[draft.id] = repeated.id
        self.drafts.append(draft)

    def _superseded(self, claim: Claim, item: Json) -> MemoryEntry | None:
        """A summary replaces the session's last. No statement replaces a summary or a count."""
        id = _string(item, "supersedes")
        for short_id, memory in self._batch.known_by_short_id.items():
            if is_summary(memory.stored.namespace):
                if claim.kind == "summary":
                    return memory
            elif (
                claim.kind != "summary" and memory.occasions is None and id in (short_id, memory.id)
            ):
                return memory
        return None

    def _repeated(self, claim: Claim, source: Message) -> MemoryEntry | None:
        """The one memory that was drawn from the same words. Similar ones may be a correction."""
        is_dated = resolved_dates(claim.quote, source.created_at)
        if claim.kind == "summary" or is_dated or self._uses_of_quote[claim.quote] > 1:
            return None
        same = [
            memory
            for memory in self._batch.known
            if text_key(claim.quote) in map(text_key, (memory.stored.quote, memory.stored.text))
            and memory.occasions is None
            and not is_summary(memory.stored.namespace)
        ]
        return same[0] if len(same) == 1 else None

    def _add_event(self, claim: Claim, item: Json) -> None:
        """A retelling adds no date, but is linked to its event, for recall to show the count."""
        claim = replace(claim, text=self._without_days(claim.text))
        key, status = _event_key(claim.text), _string(item, "status").lower()
        event_id = self._event_ids.get(key)
        is_wanted = status == "happened" or (status == "retold" and event_id)
        if not is_wanted or "facts" not in self._batch.kinds:
            return
        # The same words may have been said on several days.
        sources, given = quoted_messages(claim, self._batch), _date(_string(item, "date"))
        later = (said for said in sources if given and said.created_at.date() >= given)
        source = next(later, sources[0])
        day = given or source.created_at.date()
        if day > source.created_at.date():
            raise Rejected("it is dated after your message")
        if not event_id:
            checked_text(claim, source, self._batch)
        draft = self._draft(claim.text, "/events", claim, source, item)
        if event_id:
            self.repeats[draft.id] = event_id
        occasion = (self._event_ids.setdefault(key, draft.id), source.id, day)
        if occasion not in self._counted:
            self.drafts.append(draft)
            if status == "happened":
                self._counted.add(occasion)
                self.dates[draft.id] = day

    def _without_days(self, name: str) -> str:
        """Under "migraine yesterday", no later time would be filed."""
        for words in resolved_dates(name, self._batch.messages[0].created_at):
            name = re.sub(f"{re.escape(words)}の?", "", name).strip(" ,、") or name
        return name

    def _draft(
        self, text: str, namespace: str, claim: Claim, source: Message, item: Json
    ) -> StoredMemory:
        names = _strings(item, "entities")
        names = [name for name in names if normalize_line(name).strip(":") != "user"]
        scenes = [scene for scene in map(str.lower, _strings(item, "scenes")) if scene in SCENES]
        draft = self._long_term.draft(
            text,
            namespace=namespace,
            emotions=_emotions(item.get("emotions")),
            importance=_fraction(item.get("importance")),
            urgency=_fraction(item.get("urgency")),
            scenes=scenes[:3],
            entities=names[:8] or None,
            by="extractor",
            session=self._batch.session,
        )
        is_local = holds_only_there(text, claim.quote, source) or (
            claim.kind == "summary"
            and any(
                is_about_project(said.text) for said in self._batch.messages if said.role == "user"
            )
        )
        project = self._batch.project if is_local else None
        return replace(
            draft, time=source.time, source=source.id, quote=claim.quote, project=project
        )


def _claim(item: Json) -> Claim:
    kind = "events" if "status" in item else str(item.get("kind") or "facts").strip("/ ").lower()
    return Claim(_string(item, "text"), _SPEAKER_PREFIX.sub("", _string(item, "quote")), kind)


def _event_key(name: str) -> tuple[str, ...]:
    """The same for "Migraines" as for "migraine"."""
    return tuple(tokenize(name)) or (name,)


def _date(text: str) -> date | None:
    try:
        return date.fromisoformat(text)
    except ValueError:
        return None


def _string(item: Json, key: str) -> str:
    return mask_secrets(get_text(item, key)).strip()


def _strings(item: Json, key: str) -> list[str]:
    values = item[key] if isinstance(item.get(key), list) else [item.get(key)]
    return [value[:80] for value in values if isinstance(value, str)]


def _fraction(value: object) -> float | None:
    """Some models answer on a scale of 10."""
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if 0 <= number <= 1 else number / 10 if 1 < number <= 10 else None


def _emotions(value: object) -> dict[str, float]:
    if isinstance(value, list):
        value = {str(row.get("name")): row.get("level") for row in value if isinstance(row, dict)}
    pairs = value.items() if isinstance(value, dict) else ()
    levels = {name.lower(): _fraction(level) for name, level in pairs}
    return {name: level for name, level in levels.items() if name in EMOTIONS and level}
