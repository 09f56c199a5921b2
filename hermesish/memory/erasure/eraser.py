"""Erasing, the only operation that rewrites logs. After a crash, every step is safe to repeat."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hermesish.errors import HermesishError, UsageError
from hermesish.files import MAX_TEXT_BYTES, delete_file, read_bytes_or_none, replace_file
from hermesish.memory.erasure.fingerprints import MAX_FINGERPRINTS, fingerprint
from hermesish.memory.erasure.log_lines import lines_and_records, log_without, objects_in
from hermesish.memory.erasure.returning_text import COPY_FOLDERS, ReturningText, rewrite_existing
from hermesish.memory.erasure.text_matcher import TextMatcher, remove_lines
from hermesish.memory.erasure.workspace_files import (
    all_files,
    holds_text,
    is_binary,
    is_log,
    why_not_ours,
)
from hermesish.memory.long_term import LongTermMemory
from hermesish.nlp.tokenizer import normalize_line
from hermesish.schema.events import new_id
from hermesish.schema.journal import Erase
from hermesish.store import jsonl
from hermesish.store.file_history import line_hash
from hermesish.store.index import Index
from hermesish.store.locks import write_lock
from hermesish.text import replace_surrogates

_RECORD_LABELS = {"compression": "summary", "recall": "recalled block", "remember": "memory"}
_MAX_PASSES = 5


@dataclass(frozen=True)
class ErasureMatch:
    source: str
    what: str
    text: str


@dataclass(frozen=True)
class ErasurePlan:
    """What erasing some texts would remove."""

    texts: tuple[str, ...]
    ids: frozenset[str]
    matches: tuple[ErasureMatch, ...]
    left: tuple[str, ...]
    """The files that will still hold the text, each with the reason."""


class Eraser:
    def __init__(
        self, root: Path, memory: LongTermMemory, index: Index, warn: Callable[[str], None]
    ) -> None:
        self._root = root
        self._memory = memory
        self._index = index
        self._warn = warn
        self._plans_folder = root / ".cache" / "erasing"
        self._returning_text = ReturningText(root, memory, warn)

    def preview(self, texts: Sequence[str]) -> ErasurePlan:
        texts = tuple(replace_surrogates(text) for text in texts if text.strip())
        if not texts or any(len(normalize_line(text).encode()) < 2 for text in texts):
            raise UsageError("Give the text to forget, of two characters or more.")
        matcher = TextMatcher(texts)
        ids: set[str] = set()
        matches: list[ErasureMatch] = []
        left = []
        for path in all_files(self._root):
            source = path.relative_to(self._root).as_posix()
            name = source.removesuffix(path.suffix).split("/", 1)[-1]
            if matcher.is_in([name, re.sub("[-_]", " ", name)]):
                left.append(f"{source} (in its name)")
            if reason := why_not_ours(self._root, path):
                left += _if_it_holds_text(path, f"{source} ({reason})", matcher)
            elif is_binary(path, data := read_bytes_or_none(path) or b""):
                left += _if_it_holds_text(path, f"{source} (not a text file)", matcher)
            elif is_log(path):
                for line, record in lines_and_records(data):
                    if matcher.is_in(line if record is None else record):
                        matches += _matches_in_line(source, line, record, matcher, ids)
            else:
                what = "earlier version" if source.startswith(".history") else "line"
                _, lines = remove_lines(data, matcher.lines_in)
                matches += (ErasureMatch(source, what, line) for line in lines)
        # A memory repeats its source in other words.
        for memory in self._memory.memory_state.memories.values():
            if memory.stored.source in ids and memory.id not in ids:
                ids.add(memory.id)
                matches.append(ErasureMatch("journal", "memory", memory.stored.text))
        return ErasurePlan(texts, frozenset(ids), tuple(matches), tuple(left))

    def erase(self, plan: ErasurePlan) -> None:
        """The plan, with the text, is saved for crash recovery and deleted at the end."""
        lines = [match.text for match in plan.matches if match.what == "line"]
        history = [match for match in plan.matches if match.what == "earlier version"]
        lines += (match.text for match in history if match.source.startswith(COPY_FOLDERS))
        saved = {
            "texts": plan.texts,
            "ids": sorted(plan.ids),
            "lines": list(dict.fromkeys(filter(str.strip, lines))),
            "files": sorted({match.source for match in history}),
        }
        path = self._plans_folder / f"{new_id()}.json"
        with write_lock(self._root):
            replace_file(path, json.dumps(saved).encode())
        self._apply_plan(path, **saved)

    def catch_up(self) -> None:
        """Finish an erase that was interrupted, and apply past ones to what a sync has brought."""
        try:
            for path in sorted(self._plans_folder.glob("*.json")):
                with suppress(FileNotFoundError, ValueError):
                    self._apply_plan(path, **json.loads(path.read_bytes()))
            if self._returning_text.erase():
                self._index.scrub()
        except HermesishError as error:
            self._warn(f"An erase is not finished yet. {error}")

    def _apply_plan(
        self,
        plan: Path,
        texts: Sequence[str],
        ids: Sequence[str],
        lines: Sequence[str] = (),
        files: Sequence[str] = (),
    ) -> None:
        matcher, visited = TextMatcher(texts), dict[Path, tuple[int, ...]]()
        # With one salt for the workspace, a line is hashed once however many erases there are.
        salts = (erasure.salt for erasure in self._memory.memory_state.erasures)
        salt = next(filter(None, salts), new_id()) if lines else ""
        marks = tuple(fingerprint(line, salt) for line in lines[:MAX_FINGERPRINTS])
        names = tuple(name for name in files if not matcher.is_in(name))
        self._memory.journal.append(Erase(ids=tuple(ids), lines=marks, salt=salt, files=names))
        # Each Erase entry makes other processes reload. The next pass finds what they wrote before.
        for number in range(_MAX_PASSES):
            if not self._rewrite(matcher, {*ids, *map(line_hash, lines)}, visited) and number:
                break
            self._memory.journal.append(Erase(ids=()))
        self._returning_text.erase()
        self._index.scrub()
        with write_lock(self._root):
            for leftover in (plan, *self._plans_folder.glob(".*.tmp")):
                delete_file(leftover)

    def _rewrite(
        self, matcher: TextMatcher, ids: Collection[str], visited: dict[Path, tuple[int, ...]]
    ) -> bool:
        """Whether anything changed. Files unchanged since `visited` are skipped."""

        def without_text(path: Path, data: bytes) -> bytes:
            if is_log(path):
                return log_without(data, ids, matcher)
            return data if is_binary(path, data) else remove_lines(data, matcher.lines_in)[0]

        changed = False
        for path in all_files(self._root):
            with suppress(FileNotFoundError):
                stat = path.stat()
                version = (stat.st_ino, stat.st_size, stat.st_mtime_ns)
                if visited.get(path) != version and not why_not_ours(self._root, path):
                    changed |= rewrite_existing(self._root, path, partial(without_text, path))
                    visited[path] = version
        return changed


def _if_it_holds_text(path: Path, description: str, matcher: TextMatcher) -> list[str]:
    """A file that cannot be searched is named too, because it may."""
    with suppress(OSError):
        if path.stat().st_size <= MAX_TEXT_BYTES:
            return [description] if holds_text(path.read_bytes(), matcher) else []
    return [f"{description}, which is unreadable or too large to search"]


def _matches_in_line(
    source: str, line: str, record: jsonl.Record | None, matcher: TextMatcher, ids: set[str]
) -> Iterator[ErasureMatch]:
    """Also adds the ids of what matches to `ids`."""
    if record is None:
        yield ErasureMatch(source, "damaged line", line)
        return
    kind = str(record.get("type"))
    for part in list(filter(matcher.is_in, objects_in(record, "memories"))) or [record]:
        ids.add(str(part.get("id", "")))
        recalled = (str(hit.get("line")) for hit in objects_in(part, "hits"))
        text = str(part.get("text") or part.get("summary") or "\n".join(recalled))
        matching = filter(matcher.is_in, text.split("\n"))
        yield ErasureMatch(source, _RECORD_LABELS.get(kind, kind), " ".join(matching) or text)
    ids.discard("")
