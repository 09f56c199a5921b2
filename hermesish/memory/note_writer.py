"""The agent's own entries in MEMORY.md, USER.md and the daily note."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from hermesish.errors import UsageError
from hermesish.memory.long_term import MAX_MEMORY_CHARACTERS, LongTermMemory
from hermesish.nlp.tokenizer import normalize_line
from hermesish.schema.events import Clock
from hermesish.schema.journal import FileChange
from hermesish.store.file_history import FileHistory, line_hash
from hermesish.store.markdown import MarkdownFiles, as_one_line, without_comments
from hermesish.text import mask_secrets, one_line, replace_surrogates

if TYPE_CHECKING:
    from hermesish.config import Settings

NoteAction = Literal["add", "replace", "remove"]
NoteTarget = Literal["memory", "user", "daily"]

_BULLET = re.compile(r"\s*(?:[-*+] |・)?")


@dataclass(frozen=True)
class NoteResult:
    message: str
    """For the model."""
    change: FileChange | None = None


class NoteWriter:
    def __init__(
        self,
        files: MarkdownFiles,
        versions: FileHistory,
        memory: LongTermMemory,
        settings: "Callable[[], Settings]",
        clock: Clock,
    ) -> None:
        self._files = files
        self._versions = versions
        self._memory = memory
        self._settings = settings
        self._clock = clock

    def path(self, target: NoteTarget) -> Path:
        if target == "daily":
            return self._files.note_path(self._clock().date())
        return self._files.root / f"{target.upper()}.md"

    def limit(self, target: NoteTarget) -> int | None:
        memory = self._settings().memory
        return {"memory": memory.memory_limit, "user": memory.user_limit}.get(target)

    def is_own(self, target: NoteTarget) -> Callable[[str], bool]:
        """Whether the agent wrote a line. Once the user has touched it, it is theirs."""
        name = self._versions.relative_name(self.path(target))
        changes = (it.change for it in self._versions.list_changes() if it.state == "applied")
        marks = {
            mark for it in changes if it.path == name and it.by != "import" for mark in it.added
        }
        return lambda line: line_hash(line) in marks

    def write(
        self,
        action: NoteAction,
        target: NoteTarget,
        text: str,
        old: str,
        reason: str,
        by: str = "agent",
    ) -> NoteResult:
        entry = _as_entry(text)
        old = old or (text if action == "remove" else "")
        if (action != "remove" and not entry) or (action != "add" and not old.strip()):
            raise UsageError("give `text`, and for replace also `old`: a part of the entry.")
        if len(entry) > MAX_MEMORY_CHARACTERS:
            raise UsageError("that is too long for an entry.")
        path, is_own = self.path(target), self.is_own(target)
        propose = self._settings().memory.propose
        if action != "add":
            lines = self._files.read(path).split("\n")
            propose = propose or not is_own(lines[_find(lines, old, path)])
        overflow: list[str] = []

        def edit(before: str | None) -> str | None:
            after = _edited(before or "", action, entry, old, path)
            overflow.clear()
            if (limit := self.limit(target)) and len(after) > len(before or ""):
                after = _within(limit, after, before or "", entry, is_own, overflow)
            # Before the file changes, so that a crash in between loses nothing.
            self._keep_elsewhere(overflow, target)
            return before if after == (before or "") else after

        change = self._versions.change(
            path, edit, reason or f"{action}: {one_line(entry or old, 70)}", by, propose=propose
        )
        if entry in overflow:
            return NoteResult(f"{path.name} is full, so it is kept in long-term memory.", change)
        if change is None:
            return NoteResult("It is there already.")
        if propose:
            return NoteResult("Proposed to the user, who will decide. Do not try again.", change)
        moved = f" {len(overflow)} older entries moved to long-term memory." if overflow else ""
        return NoteResult(f"Done.{moved}", change)

    def _keep_elsewhere(self, entries: list[str], target: NoteTarget) -> None:
        namespace = "/preferences" if target == "user" else "/facts"
        if entries:
            self._memory.save(
                [self._memory.draft(it, namespace=namespace, by="agent") for it in entries]
            )


def _as_entry(text: str) -> str:
    return _without_bullet(as_one_line(mask_secrets(replace_surrogates(text))))


def _without_bullet(line: str) -> str:
    return _BULLET.sub("", line, count=1).strip()


def _find(lines: list[str], old: str, path: Path) -> int:
    wanted = normalize_line(_without_bullet(old))
    shown = set(map(str.strip, without_comments("\n".join(lines)).split("\n")))
    entries = [at for at, it in enumerate(lines) if without_comments(it) in shown and it.strip()]
    exact = [at for at in entries if normalize_line(_without_bullet(lines[at])) == wanted]
    found = exact[:1] or [
        at for at in entries if wanted in normalize_line(without_comments(lines[at]))
    ]
    if len(found) != 1:
        problem = f"{len(found)} entries hold" if found else "no entry holds"
        raise UsageError(f"{problem} “{one_line(old, 60)}” in {path.name}.")
    return found[0]


def _edited(text: str, action: NoteAction, entry: str, old: str, path: Path) -> str:
    lines = text.removesuffix("\n").split("\n") if text else []
    if action == "add":
        present = (normalize_line(_without_bullet(it)) for it in without_comments(text).split("\n"))
        if normalize_line(entry) in present:
            return text
        lines.append(f"- {entry}")
    else:
        at = _find(lines, old, path)
        lines[at : at + 1] = [f"- {entry}"] if action == "replace" else []
    return "".join(f"{line}\n" for line in lines)


def _within(
    limit: int, after: str, before: str, entry: str, is_own: Callable[[str], bool], moved: list[str]
) -> str:
    """The agent's oldest entries make way. Where that is not enough, the new one does."""
    lines = after.split("\n")
    own = [line for line in lines if line.strip() and is_own(line) and line != f"- {entry}"]
    while len(without_comments("\n".join(lines))) > limit:
        if not own:
            moved[:] = [entry]
            return before
        lines.remove(own[0])
        moved.append(_without_bullet(own.pop(0)))
    return "\n".join(lines)
