"""Skills as procedural memory: whose each is, how it has fared, and how it may change."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from hermesish.errors import HermesishError, UsageError, did_you_mean
from hermesish.nlp.near_duplicates import parse_statement, word_overlap
from hermesish.nlp.rarity import content_words, matched_rarity
from hermesish.nlp.tokenizer import tokenize
from hermesish.schema.journal import FileChange, SkillUse
from hermesish.store.file_history import FileHistory
from hermesish.store.journal import Journal
from hermesish.store.rewrite import read_for_edit
from hermesish.store.skill_files import Skill, parse_skill, read_skill, skill_paths, skill_text
from hermesish.text import mask_secrets, one_line, pluralize, replace_surrogates

UNUSED_FOR = timedelta(days=90)

_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_NEAR_DUPLICATE = 0.6
_RELEVANT = 9
_LONGEST_DESCRIPTION = 1024


class NearDuplicate(UsageError):
    def __init__(self, skill: Skill) -> None:
        mend = (
            "Only the user can use or change it." if skill.user_only else "View it, and patch it."
        )
        super().__init__(f"the skill {skill.name} covers this already. {mend}")


@dataclass(frozen=True)
class SkillInfo:
    name: str
    description: str
    path: str
    by: str
    uses: int
    failures: int
    last_used: datetime | None
    versions: int


class SkillLibrary:
    def __init__(
        self, root: Path, journal: Journal, versions: FileHistory, warn: Callable[[str], None]
    ) -> None:
        self._root = root
        self._journal = journal
        self._versions = versions
        self._warn = warn
        self._read: dict[tuple[Path, int, int], Skill] = {}

    def all(self) -> dict[str, Skill]:
        found: dict[str, Skill] = {}
        for path in skill_paths(self._root):
            try:
                stamp = (path, (stat := path.stat()).st_size, stat.st_mtime_ns)
                skill = self._read[stamp] = self._read.get(stamp) or read_skill(path)
            except (HermesishError, OSError) as error:
                self._warn(str(error))
                continue
            if (first := found.setdefault(skill.name.lower(), skill)) is not skill:
                self._warn(f"{path} is left out: {first.path} has the same name.")
        return dict(sorted(found.items()))

    def get(self, name: str) -> Skill:
        found = self.all()
        if (key := name.strip().lstrip("/").lower()) not in found:
            raise UsageError(f"There is no skill {name}.{did_you_mean(name, found)}")
        return found[key]

    def for_model(self) -> dict[str, Skill]:
        """Those that the model may choose by itself."""
        return {name: skill for name, skill in self.all().items() if not skill.user_only}

    def get_for_model(self, name: str) -> Skill:
        key = name.strip().lstrip("/").lower()
        if (skill := self.all().get(key)) is None:
            raise UsageError(f"There is no skill {name}.{did_you_mean(name, self.for_model())}")
        if skill.user_only:
            raise UsageError(
                f"only the user can start this skill, by entering /{skill.name}. "
                "Do not try another way."
            )
        return skill

    def info(self, skill: Skill) -> SkillInfo:
        uses = [it for it in self._uses() if it.name == skill.name]
        return SkillInfo(
            *(skill.name, skill.description, str(skill.path)),
            by="agent" if self.is_own(skill) else "user",
            uses=len(uses),
            failures=sum(not it.succeeded for it in uses),
            last_used=uses[-1].created_at if uses else None,
            versions=len(self._changes(skill)),
        )

    def is_own(self, skill: Skill) -> bool:
        """The agent made it, and nobody else has edited it since."""
        changes = self._changes(skill)
        if not changes or changes[0].before is not None or changes[0].by == "import":
            return False
        with suppress(HermesishError):
            file, text = read_for_edit(skill.path), self._versions.text
            unbroken = all(a.after == b.before for a, b in zip(changes, changes[1:], strict=False))  # noqa: RUF007
            return unbroken and file is not None and file.text == text(changes[-1].after)
        return False

    def most_used_first(self) -> list[Skill]:
        uses = Counter(it.name for it in self._uses())
        return sorted(self.all().values(), key=lambda skill: -uses[skill.name])

    def relevant(self, text: str, among: Iterable[Skill], limit: int) -> list[Skill]:
        said = set(tokenize(text[:2000]))
        scores = {
            it: matched_rarity(content_words(_gist(it.name, it.description)), said) for it in among
        }
        best = sorted(scores, key=lambda it: -scores[it])[:limit]
        return [it for it in best if scores[it] >= max(_RELEVANT, scores[best[0]] * 0.7)]

    def create(
        self, name: str, description: str, body: str, reason: str, *, propose: bool = False
    ) -> FileChange | None:
        name = re.sub(r"[\s_]+", "-", name.strip().lower())
        if not _NAME.fullmatch(name) or len(name) > 64:
            raise UsageError("a skill's name is up to 64 letters, digits and hyphens.")
        path = self._root / "skills" / name / "SKILL.md"
        description, body = (mask_secrets(replace_surrogates(it)) for it in (description, body))
        with suppress(HermesishError):  # A model may write the front matter itself.
            given = parse_skill(body, path)
            description, body = description or given.description, given.body
        if not description.strip() or not body.strip():
            raise UsageError("give `description` (when to use it) and `content` (the steps).")
        skills = self.all()
        if name in skills:
            path = self.get_for_model(name).path
        elif twin := _near_duplicate(name, description, skills.values()):
            raise NearDuplicate(twin)
        is_users = path.exists() and not (name in skills and self.is_own(skills[name]))
        text = skill_text(name, description[:_LONGEST_DESCRIPTION], body)
        return self._versions.change(
            path, lambda _: text, reason, "agent", propose=propose or is_users
        )

    def patch(
        self, name: str, old: str, new: str, reason: str, *, propose: bool = False
    ) -> FileChange | None:
        skill = self.get(name)

        def edit(text: str | None) -> str:
            if text is None or not old or text.count(old) != 1:
                raise UsageError(f"`old` must be in {skill.name} exactly once. View it first.")
            patched = text.replace(old, mask_secrets(replace_surrogates(new)))
            try:
                parse_skill(patched, skill.path)
            except HermesishError:
                raise UsageError("that would break the skill's front matter.") from None
            return patched

        propose = propose or not self.is_own(skill)
        return self._versions.change(skill.path, edit, reason, "agent", propose=propose)

    def remove(self, skill: Skill, reason: str, by: str) -> FileChange | None:
        """Its text stays among the versions. A linked skill belongs to another program."""
        if not skill.path.resolve().is_relative_to((self._root / "skills").resolve()):
            raise UsageError(f"{skill.path.parent} is reached through a link. Delete the link.")
        change = self._versions.change(skill.path, lambda _: None, reason, by)
        with suppress(OSError):
            skill.path.parent.rmdir()
        return change

    def archive_unused(self, now: datetime) -> list[FileChange]:
        archived = []
        for skill in filter(self.is_own, self.all().values()):
            ids = {change.id for change in self._changes(skill)}
            touched = [it for it in self._journal.entries() if getattr(it, "target", it.id) in ids]
            last = max(
                it.created_at
                for it in [*touched, *(u for u in self._uses() if u.name == skill.name)]
            )
            if now - last > UNUSED_FOR:
                archived.append(self.remove(skill, "archived: unused for 90 days", "review"))
        return list(filter(None, archived))

    def _uses(self) -> list[SkillUse]:
        return [it for it in self._journal.entries() if isinstance(it, SkillUse)]

    def _changes(self, skill: Skill) -> list[FileChange]:
        name = self._versions.relative_name(skill.path)
        listed = self._versions.list_changes()
        changes = [it.change for it in listed if it.change.path == name and it.state == "applied"]
        start = max((at for at, it in enumerate(changes) if it.before is None), default=0)
        return changes[start:]


def _gist(name: str, description: str) -> str:
    return f"{name.replace('-', ' ')} {description[:300]}"


def _near_duplicate(name: str, description: str, skills: Iterable[Skill]) -> Skill | None:
    new = parse_statement(_gist(name, description))
    scores = {
        it: word_overlap(new, parse_statement(_gist(it.name, it.description))) for it in skills
    }
    return max(
        (it for it in scores if scores[it] >= _NEAR_DUPLICATE), key=scores.__getitem__, default=None
    )


def skill_line(info: SkillInfo) -> str:
    failed = f", {info.failures} failed" if info.failures else ""
    record = f"by the {info.by}, {pluralize(info.uses, 'use')}{failed}"
    return f"{info.name}  ({record})  {one_line(info.description, 100)}"
