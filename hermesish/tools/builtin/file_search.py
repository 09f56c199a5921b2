"""What grep and glob share: the files that they may look at, and their limits."""

import os
import re
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish.errors import UsageError
from hermesish.llm import tokens
from hermesish.paths import composed
from hermesish.project_files import MAX_FILES, glob_to_regex, list_files
from hermesish.threads import in_daemon_thread
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.builtin.file_access import read_request, resolve_path
from hermesish.tools.definition import ToolContext

if TYPE_CHECKING:
    from regex import Pattern

MAX_PATTERN_CHARACTERS = 1000
MAX_MATCHING_FILES = 1000
MAX_SECONDS = 20
MATCH_SECONDS = 2.0
"""What a pattern may take on one line or name."""

_MAX_BRACE_CHOICES = 100
_NOTES_TOKENS = 100


class FolderSearch(Struct, dict=True):
    """One call's search of a folder that it is approved to search."""

    tool: str
    given: str
    root: Path
    context: ToolContext
    notes: list[str] = field(default_factory=list)
    """What the model should know about the result, such as that it is incomplete."""
    _deadline: float = field(default_factory=lambda: time.monotonic() + MAX_SECONDS)

    async def run(self, work: Callable[[], str]) -> str:
        try:
            return await in_daemon_thread(work)
        except (TimeoutError, MemoryError):
            advice = "Make it simpler: a repeat inside a repeat, as in (a+)+, is slow."
            raise UsageError(f"the pattern takes too long to match. {advice}") from None
        finally:
            self._deadline = 0  # That ends the thread of a call that was cancelled.

    def files(self) -> list[str]:
        """Relative to the root. They are not checked against the rules yet."""
        listed = list_files(self.root)
        if not listed.is_complete:
            self.notes.append(
                f"The folder is too large to list whole (the limit is {MAX_FILES:,} files). "
                "Give a smaller `path`."
            )
        return listed.paths

    def should_stop(self, matching_files: int) -> bool:
        if matching_files >= MAX_MATCHING_FILES:
            note = f"The search stopped at {MAX_MATCHING_FILES:,} files."
        elif time.monotonic() > self._deadline:
            note = f"The search stopped after {MAX_SECONDS} s. Give a smaller `path`."
        else:
            return False
        self.notes.append(note)
        return True

    def shown(self, name: str) -> str:
        """The path that other tools take."""
        return self._shown_root + name

    @cached_property
    def _shown_root(self) -> str:
        return f"{resolve_path(self.given, self.context)[1].rstrip('/')}/".removeprefix("./")

    def is_denied(self, name: str) -> bool:
        subjects = {self.shown(name), (PurePath(self.given) / name).as_posix()}
        deny_rule = self.context.deny_rule
        return any(deny_rule(tool, path) for tool in ("read_file", self.tool) for path in subjects)


async def open_search(tool: str, given: str, context: ToolContext) -> FolderSearch:
    """It asks where read_file would. A file is approved as a read, and a folder as a search."""
    root, subject = resolve_path(given, context)
    read = read_request(given, context)
    search = ApprovalRequest(tool, subject, preapproved=True, given_path=given)
    if root.is_dir() and not read.preapproved:
        # Leave to list a folder is not leave to search all that is below it.
        detail = f"{read.detail} It searches all the files in this folder.".strip()
        read, search = (
            replace(read, preapproved=True),
            replace(search, detail=detail, preapproved=False),
        )
    for request in sorted((read, search), key=lambda request: not request.preapproved):
        await context.require_approval(request)
    context.untrusted_sources.add("local")
    return FolderSearch(tool, given, root, context)


def split_glob(pattern: str) -> tuple[str, str]:
    """The folders that it starts with, and the rest of it, which then starts with a slash."""
    pattern = pattern.replace(os.sep, "/")
    end = re.split(r"[*?\[{]", pattern)[0].rfind("/")
    return ("", pattern) if end < 0 else (pattern[: end + 1], pattern[end:])


def compile_regex(expression: str, *, ignore_case: bool) -> "Pattern[str]":
    """Unlike `re`, this library can give up on a match, and lets other threads run meanwhile."""
    import regex

    return regex.compile(expression, regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0))


def glob_matcher(pattern: str) -> Callable[..., bool]:
    """Whether any of a file's relative paths matches. A leading `!` turns that around."""
    import bracex

    is_negated, pattern = pattern.startswith("!"), composed(pattern.removeprefix("!"))
    try:
        choices = bracex.expand(pattern, keep_escapes=True, limit=_MAX_BRACE_CHOICES)
    except bracex.ExpansionLimitException:
        raise UsageError(f"the braces give over {_MAX_BRACE_CHOICES} patterns.") from None
    expression = "|".join(glob_to_regex(choice) for choice in choices if choice.strip("/"))
    compiled = compile_regex(expression or "(?!)", ignore_case=pattern == pattern.lower())

    def matches(*paths: str) -> bool:
        found = (compiled.match(composed(path), timeout=MATCH_SECONDS) for path in paths)
        return any(found) != is_negated

    return matches


def count_that_fit(lines: Sequence[str], max_tokens: int) -> int:
    """How many of the lines fit into a result, with room left for the notes. At least one."""
    text = "".join(f"{line}\n" for line in lines[:max_tokens])
    return max(1, tokens.head(text, max_tokens - _NOTES_TOKENS).count("\n"))


def with_notes(lines: Sequence[str], notes: Sequence[str]) -> str:
    return "\n".join([*lines, *(f"[{note}]" for note in dict.fromkeys(notes))])
