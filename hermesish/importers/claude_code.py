"""Claude Code's folder: transcripts by project, CLAUDE.md, memory files and skills."""

import re
from datetime import timedelta
from pathlib import Path

from hermesish.errors import UsageError
from hermesish.importers.markdown import copy_skills, merge_file
from hermesish.importers.parsing import modified, records, table, text_of, time_of
from hermesish.importers.writer import ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.sessions import safe_name

_NOT_CONVERSATION = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_ADDED_BY_THE_PROGRAM = re.compile(
    r"<(system-reminder|local-command-\w+|command-message|ide_\w+|task-notification)>.*?</\1>"
    r"|^\[Request interrupted by user.*?\]$",
    re.S | re.M,
)
_COMMAND = re.compile(r"\s*</?command-(?:name|args)>\s*")
# The hook has logged the same turns, each when it happened to be called.
_ANY_TIME = timedelta.max


def session_name(id: str) -> str:
    return safe_name(f"claude-code-{id}")


def run(importer: ImportWriter, path: Path) -> None:
    projects = path / "projects" if (path / "projects").is_dir() else path
    files = [path] if path.is_file() else [*projects.glob("*.jsonl"), *projects.glob("*/*.jsonl")]
    if not files and projects == path and not (path / "CLAUDE.md").exists():
        raise UsageError(f"{path} has no projects folder or transcripts of Claude Code.")
    for file in importer.each(sorted(files, key=lambda it: (it.stat().st_mtime, it))):
        importer.add_chat(_chat(importer, file), same_within=_ANY_TIME)
    if path.is_dir():
        merge_file(importer, path / "CLAUDE.md", "AGENTS.md")
        for note in sorted(projects.glob("*/memory/*.md")):
            name = safe_name(f"{note.parents[1].name[-40:].strip('-')}-{note.stem}")
            merge_file(importer, note, f"memory/claude-code-{name}.md")
        copy_skills(importer, path)


def _chat(importer: ImportWriter, file: Path) -> ImportedChat:
    messages, title, seen = [], "", set[str]()
    with file.open("rb") as lines:
        for line in records(lines, importer.counts):
            title = str(
                line.get("customTitle") or line.get("aiTitle") or title or line.get("summary") or ""
            )
            role, id = line.get("type"), str(line.get("uuid") or len(seen))
            if role not in ("user", "assistant") or id in seen:
                continue
            seen.add(id)
            text = text_of(table(line.get("message")).get("content"))
            if role == "user" and (typed := _ADDED_BY_THE_PROGRAM.sub("", text)) != text:
                text = typed.strip()
            if role == "user" and text.lstrip().startswith("<command-name>"):
                text = _COMMAND.sub(" ", text).strip()
            if any(line.get(flag) for flag in _NOT_CONVERSATION):
                importer.counts.skipped["summary, side task or note of the program's own"] += 1
            elif not text.strip():
                importer.counts.skipped["tool call or result"] += 1
            else:
                messages.append(ImportedMessage(role, text, time_of(line.get("timestamp"))))
    return ImportedChat(
        session_name(file.stem), messages, modified(file), title, may_be_copied=True
    )
