"""The model's to-do list. It is the argument of the latest `todo` call, so the log holds it."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct

from hermesish.schema.events import Message, ToolCall
from hermesish.text import lazy_pattern, one_line, replace_surrogates

MAX_ITEMS = 50
MAX_ITEM_CHARACTERS = 300

Status = Literal["pending", "in_progress", "completed", "cancelled"]

_MARKS: dict[Status, str] = {"pending": " ", "in_progress": ">", "completed": "x", "cancelled": "-"}
# Models keep to the words of the agents that they were trained in.
_LIST_KEYS = ("items", "todos", "tasks", "plan", "steps")
_TEXT_KEYS = ("text", "content", "task", "title", "step", "item", "todo", "name", "description")
_STATUS_KEYS = ("status", "state", "done", "completed", "checked")
_STATUS_WORDS: dict[Status, str] = {
    "pending": "pending todo open notstarted incomplete blocked waiting false 未着手 未完了",
    "in_progress": "inprogress doing active current started working running > ~ / 進行中 作業中",
    "completed": "completed complete done finished true x ✓ ✔ 完了 済",
    "cancelled": "cancelled canceled skipped dropped - 中止",
}
_STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words.split()}
_LIST_LINE = lazy_pattern(r"\s*(?:(?:[-*+]|\d+[.)])\s+)?(?:[\[［](.{0,12}?)[\]］])?(.*)", re.S)


class TodoItem(Struct, frozen=True):
    text: str
    status: Status = "pending"

    @property
    def is_open(self) -> bool:
        return self.status in ("pending", "in_progress")


def current_todos(messages: Sequence[Message]) -> list[TodoItem]:
    """The list of the latest `todo` call that succeeded."""
    accepted: set[str | None] = set()
    for message in reversed(messages):
        if message.name == "todo" and not message.text.startswith("Error: "):
            accepted.add(message.tool_call_id)
        for call in reversed(message.tool_calls):
            if call.id in accepted:
                return todos_of(call)
    return []


def todos_of(call: ToolCall) -> list[TodoItem]:
    """Empty if its arguments are malformed, or were erased."""
    with suppress(ValueError, RecursionError):
        return parse_todos(json.loads(call.arguments, strict=False))
    return []


def format_todos(items: Iterable[TodoItem]) -> str:
    return "\n".join(f"- [{_MARKS[item.status]}] {item.text}" for item in items)


def parse_todos(arguments: Any) -> list[TodoItem]:
    """Raises a ValueError that tells the model what to send."""
    given = _first(arguments, _LIST_KEYS) if isinstance(arguments, dict) else None
    if isinstance(given, str):
        try:
            given = json.loads(given, strict=False)
        except (ValueError, RecursionError):
            is_broken_json = re.match(r'\s*\[\s*[{"]', given)
            given = None if is_broken_json else list(filter(str.strip, given.splitlines()))
    if isinstance(given, dict):
        given = [given]
    if not isinstance(given, list):
        raise ValueError("`items` should be the whole list, each item with `text` and `status`.")
    if len(given) > MAX_ITEMS:
        raise ValueError(f"the list may have at most {MAX_ITEMS} items.")
    return [_parse_item(item) for item in given]


def _parse_item(item: Any) -> TodoItem:
    fields = item if isinstance(item, dict) else {"text": item}
    text = next((value for key in _TEXT_KEYS if isinstance(value := fields.get(key), str)), "")
    line = _LIST_LINE.fullmatch(text)
    assert line is not None
    status = _status(line[1] or "")
    text = line[2] if status else f"[{line[1]}]{line[2]}"
    if not text.strip():
        raise ValueError("each item needs its `text`. Send the whole list every time.")
    if (given := _first(fields, _STATUS_KEYS)) is not None and not (status := _status(str(given))):
        raise ValueError("`status` should be pending, in_progress or completed.")
    return TodoItem(one_line(replace_surrogates(text), MAX_ITEM_CHARACTERS), status or "pending")


def _status(word: str) -> Status | None:
    word = re.sub(r"[\s_]|(?<=\w)-", "", unicodedata.normalize("NFKC", word).lower())
    return _STATUSES.get(word or "pending")


def _first(fields: dict[str, Any], keys: Sequence[str]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)
