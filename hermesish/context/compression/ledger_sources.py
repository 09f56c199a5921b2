"""Reads a conversation for what the work needs exactly: files, commands, errors, ids, decisions."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from hermesish.context.compression.standing_instructions import is_instruction
from hermesish.nlp.decisions import is_decision
from hermesish.nlp.identifiers import find_identifiers
from hermesish.nlp.own_words import own_sentences
from hermesish.schema.events import ERASED, LedgerEntry, LedgerKind, Message, ToolCall
from hermesish.schema.todos import current_todos, format_todos
from hermesish.store.work.records import TurnRecord, read_work
from hermesish.store.work.steps import Run, call_arguments, is_refusal
from hermesish.text import lazy_pattern, mask_secrets, one_line, printable

_MAX_CHARACTERS, _MAX_ERROR_CHARACTERS = 300, 160
_MAX_SCANNED_CHARACTERS, _MAX_IDENTIFIERS_PER_TEXT = 20_000, 20
# A short result such as "Created ticket OPS-41" gives an id. A long one only lists them.
_MAX_SHORT_OUTPUT = 400
_IDENTIFIER_WEIGHT = {"user": 1.0, "assistant": 0.3, "tool": 0.4}
# A search or a listing is seldom run again, unless it is as short as `git status`.
_LOOKED_WEIGHT, _SHORT_COMMAND = 0.4, 30
_FAILED_WEIGHT, _OPEN_TODO_WEIGHT, _DONE_TODO_WEIGHT = 0.7, 100, 0.3

# Tools are known by their arguments, because MCP servers and plugins name them as they like.
_COMMAND_KEYS = ("command", "cmd")
_PATH_KEYS = ("path", "file_path", "filePath", "file", "filename", "notebook_path")
_WRITING_TOOL = lazy_pattern("write|edit|patch|create|replace|append|insert|delete|move", re.I)
_IGNORED_TOOLS = ("search_sessions", "memory", "skill", "todo", "grep", "glob")
_CODE_BLOCK = lazy_pattern(r"```.*?(?:```|\Z)", re.S)


class Use(NamedTuple):
    """One time that something came up."""

    entry: LedgerEntry
    weight: float = 1.0


def find_uses(messages: Sequence[Message]) -> list[Use]:
    """In the order of the messages, then the to-do list and the errors that are still open."""
    messages = [_with_standard_calls(message) for message in messages]
    turns, incidents = read_work(messages)
    runs = {run.result.id: run for run in _runs(turns)}
    uses: list[Use] = []
    calls: dict[str, ToolCall] = {}
    for message in (message for message in messages if message.text != ERASED):
        if message.role != "tool":
            calls = {call.id: call for call in message.tool_calls}
            uses += _in_speech(message, runs.get(message.id))
        elif (call := calls.get(message.tool_call_id or "")) and not is_refusal(message.text):
            uses += _in_call(call, message, runs.get(message.id))
    uses += _todos(messages)
    for incident in incidents:
        if not incident.ended and not _passed_later(incident.last_run, turns[::-1]):
            text = one_line(printable(incident.text), _MAX_ERROR_CHARACTERS)
            uses.append(Use(LedgerEntry("error", text, _output_id(incident.last_run.result))))
    return uses


def _todos(messages: Sequence[Message]) -> Iterator[Use]:
    results = (message for message in reversed(messages) if message.name == "todo")
    source = next((result.id for result in results if not result.text.startswith("Error: ")), "")
    for item in current_todos(messages):
        entry = LedgerEntry("todo", mask_secrets(format_todos([item])).removeprefix("- "), source)
        yield Use(entry, _OPEN_TODO_WEIGHT if item.is_open else _DONE_TODO_WEIGHT)


def _output_id(message: Message) -> str:
    """The output of the user's own command is attached to their message."""
    return message.id if message.role == "tool" else f"{message.id}.1"


def _with_standard_calls(message: Message) -> Message:
    """A call that runs a command is read as one to `shell`, whatever its tool is named."""

    def standard(call: ToolCall) -> ToolCall:
        command = _argument(call, _COMMAND_KEYS)
        if not command or call.name == "shell" or _argument(call, _PATH_KEYS):
            return call
        return ToolCall(call.id, "shell", json.dumps({"command": command}))

    calls = tuple(map(standard, message.tool_calls))
    return replace(message, tool_calls=calls) if calls else message


def _argument(call: ToolCall, keys: Sequence[str]) -> str:
    values = map(call_arguments(call).get, keys)
    return next((value for value in values if isinstance(value, str)), "").strip()


def _runs(turns: Sequence[TurnRecord]) -> Iterator[Run]:
    return (step for turn in turns for step in turn.steps if isinstance(step, Run))


def _passed_later(failed: Run, newest_first: Sequence[TurnRecord]) -> bool:
    """An incident is followed for only a few turns, and its command may have passed since."""
    for turn in newest_first:
        runs = list(_runs([turn]))
        if any(run is failed for run in runs):
            break
        if any(not run.failed and run.repeats(failed) for run in runs):
            return True
    return False


def _in_speech(message: Message, run: Run | None) -> Iterator[Use]:
    is_user = message.role == "user"
    if is_user and message.text.startswith("!") and message.attachments:
        yield _command(message.text[1:], _output_id(message), run, failed=False)
        return
    text = message.text[:_MAX_SCANNED_CHARACTERS]
    if is_user:
        for sentence in _decisions(text, message.piped):
            yield Use(LedgerEntry("decision", sentence, message.id))
        for file in (file for file in message.attachments if not file.skill):
            yield _exact("read", file.path, message.id)
    yield from _identifiers(text if is_user else _CODE_BLOCK.sub("", text), message)


@lru_cache(maxsize=32_768)
def _decisions(text: str, piped: bool) -> tuple[str, ...]:
    """Standing instructions are left out, because they are carried already."""
    sentences = own_sentences(mask_secrets(text), piped=piped)
    short = (sentence for sentence in sentences if len(sentence) <= _MAX_CHARACTERS)
    return tuple(filter(lambda said: is_decision(said) and not is_instruction(said), short))


def _in_call(call: ToolCall, result: Message, run: Run | None) -> Iterator[Use]:
    failed = result.text.startswith("Error: ")
    if call.name in _IGNORED_TOOLS or (failed and call.name != "shell"):
        return
    if call.name == "shell":
        if command := _argument(call, _COMMAND_KEYS):
            yield _command(command, result.id, run, failed=failed)
            yield from _identifiers(command, result)
    elif path := _argument(call, _PATH_KEYS):
        yield _exact("changed" if _WRITING_TOOL.search(call.name) else "read", path, result.id)
        return
    else:
        values = [value for value in call_arguments(call).values() if isinstance(value, str)]
        yield from _identifiers("\n".join(values), result)
    if run and not run.failed and len(result.text) <= _MAX_SHORT_OUTPUT:
        yield from _identifiers(result.text, result)


def _command(command: str, source: str, run: Run | None, *, failed: bool) -> Use:
    failed = run.failed if run else failed
    entry = _exact("failed" if failed else "worked", command, source).entry
    # One that had to be shortened cannot be run again from the ledger.
    is_reusable = run is not None and not entry.text.endswith("…")
    weight = (
        1 if is_reusable else _LOOKED_WEIGHT * _SHORT_COMMAND / max(_SHORT_COMMAND, len(command))
    )
    return Use(entry, weight * (_FAILED_WEIGHT if failed else 1))


def _exact(kind: LedgerKind, text: str, source: str) -> Use:
    """As written, if it is one short line. Masked first: a key cut short is not recognised."""
    masked = mask_secrets(text.strip()[:_MAX_SCANNED_CHARACTERS])
    line = masked.splitlines()[0] if masked else ""
    is_whole = line == masked and len(line) <= _MAX_CHARACTERS
    return Use(LedgerEntry(kind, line if is_whole else f"{line[:80]}…", source))


def _identifiers(text: str, message: Message) -> Iterator[Use]:
    for identifier in _masked_identifiers(text[:_MAX_SCANNED_CHARACTERS]):
        yield Use(LedgerEntry("id", identifier, message.id), _IDENTIFIER_WEIGHT[message.role])


@lru_cache(maxsize=32_768)
def _masked_identifiers(text: str) -> tuple[str, ...]:
    found = (id for id in find_identifiers(mask_secrets(text)) if "[secret" not in id)
    return tuple(id for id in found if len(id) <= _MAX_CHARACTERS)[:_MAX_IDENTIFIERS_PER_TEXT]
