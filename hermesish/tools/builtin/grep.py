"""Finding the lines that match a regular expression."""

import codecs
import math
import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from hermesish.config.secret_store import redact
from hermesish.errors import UsageError
from hermesish.files import MAX_TEXT_BYTES, decode, read_text
from hermesish.text import lazy_pattern, one_line, pluralize
from hermesish.text_file import TextFile
from hermesish.tools.builtin.file_access import no_such_file, reason_to_ask, resolve_path
from hermesish.tools.builtin.file_search import (
    MATCH_SECONDS,
    MAX_PATTERN_CHARACTERS,
    FolderSearch,
    compile_regex,
    count_that_fit,
    glob_matcher,
    open_search,
    split_glob,
    with_notes,
)
from hermesish.tools.builtin.read_file import MAX_FILE_BYTES
from hermesish.tools.definition import ToolContext, define_tool

if TYPE_CHECKING:
    from regex import Pattern

_LINE_CHARACTERS = 200
_MAX_CONTEXT_LINES = 20
_MAX_REPEATS = 100_000
_MAX_FILES_NAMED = 5
_QUICK_CHECK_SECONDS = 0.02
_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# These may match a line by itself, and not the same line among others.
_NEEDS_SINGLE_LINES = lazy_pattern(r"\\[AZzG]|\(\?<?!|\(\?>|[*+?}]\+")


class GrepArguments(Struct):
    pattern: Annotated[str, Meta(min_length=1, max_length=MAX_PATTERN_CHARACTERS)]
    path: str = ""
    glob: Annotated[str, Meta(max_length=MAX_PATTERN_CHARACTERS)] = ""
    context: Annotated[int, Meta(ge=0)] = 0


async def _run(arguments: GrepArguments, context: ToolContext) -> str:
    path, globs = arguments.path or ".", [arguments.glob.strip().removeprefix("./")]
    if re.search(r"[*?{]", path) and not resolve_path(path, context)[0].exists():
        start, rest = split_glob(path)
        path, globs = start or ".", [*globs, rest]
    search = await open_search("grep", path, context)
    if not search.root.exists():
        raise await no_such_file("grep", path, context)
    return await search.run(lambda: _Grep(search, arguments).run([*filter(None, globs)]))


class _Grep:
    def __init__(self, search: FolderSearch, arguments: GrepArguments) -> None:
        self._search = search
        self._given = arguments.pattern
        self._pattern = _compile(arguments.pattern, search.notes)
        self._around = min(arguments.context, _MAX_CONTEXT_LINES)
        self._max_tokens = search.context.max_output_tokens
        self._output: list[tuple[str, str]] = []
        """Each line, after the path of its file if it is a match."""
        self._counts = Counter[str]()

    def run(self, globs: list[str]) -> str:
        root = self._search.root
        if root.is_dir():
            self._search_folder(globs)
            return self._result(" Ignored, binary, secret and denied files are not searched.")
        shown = resolve_path(self._search.given, self._search.context)[1]
        if not root.is_file() or "\0" in (text := read_text(root, MAX_FILE_BYTES).text):
            raise UsageError(f"{shown} is not a text file.")
        self._search_text(shown, text)
        return self._result("")

    def _search_folder(self, globs: list[str]) -> None:
        search, matchers, too_large = self._search, list(map(glob_matcher, globs)), []
        for name in search.files():
            if search.should_stop(len(self._counts)):
                break
            shown = search.shown(name)
            # A glob may start at the current folder or at `path`.
            if not all(matches(name, shown) for matches in matchers):
                continue
            text = _read(search.root / name)
            # Checking every file against the rules would take longer than searching it. So only
            # the quick check sees a forbidden file, and its outcome is never shown or counted.
            if (text is None or self._may_match(text)) and self._may_read(name):
                if text is None:
                    too_large.append(shown)
                else:
                    self._search_text(shown, text)
        if too_large:
            named = one_line(", ".join(too_large), 100)
            search.notes.append(f"Over {MAX_TEXT_BYTES // 10**6} MB, so not searched: {named}")

    def _may_match(self, text: str) -> bool:
        if text and not _NEEDS_SINGLE_LINES.search(self._given):
            with suppress(TimeoutError, MemoryError):
                return bool(self._pattern.search(text, timeout=_QUICK_CHECK_SECONDS))
        return bool(text)

    def _may_read(self, name: str) -> bool:
        search = self._search
        return not search.is_denied(name) and not reason_to_ask(search.root / name, search.context)

    def _search_text(self, path: str, text: str) -> None:
        # Before matching, or a pattern could spell out a stored key.
        lines, starts = redact(text).removesuffix("\n").split("\n") if text else [], {}
        for index, line in enumerate(lines):
            if self._search.should_stop(len(self._counts)):
                break
            if match := self._pattern.search(line, timeout=MATCH_SECONDS):
                starts[index] = match.start()
        if starts:
            self._counts[path] = len(starts)
        written = 0
        for index in starts:
            if len(self._output) >= self._max_tokens:  # A line takes at least one token.
                break
            first, end = max(written, index - self._around), index + self._around + 1
            if self._around and self._output and (first > written or not written):
                self._output.append(("", "--"))
            for at in range(first, min(end, len(lines))):
                sign, excerpt = ":" if at in starts else "-", _excerpt(lines[at], starts.get(at, 0))
                line = f"{path}{sign}{at + 1}{sign}{excerpt}".replace("\n", " ")
                self._output.append((path * (at in starts), line))
            written = end

    def _result(self, skipped: str) -> str:
        notes = self._search.notes
        if not self._counts:
            if "\\|" in self._given:
                notes.append("For alternatives, write a|b without a backslash.")
            if "\\n" in self._given or "\n" in self._given:
                notes.append("A match cannot span lines.")
            return with_notes([f"No matches.{skipped}"], notes)
        lines = [line for _, line in self._output]
        shown = count_that_fit(lines, self._max_tokens)
        if left := self._counts - Counter(path for path, _ in self._output[:shown]):
            most = ", ".join(f"{path} ({n:,})" for path, n in left.most_common(_MAX_FILES_NAMED))
            notes.insert(
                0,
                f"Left out: {pluralize(left.total(), 'more line')} in "
                f"{pluralize(len(left), 'file')}, mostly {one_line(most, 160)}. Narrow the search.",
            )
        return with_notes(lines[:shown], notes)


def _compile(pattern: str, notes: list[str]) -> "Pattern[str]":
    import regex

    # The library writes repeats out when it compiles, and has no time limit for that.
    repeats = re.findall(r"([)}]?)(?:\{(\d+)|\+)", re.sub(r"\s", "", pattern))
    copies = [(group, int(count or 1) + 1) for group, count in repeats]
    of_groups = math.prod(count for group, count in copies if group)
    if of_groups * max((count for group, count in copies if not group), default=1) > _MAX_REPEATS:
        raise UsageError("the pattern has too many repeats, or too large ones. Make it simpler.")
    letters = re.sub(r"\\[pP]\{[^}]*\}|\\.", "", pattern)
    ignore_case = letters == letters.lower() and not re.search(
        r"\\p\{(?:Lu|Ll)|:upper:|:lower:", pattern
    )
    try:
        return compile_regex(pattern, ignore_case=ignore_case)
    except (regex.error, ValueError, RecursionError) as error:
        notes.append(f"That is no regular expression ({error}), so it was taken as plain text.")
        return compile_regex(re.escape(pattern), ignore_case=ignore_case)


def _read(path: Path) -> str | None:
    """Empty for a file that is binary or cannot be read, and None for one that is too large."""
    try:
        with path.open("rb") as file:
            data = file.read(8192)
            if b"\0" in data and not data.startswith(_WIDE_BOMS):
                return ""
            if os.fstat(file.fileno()).st_size > MAX_TEXT_BYTES:
                return None
            data += file.read()
    except OSError:
        return ""
    # Detecting the encoding takes far longer than the search, and few files need it.
    plain = TextFile(data)
    is_utf_8 = not any(sign in plain.raw_text for sign in "\ufffd\ufeff\x1b")
    text = (plain if is_utf_8 else decode(data)).text
    return "" if "\0" in text else text


def _excerpt(line: str, match_start: int) -> str:
    if len(line) <= _LINE_CHARACTERS:
        return line
    start = max(0, min(match_start - _LINE_CHARACTERS // 4, len(line) - _LINE_CHARACTERS))
    end = start + _LINE_CHARACTERS
    return f"{'…' * bool(start)}{line[start:end]}{'…' * (end < len(line))}"


TOOL = define_tool("grep", GrepArguments, _run)
