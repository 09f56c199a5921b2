"""Codex CLI's folder: a rollout file for each thread, AGENTS.md, memories and skills."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from hermesish.errors import UsageError
from hermesish.importers import skip_reasons
from hermesish.importers.markdown import copy_skills, count_other_files, merge_file
from hermesish.importers.parsing import (
    as_dict,
    content_text,
    element_pattern,
    folder_in,
    lines_of,
    local_time,
    mtime,
    records,
    skip_if_damaged,
    without_prefixes,
)
from hermesish.importers.writer import ImportCounts, ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.jsonl import Record
from hermesish.text import lazy_pattern

# After a revert, the thread goes on in a file with `_` and another id in its name.
_NOT_THREAD_ID = lazy_pattern(r"^rollout-[\dT-]{19}-|(?:_[\da-f-]{36})?\.jsonl(?:\.zst)?$")
_CONTEXT = lazy_pattern(
    r"# AGENTS\.md instructions\b.*\s+<INSTRUCTIONS>(?s:.*)</INSTRUCTIONS>|<image[ >].*|</image>|"
    + element_pattern(
        r"environment_context|(?:user|developer|skills|apps|plugins)_instructions|user_action",
        r"turn_aborted|subagent_notification|hook_prompt|skill|recommended_plugins|goal_context",
        r"(?:external_)?codex_\w+|heartbeat|app-context|in-app-browser-context",
    )
)
_PROGRAM_PROMPT = lazy_pattern(
    r"Automation: .*\nAutomation ID: |Another language model started to solve this problem"
    r"|Generate a file named AGENTS\.md that serves as a contributor guide"
)
# An editor or the app puts the open files and the selection before the request.
_EDITOR_CONTEXT = lazy_pattern(r"\A(?:# .*?\n)?## My request(?: for Codex)?:\s", re.S)
_SHELL_COMMAND = lazy_pattern(r"<user_shell_command>\s*<command>\s*(.*?)\s*</command>", re.S)
_CITATION = lazy_pattern(r"<oai-mem-citation>.*?</oai-mem-citation>", re.S)
_EVENT_ROLES = {
    "user_message": "user",
    "UserMessage": "user",
    "agent_message": "assistant",
    "AgentMessage": "assistant",
    "Plan": "assistant",
}


def run(writer: ImportWriter, path: Path) -> None:
    is_home = (path / "sessions").is_dir() or (path / "archived_sessions").is_dir()
    folders = [path / "sessions", path / "archived_sessions"] if is_home else [path]
    files = [
        file
        for folder in folders
        for file in folder.rglob("*.jsonl*")
        if file.suffix in (".jsonl", ".zst")
    ]
    threads: dict[str, dict[str, Path]] = defaultdict(dict)
    for file in sorted([path] if path.is_file() else files, key=lambda file: file.name):
        thread = threads[_NOT_THREAD_ID.sub("", file.name)]
        writer.counts.skipped["copy of another file"] += file.name.removesuffix(".zst") in thread
        thread.setdefault(file.name.removesuffix(".zst"), file)
    titles, has_messages = _titles(path), False
    origins: dict[str, str] = {}
    for id, rollouts in writer.with_progress(list(threads.items())):
        thread_messages, started, folder = list[tuple[int, ImportedMessage]](), None, ""
        for file in rollouts.values():
            with skip_if_damaged(writer, file):
                lines = list(records(lines_of(file), writer.counts))
                header = next(iter(lines), {})
                started = started or local_time(header.get("timestamp"))
                folder = folder or folder_in(_headers(lines))
                # A revert starts a file whose lines are numbered from where the thread was cut.
                thread_messages = [
                    (at, said.skipped(skip_reasons.UNDONE) if 0 <= _ordinal(header) <= at else said)
                    for at, said in thread_messages
                ]
                origin = _origin(lines, id, origins)
                thread_messages += _messages(lines, origin, writer.counts)
        has_messages |= bool(messages := [message for _, message in thread_messages])
        chat = ImportedChat(
            f"codex-{id}", messages, started or mtime(file), titles.get(id, ""), may_be_copied=True
        )
        writer.add_chat(replace(chat, folder=folder))
    if not (has_messages or is_home or (path / "config.toml").exists()):
        raise UsageError(f"{path} has no sessions folder or rollout files of Codex.")
    count_other_files(writer, [*path.glob("sessions/*.json"), *path.glob("prompts/*.md")])
    merge_file(writer, path / "AGENTS.md", "AGENTS.md")
    merge_file(writer, path / "memories" / "MEMORY.md", "memory/codex-memory.md")
    copy_skills(writer, path)


def _titles(home: Path) -> dict[str, str]:
    lines = (line for file in home.glob("session_index.jsonl") for line in lines_of(file))
    names = records(lines, ImportCounts())
    return {str(name.get("id")): str(name.get("thread_name") or "") for name in names}


def _ordinal(line: Record) -> int:
    return number if isinstance(number := line.get("ordinal"), int) else -1


def _headers(lines: Sequence[Record]) -> list[Record]:
    """The file's own, then those that a fork copied from its ancestors."""
    return [as_dict(line.get("payload")) for line in lines if line.get("type") == "session_meta"]


def _origin(lines: Sequence[Record], thread: str, origins: dict[str, str]) -> str:
    """Where the file's first message was typed. `origins` holds that of earlier threads."""
    headers = _headers(lines) or [{}]
    if base := headers[0].get("history_base"):  # It refers to its history, and copies none.
        return f"{thread} {as_dict(base).get('end_ordinal_exclusive')}"
    ids = dict.fromkeys(
        str(item.get("forked_from_id") or item.get("id") or thread) for item in headers
    )
    oldest = next(reversed(ids))
    return origins.setdefault(thread, origins.get(oldest, oldest))


def _messages(
    lines: Sequence[Record], origin: str, counts: ImportCounts
) -> list[tuple[int, ImportedMessage]]:
    """Each with its line's ordinal.

    A fork's copies get new times, so a message is identified by a hash of all that led to it.
    """
    header = next(iter(_headers(lines)), {})
    is_subagent = not {"subagent", "internal"}.isdisjoint(as_dict(header.get("source")))
    shown_roles = {_EVENT_ROLES.get(_kind(line)) for line in lines if _is_event(line)}
    messages: list[tuple[int, ImportedMessage]] = []
    turns: list[tuple[int, str]] = []
    history, in_review = origin, False
    for line in lines:
        kind, message = _kind(line), _message(line)
        if kind.lower().replace("_", "").endswith("reviewmode"):
            in_review = kind.lower().startswith("entered")
        if kind == "thread_rolled_back" and isinstance(count := _body(line).get("num_turns"), int):
            for _ in range(min(count, len(turns))):
                start, history = turns.pop()
                messages[start:] = [
                    (at, said.skipped(skip_reasons.UNDONE)) for at, said in messages[start:]
                ]
        if message is None:
            is_tool = kind.endswith(("_call", "_output"))
            counts.skipped[skip_reasons.TOOL if is_tool else skip_reasons.NOT_A_MESSAGE] += 1
            continue
        is_command = bool(_SHELL_COMMAND.match(message.source_text))
        # Events are what the user was shown. The other items repeat them, among Codex's own text.
        if message.role in shown_roles and not (_is_event(line) or is_command):
            counts.skipped[message.skip or skip_reasons.COPY] += 1
            continue
        if message.role == "user" and in_review:
            message = message.skipped(skip_reasons.PROGRAM_TEXT)
        elif message.role == "user" and not is_command and (_is_event(line) or not message.skip):
            turns.append((len(messages), history))
        if is_subagent:
            message = message.skipped(skip_reasons.UNATTENDED)
        messages.append((_ordinal(line), replace(message, source_id=history)))
        history += message.source_text or message.text
        history = hashlib.sha256(history.encode(errors="replace")).hexdigest()
    return messages


def _is_event(line: Record) -> bool:
    return line.get("type") == "event_msg"


def _body(line: Record) -> Record:
    """The oldest files have no payload, and the newest wrap an event's item once more."""
    payload = as_dict(line.get("payload", line))
    return as_dict(payload.get("item", payload))


def _kind(line: Record) -> str:
    return str(_body(line).get("type"))


def _message(line: Record) -> ImportedMessage | None:
    body, time = _body(line), local_time(line.get("timestamp"))
    role = body.get("role") if _kind(line) == "message" else None
    role = _EVENT_ROLES.get(_kind(line)) if _is_event(line) else role
    text = content_text(body.get("message") or body.get("content") or body.get("text"))
    if role == "assistant":
        return ImportedMessage("assistant", text, time).cleaned(_CITATION.sub("", text))
    return (
        ImportedMessage("user", text, time).cleaned(_typed_text(text)) if role == "user" else None
    )


def _typed_text(text: str) -> str:
    if command := _SHELL_COMMAND.match(text):
        return f"!{command[1]}"
    text = _EDITOR_CONTEXT.sub("", without_prefixes(text, _CONTEXT))
    return "" if _PROGRAM_PROMPT.match(text) else text
