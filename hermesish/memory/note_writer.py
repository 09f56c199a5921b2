"""The agent's own entries in MEMORY.md, USER.md and the daily note."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from hermesish.errors import UsageError
from hermesish.memory.entry_edits import find_part, remove_part, replace_part
from hermesish.memory.long_term import MAX_MEMORY_CHARACTERS, LongTermMemory
from hermesish.nlp.same_text import text_key
from hermesish.schema.events import Clock
from hermesish.schema.journal import FileChange
from hermesish.store.file_history import FileHistory, line_hash
from hermesish.store.markdown import MarkdownFiles, as_one_line, without_comments
from hermesish.text import lazy_pattern, one_line, sanitize

if TYPE_CHECKING:
    from hermesish.config import Settings

NoteAction = Literal["add", "replace", "remove"]
NoteTarget = Literal["memory", "user", "daily"]

SAFETY_PREFIXES = ("Safety: ", "安全: ")
"""An entry that starts with one is never moved out to make room."""

_BULLET = lazy_pattern(r"\s*(?:[-*+] |・)?")


class NoteResult(Struct, frozen=True):
    message: str
    """The tool result that the model reads."""
    change: FileChange | None = None


class NoteWriter(Struct, frozen=True):
    files: MarkdownFiles
    history: FileHistory
    memory: LongTermMemory
    settings: "Callable[[], Settings]"
    clock: Clock

    def path(self, target: NoteTarget) -> Path:
        if target == "daily":
            return self.files.note_path(self.clock().date())
        return self.files.root / f"{target.upper()}.md"

    def limit(self, target: NoteTarget) -> int | None:
        memory = self.settings().memory
        return {"memory": memory.memory_limit, "user": memory.user_limit}.get(target)

    def _written_by_agent(self, target: NoteTarget) -> Callable[[str], bool]:
        """Whether the agent wrote a line. A line that the user has edited is the user's."""
        changes = self.history.applied_changes(self.path(target))
        hashes = {line for change in changes if change.by != "import" for line in change.added}
        return lambda line: line_hash(line) in hashes

    def write(
        self,
        action: NoteAction,
        target: NoteTarget,
        text: str,
        old: str,
        reason: str,
        by: str = "agent",
        source: str | None = None,
    ) -> NoteResult:
        entry = _without_bullet(as_one_line(sanitize(text)))
        old = old or (text if action == "remove" else "")
        if (action != "remove" and not entry) or (action != "add" and not old.strip()):
            raise UsageError("give `text`, and for replace also `old`: a part of the entry.")
        if len(entry) > MAX_MEMORY_CHARACTERS:
            raise UsageError("that is too long for an entry.")
        path, is_agents = self.path(target), self._written_by_agent(target)
        propose = self.settings().memory.propose
        rest = ""
        if action != "add":
            lines = self.files.read(path).split("\n")
            line = lines[_find_line(lines, old, path)]
            propose = propose or not is_agents(line)
            if (edited := _without_bullet(_edit_line(line, action, entry, old))) not in ("", entry):
                rest = f" The entry is now “{edited}”."
        overflow: list[str] = []
        namespace = "/preferences" if target == "user" else "/facts"

        def edit(before: str | None) -> str | None:
            after = _apply_action(before or "", action, entry, old, path)
            overflow.clear()
            if (limit := self.limit(target)) and len(after) > len(before or ""):
                earlier = set((before or "").split("\n"))
                after, overflow[:] = _make_room(
                    after, limit, lambda line: is_agents(line) and line in earlier
                )
                if len(without_comments(after)) > limit:
                    after, overflow[:] = before or "", [entry]
            if overflow:  # Before the file changes, so that a crash in between loses nothing.
                draft = partial(self.memory.draft, namespace=namespace, by="agent")
                self.memory.save(list(map(draft, overflow)))
            return before if after == (before or "") else after

        change = self.history.change(
            path,
            edit,
            reason or f"{action}: {one_line(entry or old, 70)}",
            by,
            propose=propose,
            source=source,
        )
        if entry in overflow:
            return NoteResult(f"{path.name} is full, so it is kept in long-term memory.", change)
        if change is None:
            return NoteResult("It is there already.")
        if propose:
            return NoteResult("Proposed to the user, who will decide. Do not try again.", change)
        moved = f" {len(overflow)} older entries moved to long-term memory." if overflow else ""
        return NoteResult(f"Done.{moved}{rest}", change)


def _without_bullet(line: str) -> str:
    return _BULLET.sub("", line, count=1).strip()


def _find_line(lines: list[str], old: str, path: Path) -> int:
    old = _without_bullet(old)
    visible = set(map(str.strip, without_comments("\n".join(lines)).split("\n")))
    texts = {index: without_comments(line) for index, line in enumerate(lines) if line.strip()}
    entries = {index: _without_bullet(text) for index, text in texts.items() if text in visible}
    exact = [index for index, entry in entries.items() if text_key(entry) == text_key(old)]
    found = exact[:1] or [index for index, entry in entries.items() if find_part(entry, old)]
    if len(found) != 1:
        problem = f"{len(found)} entries hold" if found else "no entry holds"
        raise UsageError(f"{problem} “{one_line(old, 60)}” in {path.name}.")
    return found[0]


def _edit_line(line: str, action: NoteAction, new: str, old: str) -> str:
    """Its indent, its bullet and a comment after the entry stay."""
    entry, old = _without_bullet(line.partition("<!--")[0] or line), _without_bullet(old)
    bullet, _, comment = line.partition(entry or line)
    entry = replace_part(entry, old, new) if action == "replace" else remove_part(entry, old)
    return bullet + entry + comment if entry else comment.strip()


def _apply_action(text: str, action: NoteAction, entry: str, old: str, path: Path) -> str:
    lines = text.removesuffix("\n").split("\n") if text else []
    if action == "add":
        entries = map(_without_bullet, without_comments(text).split("\n"))
        if text_key(entry) in map(text_key, entries):
            return text
        lines.append(f"- {entry}")
    else:
        index = _find_line(lines, old, path)
        lines[index : index + 1] = filter(None, [_edit_line(lines[index], action, entry, old)])
    has_last_line_end = action == "add" or text.endswith("\n")
    return "\n".join(lines) + "\n" * (has_last_line_end and bool(lines))


def _make_room(text: str, limit: int, is_movable: Callable[[str], bool]) -> tuple[str, list[str]]:
    """The text without its oldest movable lines, and their entries. It may still be too long."""
    lines, moved = text.split("\n"), []
    movable = [line for line in lines if line.strip() and is_movable(line)]
    movable = [line for line in movable if not _without_bullet(line).startswith(SAFETY_PREFIXES)]
    while movable and len(without_comments("\n".join(lines))) > limit:
        lines.remove(movable[0])
        moved.append(_without_bullet(movable.pop(0)))
    return "\n".join(lines), moved
