"""Erasing: the one operation that rewrites. Each step can be repeated, so a crash loses nothing."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hermesish.errors import UsageError
from hermesish.files import decode, delete_file, read_bytes_or_none, replace_file
from hermesish.memory.erasure.text_matcher import TextMatcher, erase_from_record, list_field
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

_WHAT = {"compression": "summary", "recall": "recalled block", "remember": "memory"}
_MOST_PASSES = 5


@dataclass(frozen=True)
class ErasureMatch:
    source: str
    what: str
    text: str


@dataclass(frozen=True)
class ErasurePlan:
    """What forgetting some texts would take away."""

    texts: tuple[str, ...]
    ids: frozenset[str]
    matches: tuple[ErasureMatch, ...]


class Eraser:
    def __init__(self, root: Path, memory: LongTermMemory, index: Index) -> None:
        self._root = root
        self._memory = memory
        self._index = index
        self._plans = root / ".cache" / "erasing"
        self._applied = root / ".cache" / "erased"

    def preview(self, texts: Sequence[str]) -> ErasurePlan:
        texts = tuple(replace_surrogates(text) for text in texts if text.strip())
        if not texts or any(len(normalize_line(text).encode()) < 2 for text in texts):
            raise UsageError("Give the text to forget, of two characters or more.")
        matcher = TextMatcher(texts)
        erased: set[str] = set()
        found: list[ErasureMatch] = []
        for path in self._files():
            source, data = path.relative_to(self._root).as_posix(), _read(path)
            if not _is_a_log(path):
                what = "earlier version" if source.startswith(".history") else "line"
                found += (
                    ErasureMatch(source, what, line) for line in matcher.cut_from_file(data)[1]
                )
                continue
            for line, record in _lines(data):
                if matcher.is_in(line if record is None else record):
                    found += self._note(source, line, record, matcher, erased)
        # A memory repeats its source in other words.
        for kept in self._memory.memory_state.memories.values():
            if kept.stored.source in erased and kept.id not in erased:
                erased.add(kept.id)
                found.append(ErasureMatch("journal", "memory", kept.stored.text))
        return ErasurePlan(texts, frozenset(erased), tuple(found))

    def erase(self, erasure: ErasurePlan) -> None:
        """The text itself is written down only until the work is done."""
        plan = {"texts": erasure.texts, "ids": sorted(erasure.ids)}
        with write_lock(self._root):
            replace_file(path := self._plans / f"{new_id()}.json", json.dumps(plan).encode())
        self._carry_out(path, erasure.texts, erasure.ids)

    def catch_up(self) -> None:
        """Finish an erase that was cut short, and apply those of other machines."""
        for path in sorted(self._plans.glob("*.json")):
            with suppress(FileNotFoundError, ValueError):
                plan = json.loads(path.read_bytes())
                self._carry_out(path, plan["texts"], plan["ids"])
        memory_state = self._memory.memory_state
        if memory_state.erasures and self._stamp() != _read(self._applied):
            self._rewrite(TextMatcher(()), memory_state.erased_ids, {}, logs_only=True)
            self._index.scrub()
            replace_file(self._applied, self._stamp())

    def _carry_out(self, plan: Path, texts: Sequence[str], ids: Collection[str]) -> None:
        was_current = self._stamp() == _read(self._applied)
        self._memory.journal.append(Erase(ids=tuple(sorted(ids))))
        # Each line in the journal makes others drop what they have read, and reload. What they
        # wrote before that is found by the next pass.
        matcher, looked_at = TextMatcher(texts), dict[Path, tuple[int, ...]]()
        for number in range(_MOST_PASSES):
            if not self._rewrite(matcher, set(ids), looked_at, logs_only=False) and number:
                break
            self._memory.journal.append(Erase(ids=()))
        self._index.scrub()
        if was_current:
            replace_file(self._applied, self._stamp())
        with write_lock(self._root):
            for leftover in (plan, *self._plans.glob(".*.tmp")):
                delete_file(leftover)

    def _stamp(self) -> bytes:
        return " ".join(sorted(it.id for it in self._memory.memory_state.erasures)).encode()

    def _rewrite(
        self,
        matcher: TextMatcher,
        ids: Collection[str],
        looked_at: dict[Path, tuple[int, ...]],
        *,
        logs_only: bool,
    ) -> bool:
        """Whether anything changed. A file that is as it was in `looked_at` is passed over."""
        changes = []

        def rest(data: bytes | None, is_a_log: bool) -> bytes | None:
            if data is None:
                return None
            left = _log_without(data, matcher, ids) if is_a_log else matcher.cut_from_file(data)[0]
            changes.append(left != data)
            return left

        for path in (it for it in self._files() if _is_a_log(it) or not logs_only):
            with suppress(FileNotFoundError):
                stat = path.stat()
                if looked_at.get(path) != (stamp := (stat.st_ino, stat.st_size, stat.st_mtime_ns)):
                    rewrite(self._root, path, partial(rest, is_a_log=_is_a_log(path)))
                    looked_at[path] = stamp
        return any(changes)

    def _files(self) -> Iterator[Path]:
        inside = (path for name in DATA_FOLDERS for path in sorted((self._root / name).rglob("*")))
        # What an editor or a crash left beside a core file is a copy of it.
        copies = (it for name in CORE_FILES for it in self._root.glob(f"{name}*"))
        for path in [*copies, *self._root.glob(".*.tmp"), *inside]:
            if path.is_file() and ".git" not in path.relative_to(self._root).parts:
                yield path

    @staticmethod
    def _note(
        source: str, line: str, record: jsonl.Record | None, matcher: TextMatcher, ids: set[str]
    ) -> Iterator[ErasureMatch]:
        if record is None:
            yield ErasureMatch(source, "damaged line", line)
            return
        kind = str(record.get("type"))
        memories = [
            it
            for it in list_field(record, "memories")
            if isinstance(it, dict) and matcher.is_in(it)
        ]
        for part in memories or [record]:
            ids.add(str(part.get("id", "")))
            recalled = (
                str(it.get("line")) for it in list_field(part, "hits") if isinstance(it, dict)
            )
            text = str(part.get("text") or part.get("summary") or "\n".join(recalled))
            matching = [it for it in text.split("\n") if matcher.is_in(it)]
            yield ErasureMatch(source, _WHAT.get(kind, kind), " ".join(matching) or text)
        ids.discard("")


def _is_a_log(path: Path) -> bool:
    return path.suffix == ".jsonl" and path.parent.name in ("sessions", "journal")


def _read(path: Path) -> bytes:
    return read_bytes_or_none(path) or b""


def _raw_lines(data: bytes) -> list[bytes]:
    is_plain = jsonl.is_appendable(data) and b"\n" in data
    return (data if is_plain else decode(data).text.encode()).split(b"\n")


def _lines(data: bytes) -> Iterator[tuple[str, jsonl.Record | None]]:
    for raw in _raw_lines(data):
        item = next(jsonl.parse(raw + b"\n"), None)
        yield ("", item[1]) if isinstance(item, tuple) else (decode(raw).text, None)


def _log_without(data: bytes, matcher: TextMatcher, ids: Collection[str]) -> bytes:
    """Lines that do not change keep their bytes, so that git sees only what was erased."""
    kept, changed = [], False
    for raw, (line, record) in zip(_raw_lines(data), _lines(data), strict=True):
        rest = None if record is None else erase_from_record(record, matcher, ids)
        if rest == record and not matcher.is_in(line):
            kept.append(raw)
            continue
        changed = True
        if rest is not None:
            kept.append(jsonl.dumps(rest).encode())
    return b"\n".join(kept) if changed else data
