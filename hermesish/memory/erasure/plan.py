"""Finds every place that holds a text, without changing anything."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct, field

from hermesish.errors import UsageError
from hermesish.files import MAX_TEXT_BYTES, decode
from hermesish.memory.erasure.log_lines import lines_and_records, objects_in
from hermesish.memory.erasure.page_lines import (
    erased_items,
    erased_prose,
    is_page,
    page_without,
    typed_text,
)
from hermesish.memory.erasure.record_text import strings_in
from hermesish.memory.erasure.returning_text import COPY_FOLDERS
from hermesish.memory.erasure.text_matcher import TextMatcher, remove_lines, text_hash
from hermesish.memory.erasure.workspace_files import (
    all_files,
    holds_text,
    is_binary,
    is_log,
    why_not_ours,
)
from hermesish.memory.state import MemoryEntry
from hermesish.memory.topics.page import Page, without_markers
from hermesish.nlp.tokenizer import normalize_line
from hermesish.store.jsonl import Record
from hermesish.store.pictures import is_picture_file
from hermesish.text import replace_surrogates

_RECORD_LABELS = {"compression": "summary", "recall": "recalled block", "remember": "memory"}


class ErasureMatch(Struct, frozen=True):
    source: str
    what: str
    text: str


class ErasurePlan(Struct):
    """What erasing some texts would remove."""

    texts: tuple[str, ...]
    matches: list[ErasureMatch] = field(default_factory=list)
    ids: set[str] = field(default_factory=set)
    lines: list[str] = field(default_factory=list)
    """The lines of Markdown to recognise if they return."""
    hashes: set[str] = field(default_factory=set)
    """Of each string and line that matches, to find them after a crash."""
    secrets: list[str] = field(default_factory=list)
    """The names of the stored keys that hold the text."""
    has_leftover_secrets: bool = False
    left: list[str] = field(default_factory=list)
    """The files that may still hold the text, each with the reason."""


def plan_erasure(root: Path, texts: Sequence[str], memories: Iterable[MemoryEntry]) -> ErasurePlan:
    texts = tuple(replace_surrogates(text) for text in texts if text.strip())
    if not texts or any(len(normalize_line(text).encode()) < 2 for text in texts):
        raise UsageError("Give the text to forget, of two characters or more.")
    search = _Search(root, plan := ErasurePlan(texts))
    # Copies last, so that the files' own lines are the first to be recognised.
    for path in sorted(all_files(root), key=lambda path: path.is_relative_to(root / ".history")):
        search.add_file(path)
    # A part of a wrapped phrase may also be a line that stays.
    plan.lines = [line for line in dict.fromkeys(plan.lines) if line not in search.kept_lines]
    # A memory repeats its source in other words.
    for memory in memories:
        if memory.stored.source in plan.ids and memory.id not in plan.ids:
            plan.ids.add(memory.id)
            plan.matches.append(ErasureMatch("journal", "memory", memory.stored.text))
    search.add_pages()
    return plan


class _Search:
    def __init__(self, root: Path, plan: ErasurePlan) -> None:
        self._root = root
        self._plan = plan
        self._matcher = TextMatcher(plan.texts)
        self.kept_lines: set[str] = set()
        self._pages: dict[str, bytes] = {}
        self._page_records: list[ErasureMatch] = []

    def add_file(self, path: Path) -> None:
        source, left = path.relative_to(self._root).as_posix(), self._plan.left
        reason, data = why_not_ours(self._root, path), None
        try:
            if reason and path.stat().st_size > MAX_TEXT_BYTES:
                left.append(f"{source} (too large to search)")
            else:
                data = path.read_bytes()
        except FileNotFoundError:
            return
        except OSError as error:
            left.append(f"{source} (cannot be read: {error.strerror})")
        is_text = data is not None and not (reason or is_log(path) or is_binary(path, data))
        if data is not None and is_text and is_page(self._root, path, data):
            self._pages[source] = data
            return
        self._name_if_name_holds_text(source)
        if data is None:
            return
        if reason or is_binary(path, data):
            self._name_if_it_holds_text(source, data, reason or "not a text file")
        elif is_log(path):
            for line, record in lines_and_records(data):
                if record is None and self._matcher.is_in(line):
                    self._plan.hashes.add(text_hash(source, line))
                    self._plan.matches.append(ErasureMatch(source, "damaged line", line))
                elif record and self._matcher.is_in(record):
                    self._add_record(source, record)
        else:
            self._name_if_it_holds_text(source, self._add_lines(source, data), "in mixed encodings")

    def add_pages(self) -> None:
        """Last, when it is known which memories go. Their lines are not counted a second time."""
        plan, matcher = self._plan, self._matcher
        for source, data in self._pages.items():
            if (rest := page_without(data, matcher, plan.ids)) is not None:
                self._name_if_name_holds_text(source)
                text = without_markers(decode(rest).text)
                unread = rest if decode(rest).damaged else text.encode()
                self._name_if_it_holds_text(source, unread, "in mixed encodings")
            if rest == data:
                continue
            page = Page(decode(data).text)
            items = [item for item in erased_items(page, matcher, ()) if item.id not in plan.ids]
            prose = [page.lines[index] for index in sorted(erased_prose(page, matcher))]
            texts = [*(typed_text(page, item) for item in items), *filter(str.strip, prose)]
            plan.hashes.update(text_hash(source, text) for text in texts)
            # A title comes back with its page, when the user speaks of that subject again.
            title = page.lines[0] if page.lines[0].startswith("# ") else None
            plan.lines += (line for line in prose if line.strip() and line != title)
            shown = (text for text in texts if text != title or not plan.matches)
            plan.matches += [ErasureMatch(source, "line", text) for text in shown]
        plan.matches = plan.matches or self._page_records

    def _name_if_name_holds_text(self, source: str) -> None:
        name = source.removesuffix(Path(source).suffix).split("/", 1)[-1]
        if self._matcher.is_in([name, re.sub("[-_]", " ", name)]):
            self._plan.left.append(f"{source} (in its name)")

    def _name_if_it_holds_text(self, source: str, data: bytes, reason: str) -> None:
        found = holds_text(data, self._matcher)
        if found is not False:
            self._plan.left.append(f"{source} ({reason if found else 'cannot be searched'})")

    def _add_lines(self, source: str, data: bytes) -> bytes:
        """Returns what would be left of the file."""
        rest, lines = remove_lines(data, self._matcher.lines_in)
        is_copy = source.startswith(".history")
        what = "earlier version" if is_copy else "line"
        self._plan.matches += (ErasureMatch(source, what, line) for line in lines)
        lines = list(filter(str.strip, lines))
        self._plan.hashes.update(text_hash(source, line) for line in lines)
        if not is_copy:
            self.kept_lines.update(decode(rest).text.split("\n"))
        if not is_copy or source.startswith(COPY_FOLDERS):
            self._plan.lines += lines
        return rest

    def _add_record(self, source: str, record: Record) -> None:
        kind = str(record.get("type"))
        memories = objects_in(record, "memories")
        others = record | {"memories": []} if memories else record
        for part in filter(self._matcher.is_in, [*memories, others]):
            if part.get("id"):
                self._plan.ids.add(str(part["id"]))
            shown = []
            for text in filter(self._matcher.is_in, strings_in(part)):
                lines = text.split("\n")
                found = [lines[index] for index in sorted(self._matcher.lines_in(lines))]
                hashed = filter(str.strip, [text, *found])
                self._plan.hashes.update(text_hash(source, piece) for piece in hashed)
                shown.append(" ".join(found) or text)
            # A memory or a message is erased whole, and so is shown by its own text.
            text = str(part.get("text") or "")
            text = text if text and not self._matcher.is_in(text) else shown[0]
            # Each write of a page records its name, which would swamp the preview.
            matches = self._page_records if kind == "page" else self._plan.matches
            matches.append(ErasureMatch(source, _RECORD_LABELS.get(kind, kind), text))
        for picture in objects_in(record, "pictures"):
            if is_picture_file(file := str(picture.get("file"))):
                self._plan.matches.append(ErasureMatch(file, "picture", str(picture.get("name"))))
