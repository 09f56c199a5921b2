"""Claude Code's folder: transcripts by project, CLAUDE.md, memory files and skills."""

import re
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from msgspec.structs import replace

from hermesish.errors import UsageError
from hermesish.importers import skip_reasons
from hermesish.importers.markdown import copy_skills, count_other_files, merge_file, notes_in
from hermesish.importers.parsing import (
    as_dict,
    content_text,
    element_pattern,
    folder_in,
    lines_of,
    live_branch,
    local_time,
    mtime,
    records,
    skip_if_damaged,
    without_prefixes,
)
from hermesish.importers.writer import ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.jsonl import Record
from hermesish.store.sessions import safe_name
from hermesish.text import lazy_pattern

_TRANSCRIPTS = ("*.jsonl", "*/*.jsonl", "*/subagents/**/*.jsonl", "*/*/subagents/**/*.jsonl")
_PROGRAM_FLAGS = (
    "isMeta",
    "isSidechain",
    "isCompactSummary",
    "isApiErrorMessage",
    "isVisibleInTranscriptOnly",
    "planContent",
)
_PROGRAM_ELEMENT = lazy_pattern(
    element_pattern(
        r"system-reminder|local-command-\w+|command-message|ide_\w+|task-notification|tick",
        r"(?:user-prompt-submit|session-start|post-tool-use)-hook|(?:bash|agent)-notification",
        r"(?:teammate|cross-session)-message|remote-review[\w-]*|fork-boilerplate",
    )
)
_PROGRAM_PROMPT = lazy_pattern(
    r"<bash-std(?:out|err)>(?s:.*)</bash-std(?:out|err)>"
    r"|\[Tool call did not complete[^]]*\]\s*\Z"
    r"|This session is being continued from a previous conversation that ran out"
    r"|Caveat: The messages below were generated|Another Claude session sent a message"
    r"|Stop hook feedback:|Unknown (?:skill|slash command): \S+\Z|Tool loaded\.\Z"
)
_INTERRUPTION = lazy_pattern(r"\A\[Request interrupted by user[^]]*\]$", re.M)
_TRAILING_REMINDER = lazy_pattern(
    r"(?:<system-reminder>(?:(?!<system-reminder>).)*?</system-reminder>\s*)+\Z", re.S
)
_COMMAND = lazy_pattern(r"\s*(?:</?command-(?:name|args|contents)>\s*)+")
_COMMAND_MESSAGE = lazy_pattern(r"<command-message>.*?</command-message>", re.S)
_PREFIXED_INPUT = lazy_pattern(r"<(bash-input|user-memory-input)>(.*?)</\1>", re.S)
_REJECTION = lazy_pattern(
    r"The user doesn't want to proceed with this tool use\..*?the user said:\n(.*?)"
    r"(?:\n\nNote: The user's next message.*)?",
    re.S,
)
# Stored ids are made from a message without these parts, so the pattern must stay as it is.
_NOT_IN_ID = lazy_pattern(
    r"<(system-reminder|local-command-\w+|command-message|ide_\w+|task-notification)>.*?</\1>"
    r"|^\[Request interrupted by user.*?\]$",
    re.S | re.M,
)
# The hook has logged the same turns, each when it happened to be called.
_ANY_TIME = timedelta.max


def session_name(id: str) -> str:
    return safe_name(f"claude-code-{id}")


def run(writer: ImportWriter, path: Path) -> None:
    projects = path / "projects" if (path / "projects").is_dir() else path
    found = (file for pattern in _TRANSCRIPTS for file in projects.glob(pattern))
    files = [path] if path.is_file() else list(filter(Path.is_file, set(found)))
    has_messages = False
    for file in writer.with_progress(sorted(files, key=lambda file: (file.stat().st_mtime, file))):
        with skip_if_damaged(writer, file):
            chat = _chat(writer, file)
            has_messages |= bool(chat.messages)
            writer.add_chat(chat, duplicate_window=_ANY_TIME)
    folders = [*projects.glob("memory/"), *projects.glob("*/memory/")]
    if not (has_messages or folders or projects != path or (path / "CLAUDE.md").exists()):
        raise UsageError(f"{path} has no projects folder or transcripts of Claude Code.")
    merge_file(writer, path / "CLAUDE.md", "AGENTS.md")
    for folder in sorted(folders):
        for note, stem in notes_in(writer, folder):
            name = safe_name(f"{folder.absolute().parent.name[-40:].strip('-')}-{stem}")
            merge_file(writer, note, f"memory/claude-code-{name}.md")
    copy_skills(writer, path)
    for name in ("rules", "commands", "agents"):
        count_other_files(writer, path.glob(f"{name}/**/*.md"))


def typed_text(text: str) -> str:
    """What the user typed, out of a text that Claude Code sent in the user's name."""
    rest = without_prefixes(text, _PROGRAM_ELEMENT)
    rest = _TRAILING_REMINDER.sub("", _INTERRUPTION.sub("", rest))
    if _PROGRAM_PROMPT.match(rest):
        return ""
    if prefixed := _PREFIXED_INPUT.match(rest):
        return f"{'!' if prefixed[1] == 'bash-input' else '#'}{prefixed[2]}"
    if rest.startswith("<command-name>") and "</command-name>" in rest:
        rest = _COMMAND.sub(" ", _COMMAND_MESSAGE.sub("", rest))
    return text if rest == text.lstrip() else rest.strip()


def _chat(writer: ImportWriter, file: Path) -> ImportedChat:
    lines, title = dict[str, Record](), ""
    for number, line in enumerate(records(lines_of(file), writer.counts)):
        title = str(
            line.get("customTitle") or line.get("aiTitle") or title or line.get("summary") or ""
        )
        if (id := str(line.get("uuid") or f"line {number}")) in lines:
            writer.counts.skipped[skip_reasons.COPY] += 1
        else:
            lines[id] = line
    messages = {id: message for id, line in lines.items() if (message := _message(line))}
    writer.counts.skipped[skip_reasons.NOT_A_MESSAGE] += len(lines) - len(messages)
    # Some versions record what was typed during a turn only as it leaves the queue.
    dequeued = [id for id in messages if lines[id].get("type") == "queue-operation"]
    recorded = {message.text for id, message in messages.items() if "uuid" in lines[id]}
    for id in (id for id in dequeued if messages[id].text in recorded):
        messages[id] = messages[id].skipped(skip_reasons.COPY)
    for id in _rewound(lines, messages):
        messages[id] = messages[id].skipped(skip_reasons.ABANDONED)
    session, folder = session_name(file.stem), folder_in(lines.values())
    return ImportedChat(
        session, list(messages.values()), mtime(file), title, may_be_copied=True, folder=folder
    )


def _message(line: Record) -> ImportedMessage | None:
    kind, time = line.get("type"), local_time(line.get("timestamp"))
    body, attachment = as_dict(line.get("message")), as_dict(line.get("attachment"))
    if kind == "assistant":
        text = content_text(body.get("content"))
        message = ImportedMessage("assistant", text, time, skip="" if text else skip_reasons.TOOL)
    elif kind == "user":
        message = _user_message(body.get("content"), line)
    elif attachment.get("type") == "queued_command":  # Typed while a turn was running.
        message = _user_message(attachment.get("prompt"), line)
    elif kind == "queue-operation" and line.get("operation") == "remove" and line.get("content"):
        message = _user_message(line["content"], line)
    else:
        return None
    fields = line | attachment
    if (
        any(map(fields.get, _PROGRAM_FLAGS))
        or as_dict(fields.get("origin")).get("kind", "human") != "human"
        or fields.get("commandMode") == "task-notification"
        or body.get("model") == "<synthetic>"
    ):
        return message.skipped(skip_reasons.PROGRAM_TEXT)
    return message


def _user_message(content: object, line: Record) -> ImportedMessage:
    blocks: Sequence[object] = content if isinstance(content, list) else [content]
    whole, time = content_text(content), local_time(line.get("timestamp"))
    if (id_text := _NOT_IN_ID.sub("", whole)) != whole:
        id_text = id_text.strip()
    if id_text.lstrip().startswith("<command-name>"):
        id_text = re.sub(r"\s*</?command-(?:name|args)>\s*", " ", id_text).strip()
    results = [block for block in map(as_dict, blocks) if block.get("type") == "tool_result"]
    # The reason for refusing a tool call is typed, but recorded as the call's result.
    errors = (content_text(result.get("content")) for result in results if result.get("is_error"))
    parts = [rejection[1] for error in errors if (rejection := _REJECTION.fullmatch(error))]
    parts += [content_text([block]) for block in blocks]
    message = ImportedMessage("user", "\n\n".join(filter(None, map(typed_text, parts))), time)
    if id_text != message.text:
        message = replace(message, source_text=id_text)
    if message.text or not (results or whole):
        return message
    return message.skipped(skip_reasons.TOOL if results else skip_reasons.PROGRAM_TEXT)


def _rewound(lines: dict[str, Record], messages: dict[str, ImportedMessage]) -> set[str]:
    """The messages under a prompt that is off the live branch.

    Parallel tool calls and hooks make side branches too, but none of those starts with a prompt.
    """
    prompts = {
        id
        for id, message in messages.items()
        if lines[id].get("type") == "user" and not message.skip and "toolUseResult" not in lines[id]
    }
    parents: dict[str, str | None] = {}
    previous, is_linked = None, False
    for id, line in lines.items():
        if line.get("isSidechain") or ("uuid" not in line and id not in messages):
            continue
        parent = line.get("parentUuid") or line.get("logicalParentUuid")
        if is_linked and not parent and id in prompts and not _is_command(messages[id]):
            parents[id] = None  # A rewind to the very start.
        else:
            parents[id] = str(parent) if str(parent) in parents else previous
        previous, is_linked = id, is_linked or bool(parent)
    said = [id for id in parents if id in messages and not messages[id].skip]
    leaf = next((id for id in reversed(said) if not _is_command(messages[id])), None)
    live, rewound = live_branch(parents, leaf), set[str]()
    for id, parent in parents.items() if leaf else ():
        if id == leaf:
            break
        if id not in live and (id in prompts or parent in rewound):
            rewound.add(id)
    return rewound & messages.keys()


def _is_command(message: ImportedMessage) -> bool:
    return message.role == "user" and message.text.startswith("/")
