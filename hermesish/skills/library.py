"""The workspace's skills: finding, creating, patching and archiving them, and their usage."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from msgspec import Struct, field

from hermesish.errors import HermesishError, UsageError, did_you_mean
from hermesish.nlp.near_duplicates import parse_statement, word_overlap
from hermesish.nlp.rarity import content_words, matched_rarity
from hermesish.nlp.tokenizer import tokenize
from hermesish.schema.journal import FileChange, SkillUse
from hermesish.store.file_history import FileHistory
from hermesish.store.journal import Journal
from hermesish.store.rewrite import read_for_edit
from hermesish.store.skill_files import Skill, parse_skill, read_skill, skill_paths, skill_text
from hermesish.text import lazy_pattern, one_line, pluralize, sanitize

_ARCHIVE_AFTER = timedelta(days=90)
_NAME = lazy_pattern(r"[^\W_]+(?:-[^\W_]+)*")
_MIN_DUPLICATE_OVERLAP = 0.6
_MIN_SCORE = 9
_MAX_DESCRIPTION_LENGTH = 1024


class SkillInfo(Struct, frozen=True):
    name: str
    description: str
    path: str
    by: str
    uses: int
    failures: int
    last_used: datetime | None
    versions: int


class SkillLibrary(Struct):
    root: Path
    journal: Journal
    history: FileHistory
    warn: Callable[[str], None]
    _cache: dict[tuple[Path, int, int], Skill] = field(default_factory=dict)

    def all(self) -> dict[str, Skill]:
        found: dict[str, Skill] = {}
        for path in skill_paths(self.root):
            try:
                version = (path, (stat := path.stat()).st_size, stat.st_mtime_ns)
                skill = self._cache[version] = self._cache.get(version) or read_skill(path)
            except (HermesishError, OSError) as error:
                self.warn(str(error))
                continue
            if (first := found.setdefault(skill.name.lower(), skill)) is not skill:
                self.warn(f"{path} is left out: {first.path} has the same name.")
        return dict(sorted(found.items()))

    def get(self, name: str, suggest: Iterable[str] | None = None) -> Skill:
        found = self.all()
        if (key := name.strip().lstrip("/").lower()) not in found:
            hint = did_you_mean(name, found if suggest is None else suggest)
            raise UsageError(f"There is no skill {name}.{hint}")
        return found[key]

    def for_model(self) -> dict[str, Skill]:
        """Those that the model may choose by itself."""
        return {name: skill for name, skill in self.all().items() if not skill.user_only}

    def get_for_model(self, name: str) -> Skill:
        if (skill := self.get(name, suggest=self.for_model())).user_only:
            raise UsageError(
                f"only the user can start this skill, by entering /{skill.name}. "
                "Do not try another way."
            )
        return skill

    def info(self, skill: Skill) -> SkillInfo:
        uses = [use for use in self._uses() if use.name == skill.name]
        return SkillInfo(
            *(skill.name, skill.description, str(skill.path)),
            by="agent" if self._written_by_agent(skill) else "user",
            uses=len(uses),
            failures=sum(not use.succeeded for use in uses),
            last_used=uses[-1].created_at if uses else None,
            versions=len(self._changes(skill)),
        )

    def _written_by_agent(self, skill: Skill) -> bool:
        """The agent made it, and nobody else has edited it since."""
        changes = self._changes(skill)
        made_it = changes and changes[0].before is None and changes[0].by != "import"
        if made_it and all(old.after == new.before for old, new in pairwise(changes)):
            with suppress(HermesishError):
                file = read_for_edit(skill.path)
                return file is not None and file.text == self.history.text(changes[-1].after)
        return False

    def most_used_first(self) -> list[Skill]:
        uses = Counter(use.name for use in self._uses())
        return sorted(self.all().values(), key=lambda skill: -uses[skill.name])

    def relevant(self, text: str, skills: Iterable[Skill], limit: int) -> list[Skill]:
        terms = set(tokenize(text[:2000]))
        texts = {skill: _search_text(skill.name, skill.description) for skill in skills}
        scores = {skill: matched_rarity(content_words(texts[skill]), terms) for skill in texts}
        best = sorted(scores, key=lambda skill: -scores[skill])[:limit]
        return [skill for skill in best if scores[skill] >= max(_MIN_SCORE, scores[best[0]] * 0.7)]

    def create(
        self, name: str, description: str, body: str, reason: str, *, propose: bool = False
    ) -> FileChange | None:
        name = re.sub(r"[\s_]+", "-", name.strip().lower())
        if not _NAME.fullmatch(name) or len(name) > 64:
            raise UsageError("a skill's name is up to 64 letters, digits and hyphens.")
        path = self.root / "skills" / name / "SKILL.md"
        description, body = sanitize(description), sanitize(body)
        with suppress(HermesishError):  # A model may write the front matter itself.
            parsed = parse_skill(body, path)
            description, body = description or parsed.description, parsed.body
        if not description.strip() or not body.strip():
            raise UsageError("give `description` (when to use it) and `content` (the steps).")
        skills = self.all()
        if name in skills:
            path = self.get_for_model(name).path
        elif duplicate := _near_duplicate(name, description, skills.values()):
            advice = "View it, and patch it."
            if duplicate.user_only:
                advice = "Only the user can use or change it."
            raise UsageError(f"the skill {duplicate.name} covers this already. {advice}")
        is_agents = name in skills and self._written_by_agent(skills[name])
        propose = propose or (path.exists() and not is_agents)
        text = skill_text(name, description[:_MAX_DESCRIPTION_LENGTH], body)
        return self.history.change(path, lambda _: text, reason, "agent", propose=propose)

    def patch(
        self, name: str, old: str, new: str, reason: str, *, propose: bool = False
    ) -> FileChange | None:
        skill = self.get_for_model(name)

        def edit(text: str | None) -> str:
            if text is None or not old or text.count(old) != 1:
                raise UsageError(f"`old` must be in {skill.name} exactly once. View it first.")
            patched = text.replace(old, sanitize(new))
            try:
                parse_skill(patched, skill.path)
            except HermesishError:
                raise UsageError("that would break the skill's front matter.") from None
            return patched

        propose = propose or not self._written_by_agent(skill)
        return self.history.change(skill.path, edit, reason, "agent", propose=propose)

    def remove(self, skill: Skill, reason: str, by: str) -> FileChange | None:
        """Its text stays in the file history. A linked skill belongs to another program."""
        if not skill.path.resolve().is_relative_to((self.root / "skills").resolve()):
            raise UsageError(f"{skill.path.parent} is reached through a link. Delete the link.")
        change = self.history.change(skill.path, lambda _: None, reason, by)
        with suppress(OSError):
            skill.path.parent.rmdir()
        return change

    def archive_unused(self, now: datetime) -> list[FileChange]:
        archived = []
        for skill in filter(self._written_by_agent, self.all().values()):
            ids = {change.id for change in self._changes(skill)}
            entries = self.journal.entries()
            activity = [entry for entry in entries if getattr(entry, "target", entry.id) in ids]
            activity += [use for use in self._uses() if use.name == skill.name]
            if now - max(entry.created_at for entry in activity) > _ARCHIVE_AFTER:
                archived.append(self.remove(skill, "archived: unused for 90 days", "review"))
        return list(filter(None, archived))

    def _uses(self) -> list[SkillUse]:
        return [entry for entry in self.journal.entries() if isinstance(entry, SkillUse)]

    def _changes(self, skill: Skill) -> list[FileChange]:
        """Since the skill was last created."""
        changes = self.history.applied_changes(skill.path)
        creations = (index for index, change in enumerate(changes) if change.before is None)
        return changes[max(creations, default=0) :]


def _search_text(name: str, description: str) -> str:
    return f"{name.replace('-', ' ')} {description[:300]}"


def _near_duplicate(name: str, description: str, skills: Iterable[Skill]) -> Skill | None:
    new = parse_statement(_search_text(name, description))
    texts = {skill: _search_text(skill.name, skill.description) for skill in skills}
    overlaps = {skill: word_overlap(new, parse_statement(text)) for skill, text in texts.items()}
    closest = max(overlaps, key=overlaps.__getitem__, default=None)
    return closest if closest and overlaps[closest] >= _MIN_DUPLICATE_OVERLAP else None


def skill_line(info: SkillInfo) -> str:
    failed = f", {info.failures} failed" if info.failures else ""
    usage = f"by the {info.by}, {pluralize(info.uses, 'use')}{failed}"
    return f"{info.name}  ({usage})  {one_line(info.description, 100)}"
