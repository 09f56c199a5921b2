"""Claude Code's folder: transcripts by project, CLAUDE.md, memory files and skills."""

import re
from datetime import timedelta
from pathlib import Path

from hermesish.errors import UsageError
from hermesish.importers.markdown import copy_skills, merge_file
from hermesish.importers.parsing import as_dict, content_text, local_time, mtime, records
from hermesish.importers.writer import ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.sessions import safe_name

_NON_CHAT_FLAGS = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_INJECTED_TEXT = re.compile(
    r"<(system-reminder|local-command-\w+|command-message|ide_\w+|task-notification)>.*?</\1>"
    r"|^\[Request interrupted by user.*?\]$",
    re.S | re.M,
)
_COMMAND = re.compile(r"\s*</?command-(?:name|args)>\s*")
# The hook has logged the same turns, each when it happened to be called.
_ANY_TIME = timedelta.max


def session_name(id: str) -> str:
    return safe_name(f"claude-code-{id}")


def run(writer: ImportWriter, path: Path) -> None:
    projects = path / "projects" if (path / "projects").is_dir() else path
    files = [path] if path.is_file() else [*projects.glob("*.jsonl"), *projects.glob("*/*.jsonl")]
    if not files and projects == path and not (path / "CLAUDE.md").exists():
        raise UsageError(f"{path} has no projects folder or transcripts of Claude Code.")
    for file in writer.with_progress(sorted(files, key=lambda file: (file.stat().st_mtime, file))):
        writer.add_chat(_chat(writer, file), duplicate_window=_ANY_TIME)
    if path.is_dir():
        merge_file(writer, path / "CLAUDE.md", "AGENTS.md")
        for note in sorted(projects.glob("*/memory/*.md")):
            name = safe_name(f"{note.parents[1].name[-40:].strip('-')}-{note.stem}")
            merge_file(writer, note, f"memory/claude-code-{name}.md")
        copy_skills(writer, path)


def _chat(writer: ImportWriter, file: Path) -> ImportedChat:
    messages, title, seen = [], "", set[str]()
    with file.open("rb") as lines:
        for line in records(lines, writer.counts):
            title = str(
                line.get("customTitle") or line.get("aiTitle") or title or line.get("summary") or ""
            )
            role, id = line.get("type"), str(line.get("uuid") or len(seen))
            if role not in ("user", "assistant") or id in seen:
                continue
            seen.add(id)
            text = content_text(as_dict(line.get("message")).get("content"))
            if role == "user" and (typed := _INJECTED_TEXT.sub("", text)) != text:
                text = typed.strip()
            if role == "user" and text.lstrip().startswith("<command-name>"):
                text = _COMMAND.sub(" ", text).strip()
            if any(line.get(flag) for flag in _NON_CHAT_FLAGS):
                writer.counts.skipped["summary, side task or note of the program's own"] += 1
            elif not text.strip():
                writer.counts.skipped["tool call or result"] += 1
            else:
                messages.append(ImportedMessage(role, text, local_time(line.get("timestamp"))))
    return ImportedChat(session_name(file.stem), messages, mtime(file), title, may_be_copied=True)
