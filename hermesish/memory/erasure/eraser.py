"""Erasing, the only operation that rewrites logs. After a crash, every step is safe to repeat."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hermesish.errors import UsageError
from hermesish.files import decode, delete_file, read_bytes_or_none, replace_file
from hermesish.memory.erasure.text_matcher import TextMatcher, erase_from_record, objects_in
from hermesish.memory.long_term import LongTermMemory
from hermesish.nlp.tokenizer import normalize_line
from hermesish.schema.events import new_id
from hermesish.schema.journal import Erase
from hermesish.store import jsonl
from hermesish.store.index import Index
from hermesish.store.locks import write_lock
from hermesish.store.markdown import CORE_FILES, DATA_FOLDERS
from hermesish.store.rewrite import rewrite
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


class Eraser:
    def __init__(self, root: Path, memory: LongTermMemory, index: Index) -> None:
        self._root = root
        self._memory = memory
        self._index = index
        self._plans_folder = root / ".cache" / "erasing"
        self._applied_ids_file = root / ".cache" / "erased"

    def preview(self, texts: Sequence[str]) -> ErasurePlan:
        texts = tuple(replace_surrogates(text) for text in texts if text.strip())
        if not texts or any(len(normalize_line(text).encode()) < 2 for text in texts):
            raise UsageError("Give the text to forget, of two characters or more.")
        matcher = TextMatcher(texts)
        ids: set[str] = set()
        matches: list[ErasureMatch] = []
        for path in self._files():
            source, data = path.relative_to(self._root).as_posix(), _read(path)
            if not _is_log(path):
                what = "earlier version" if source.startswith(".history") else "line"
                _, lines = matcher.erase_from_file(data)
                matches += (ErasureMatch(source, what, line) for line in lines)
                continue
            for line, record in _parse_lines(data):
                if matcher.is_in(line if record is None else record):
                    matches += _matches_in_line(source, line, record, matcher, ids)
        # A memory repeats its source in other words.
        for memory in self._memory.memory_state.memories.values():
            if memory.stored.source in ids and memory.id not in ids:
                ids.add(memory.id)
                matches.append(ErasureMatch("journal", "memory", memory.stored.text))
        return ErasurePlan(texts, frozenset(ids), tuple(matches))

    def erase(self, plan: ErasurePlan) -> None:
        """The plan, with the text, is saved for crash recovery and deleted at the end."""
        saved = {"texts": plan.texts, "ids": sorted(plan.ids)}
        path = self._plans_folder / f"{new_id()}.json"
        with write_lock(self._root):
            replace_file(path, json.dumps(saved).encode())
        self._apply_plan(path, plan.texts, plan.ids)

    def catch_up(self) -> None:
        """Finish an erase that was interrupted, and apply those made on other machines."""
        for path in sorted(self._plans_folder.glob("*.json")):
            with suppress(FileNotFoundError, ValueError):
                plan = json.loads(path.read_bytes())
                self._apply_plan(path, plan["texts"], plan["ids"])
        state = self._memory.memory_state
        if state.erasures and self._erasure_ids() != _read(self._applied_ids_file):
            self._rewrite(TextMatcher(()), state.erased_ids, {}, logs_only=True)
            self._index.scrub()
            replace_file(self._applied_ids_file, self._erasure_ids())

    def _apply_plan(self, plan: Path, texts: Sequence[str], ids: Collection[str]) -> None:
        was_current = self._erasure_ids() == _read(self._applied_ids_file)
        self._memory.journal.append(Erase(ids=tuple(sorted(ids))))
        # Each Erase entry makes other processes reload. The next pass finds what they wrote before.
        matcher, visited = TextMatcher(texts), dict[Path, tuple[int, ...]]()
        for number in range(_MAX_PASSES):
            if not self._rewrite(matcher, set(ids), visited, logs_only=False) and number:
                break
            self._memory.journal.append(Erase(ids=()))
        self._index.scrub()
        if was_current:
            replace_file(self._applied_ids_file, self._erasure_ids())
        with write_lock(self._root):
            for leftover in (plan, *self._plans_folder.glob(".*.tmp")):
                delete_file(leftover)

    def _erasure_ids(self) -> bytes:
        ids = sorted(erasure.id for erasure in self._memory.memory_state.erasures)
        return " ".join(ids).encode()

    def _rewrite(
        self,
        matcher: TextMatcher,
        ids: Collection[str],
        visited: dict[Path, tuple[int, ...]],
        *,
        logs_only: bool,
    ) -> bool:
        """Whether anything changed. Files unchanged since `visited` are skipped."""
        changes = []

        def erase_from(data: bytes | None, is_log: bool) -> bytes | None:
            if data is None:
                return None
            result = (
                _log_without(data, matcher, ids) if is_log else matcher.erase_from_file(data)[0]
            )
            changes.append(result != data)
            return result

        for path in (file for file in self._files() if _is_log(file) or not logs_only):
            with suppress(FileNotFoundError):
                stat = path.stat()
                if visited.get(path) != (version := (stat.st_ino, stat.st_size, stat.st_mtime_ns)):
                    rewrite(self._root, path, partial(erase_from, is_log=_is_log(path)))
                    visited[path] = version
        return any(changes)

    def _files(self) -> Iterator[Path]:
        files = (path for name in DATA_FOLDERS for path in sorted((self._root / name).rglob("*")))
        # What an editor or a crash left beside a core file is a copy of it.
        copies = (copy for name in CORE_FILES for copy in self._root.glob(f"{name}*"))
        for path in [*copies, *self._root.glob(".*.tmp"), *files]:
            if path.is_file() and ".git" not in path.relative_to(self._root).parts:
                yield path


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


def _is_log(path: Path) -> bool:
    return path.suffix == ".jsonl" and path.parent.name in ("sessions", "journal")


def _read(path: Path) -> bytes:
    return read_bytes_or_none(path) or b""


def _parse_lines(data: bytes) -> Iterator[tuple[str, jsonl.Record | None]]:
    for raw in jsonl.split_lines(data):
        item = next(jsonl.parse(raw + b"\n"), None)
        if isinstance(item, tuple):
            yield "", item[1]
        else:  # A line that we wrote and that was torn mid-character can pass for Shift_JIS.
            readings = dict.fromkeys([decode(raw).text, raw.decode(errors="replace")])
            yield "\n".join(readings), None


def _log_without(data: bytes, matcher: TextMatcher, ids: Collection[str]) -> bytes:
    """Lines that do not change keep their bytes, so that git sees only what was erased."""
    lines, changed = [], False
    for raw, (line, record) in zip(jsonl.split_lines(data), _parse_lines(data), strict=True):
        result = None if record is None else erase_from_record(record, matcher, ids)
        if result == record and not matcher.is_in(line):
            lines.append(raw)
            continue
        changed = True
        if result is not None:
            lines.append(jsonl.dumps(result).encode())
    return b"\n".join(lines) if changed else data
