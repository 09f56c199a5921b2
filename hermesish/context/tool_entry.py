"""A tool call and its result, summed up for a reader."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from msgspec import Struct

from hermesish.errors import HermesishError
from hermesish.nlp.error_lines import reports_failure
from hermesish.nlp.output_excerpt import excerpt, output_lines
from hermesish.schema.events import Message, ToolCall
from hermesish.schema.todos import TodoItem, todos_of
from hermesish.store.diffs import diff
from hermesish.store.file_history import FileHistory
from hermesish.store.work.steps import Run, call_arguments, is_refusal, step_of
from hermesish.text import lazy_pattern, one_line, pluralize

Status = Literal["running", "succeeded", "failed", "refused", "unfinished"]

MARKS: dict[Status, str] = {
    "running": "●",
    "succeeded": "✓",
    "failed": "✗",
    "refused": "⊘",
    "unfinished": "○",
}
EDIT_TOOLS = ("edit_file", "write_file")

_TODO_MARKS = {"completed": "✓", "in_progress": "▶", "pending": "○", "cancelled": "–"}
_OUTPUT_LINES, _FAILURE_LINES, _DIFF_LINES = 3, 4, 8
_MAX_SUBJECT_CHARACTERS, _MAX_LINE_CHARACTERS = 200, 200
_MAX_SAVED_OUTPUT_BYTES = 100_000
_SUBJECT_KEYS = ("command", "pattern", "query", "url", "action", "target", "name", "path")
_BULKY_KEYS = ("content", "old", "new", "timeout")
_ERROR = "Error: "
_SHELL_ENDING = lazy_pattern(r"Error: ((?:exit status|stopped)[^\n]*?)\.?(?:\n|$)")
_SAVED_OUTPUT = lazy_pattern(r"\n\[… [\d,]+ of [^\n]*[/\\]([0-9a-f]{12}\.txt)[^\n]*\]\n")


class StoredResults(Struct, frozen=True):
    """What a workspace keeps of a call outside the log."""

    history: FileHistory
    workspace_path: Path

    def diff(self, change_id: str) -> str | None:
        with suppress(HermesishError):
            change = self.history.find(change_id).change
            return diff(self.history.content(change.before), self.history.content(change.after))
        return None

    def whole_output(self, logged: str) -> str:
        """Of a long output, the log has only the start and the end."""
        if saved := _SAVED_OUTPUT.search(logged):
            path = self.workspace_path / ".history" / "output" / saved[1]
            with suppress(OSError):
                if path.stat().st_size <= _MAX_SAVED_OUTPUT_BYTES:
                    return path.read_text("utf-8", "replace")
        return logged


class CallSummary(NamedTuple):
    status: Status
    outcome: str = ""
    """A few words, such as "exit status 1" or "+3 −1"."""
    preview: Sequence[str] = ()
    lines: Sequence[str] = ()
    """All of the output, or of the diff."""
    is_diff: bool = False


class ToolEntry(Struct, frozen=True, dict=True):
    """Nothing is worked out until it is shown, so that a long session opens quickly."""

    kind: ClassVar[Literal["tool"]] = "tool"

    call: ToolCall
    result: Message | None = None
    stored: StoredResults | None = None
    live_output: str | None = None
    """What it has written so far, while it runs."""

    @property
    def id(self) -> str:
        return self.result.id if self.result else ""

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return call_arguments(self.call)

    @cached_property
    def full_subject(self) -> str:
        """What the call is about: its command or path, then any other arguments."""
        if self.call.name == "todo":
            return ""
        given = {key: value for key, value in self.arguments.items() if key not in _BULKY_KEYS}
        if not self.arguments:
            return self.call.arguments.strip().removeprefix("{}")
        words = [str(given.pop(key)) for key in _SUBJECT_KEYS if given.get(key)]
        for key, value in given.items():
            if value is True:
                words.append(f"({key})")
            elif value not in (None, "", False):
                shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                words.append(f"{key}={shown}")
        return " ".join(words)

    @property
    def subject(self) -> str:
        return one_line(self.full_subject.strip().replace("\n", " ⏎ "), _MAX_SUBJECT_CHARACTERS)

    @property
    def heading(self) -> str:
        start = f"{MARKS[self.summary.status]} {one_line(self.call.name, 60)} {self.subject}"
        return " · ".join(filter(None, (start.rstrip(), self.summary.outcome)))

    @property
    def text(self) -> str:
        preview = (f"  │ {line[:_MAX_LINE_CHARACTERS]}" for line in self.summary.preview)
        return "\n".join([self.heading, *preview])

    @property
    def detail(self) -> str:
        return self.result.text if self.result else ""

    @cached_property
    def summary(self) -> CallSummary:
        if self.live_output is not None:
            lines = output_lines(self.live_output)
            return CallSummary("running", "", lines[-_DIFF_LINES:], lines)
        if self.result is None:
            return CallSummary("unfinished", "no result")
        text = self.stored.whole_output(self.result.text) if self.stored else self.result.text
        if is_refusal(text):
            lines = output_lines(text.removeprefix(_ERROR))
            return CallSummary("refused", "not run", lines[:_FAILURE_LINES], lines)
        if self.call.name == "shell" and (_SHELL_ENDING.match(text) or not text.startswith(_ERROR)):
            return self._command_summary(self.result, text)
        if text.startswith(_ERROR):
            lines = output_lines(text.removeprefix(_ERROR))
            return CallSummary("failed", "failed", lines[:_FAILURE_LINES], lines)
        if self.call.name in EDIT_TOOLS and (edit := self._edit_summary(self.result)):
            return edit
        if self.call.name == "todo" and (items := todos_of(self.call)):
            return CallSummary("succeeded", todo_progress(items), (), list(map(todo_line, items)))
        lines = output_lines(text)
        if self.call.name in ("read_file", "fetch_url", "skill"):
            return CallSummary("succeeded", _count(lines), (), lines)
        preview = [line for line in lines if line][:_OUTPUT_LINES]
        return CallSummary("succeeded", _count(lines) if lines != preview else "", preview, lines)

    def _command_summary(self, result: Message, text: str) -> CallSummary:
        ending = _SHELL_ENDING.match(text)
        lines = [] if text == "(no output)" else output_lines(text[ending.end() if ending else 0 :])
        failure = ending[1].partition(". ")[0] if ending else ""  # The rest is for the model.
        # A pipe into `tail` hides the exit status. A command that only reads may quote a failure.
        if not ending and reports_failure(text) and isinstance(step_of(self.call, result), Run):
            failure = "its output reports a failure"
        preview = excerpt(lines, _FAILURE_LINES if failure else _OUTPUT_LINES, failed=bool(failure))
        size = _count(lines) if lines != preview else ""
        outcome = " · ".join(filter(None, (failure, size)))
        return CallSummary("failed" if failure else "succeeded", outcome, preview, lines)

    def _edit_summary(self, result: Message) -> CallSummary | None:
        """Without the file's versions, as in an older log, the arguments show the change."""
        if result.change and self.stored and (changed := self.stored.diff(result.change)):
            lines = changed.split("\n")
            return CallSummary("succeeded", _diff_counts(lines), _diff_start(lines), lines, True)
        if step_of(self.call, result) is None:
            return None
        old, new, content = (str(self.arguments.get(key, "")) for key in ("old", "new", "content"))
        changed = diff(*(text.encode(errors="replace") for text in (old, new or content)))
        # The line numbers would be those of the passage, not of the file.
        lines = [line for line in changed.split("\n") if line.startswith(("+", "-", " "))]
        outcome = _diff_counts(lines) + (" each time" if self.arguments.get("all") else "")
        if self.call.name == "write_file":
            outcome = _count(lines)  # What it replaced is not known.
        return CallSummary("succeeded", outcome, _diff_start(lines), lines, True)


def todo_line(item: TodoItem) -> str:
    return f"{_TODO_MARKS[item.status]} {item.text}"


def todo_progress(items: Sequence[TodoItem]) -> str:
    return f"{sum(not item.is_open for item in items)} of {len(items)} done"


def _count(lines: Sequence[str]) -> str:
    return pluralize(len(lines), "line")


def _diff_counts(lines: Sequence[str]) -> str:
    added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
    return f"+{added:,} −{removed:,}"


def _diff_start(lines: Sequence[str]) -> Sequence[str]:
    """A long run of removed lines is cut, so that what replaced it is seen too."""
    changed = [line for line in lines if line.startswith(("+", "-"))]
    removed = [place for place, line in enumerate(changed) if line[0] == "-"]
    room = max(_DIFF_LINES // 2, _DIFF_LINES - (len(changed) - len(removed)))
    left_out = set(removed[room:])
    return [line for place, line in enumerate(changed) if place not in left_out][:_DIFF_LINES]
