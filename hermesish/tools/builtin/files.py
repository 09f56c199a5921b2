"""Reading, writing and editing files."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field

from hermesish.errors import UsageError
from hermesish.files import decode, read_bytes_or_none, read_text
from hermesish.llm import tokens
from hermesish.paths import find_typed_path
from hermesish.store.diffs import diff_files
from hermesish.store.rewrite import editable, require_writable
from hermesish.text_file import TextFile
from hermesish.tools import guard
from hermesish.tools.approval import ApprovalRequest, ToolRefused
from hermesish.tools.builtin.suggestions import nearest_passage, similar_paths
from hermesish.tools.definition import ToolContext, define_tool
from hermesish.tools.seen_files import changed_since_seen, seen_entry

_MAX_FILE_BYTES = 60_000_000


class ReadArguments(BaseModel):
    path: str
    offset: int = Field(0, ge=0, description="In characters")


class WriteArguments(BaseModel):
    path: str
    content: str


class EditArguments(BaseModel):
    path: str
    old: str
    new: str


class _NoMatch(Exception):
    def __init__(self, text: str) -> None:
        self.text = text


def _resolve(given: str, context: ToolContext) -> tuple[Path, str]:
    """The real path, and the form of it that rules match and the user sees."""
    path = Path(os.path.realpath(find_typed_path(context.folder, given)))
    folder = context.folder.resolve()
    return path, path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)


def _read_request(given: str, context: ToolContext) -> ApprovalRequest:
    path, subject = _resolve(given, context)
    root = context.workspace.path.resolve()
    skills = (skill.path.parent.resolve() for skill in context.workspace.skills.all().values())
    is_in_scope = any(map(path.is_relative_to, (context.folder.resolve(), root, *skills)))
    is_in_scope |= context.workspace.note_folders.is_visible(path.as_posix())
    is_secret = guard.may_hold_secrets(path) or guard.may_hold_secrets(Path(given))
    detail = "Such a file often holds secrets." if is_secret else ""
    if guard.is_user_only_skill(path, context):
        detail = "This skill is marked as one that only you may start."
    preapproved = is_in_scope and not detail
    return ApprovalRequest("read_file", subject, detail, preapproved, given_path=given)


async def _is_preapproved_read(given: str, context: ToolContext) -> bool:
    """An error may show only what read_file would show without asking."""
    request = _read_request(given, context)
    try:
        if request.preapproved:
            await context.require_approval(request)
            context.untrusted_sources.add("local")
    except ToolRefused:
        return False
    return request.preapproved


async def _no_such_file(tool_name: str, given: str, context: ToolContext) -> UsageError:
    """A small model gives up at a bare error, and follows one that names the next call."""
    candidates = await asyncio.to_thread(similar_paths, context.folder, given)
    if visible := [path for path in candidates if await _is_preapproved_read(path, context)]:
        advice = f"Call {tool_name} again with the path {' or '.join(visible)}."
    else:
        advice = 'Call read_file with the path "." to list the folder.'
    return UsageError(f"there is no file {_resolve(given, context)[1]}. {advice}")


async def _read(arguments: ReadArguments, context: ToolContext) -> str:
    path, subject = _resolve(arguments.path, context)
    await context.require_approval(_read_request(arguments.path, context))
    if path.parent != context.workspace.path.resolve():
        context.untrusted_sources.add("local")
    if path.is_dir():
        names = sorted(entry.name + "/" * entry.is_dir() for entry in path.iterdir())
        return "\n".join(names) or "(empty)"
    if not path.exists():
        raise await _no_such_file("read_file", arguments.path, context)
    if not path.is_file():
        raise UsageError(f"{subject} is not a regular file.")
    text = (await asyncio.to_thread(read_text, path, _MAX_FILE_BYTES)).text
    if "\0" in text:
        raise UsageError(f"{subject} is not a text file.")
    # A later page does not show what has changed on the pages before it.
    if not arguments.offset or not _changed_since_seen(path, text, context):
        context.seen_files |= seen_entry(path, text)
    part = tokens.head(text[arguments.offset :], context.max_output_tokens)
    end = arguments.offset + len(part)
    return f"{part}\n[Read on with offset {end}, of {len(text)}.]" if end < len(text) else part


def _changed_since_seen(path: Path, text: str, context: ToolContext) -> bool:
    return changed_since_seen(path, text, context.messages, context.folder)


async def _write(arguments: WriteArguments, context: ToolContext) -> str:
    def write(file: TextFile) -> bytes:
        content = arguments.content.removeprefix("\ufeff") if file.bom else arguments.content
        has_line_ends = "\n" in file.text
        return file.encode(content.replace("\r\n", "\n") if has_line_ends else content)

    return await _change("write_file", arguments.path, write, context)


async def _edit(arguments: EditArguments, context: ToolContext) -> str:
    old, new = (text.replace("\r\n", "\n") for text in (arguments.old, arguments.new))
    if not _resolve(arguments.path, context)[0].exists():
        raise await _no_such_file("edit_file", arguments.path, context)

    def edit(file: TextFile) -> bytes:
        if not old or (count := file.text.count(old)) == 0:
            raise _NoMatch(file.text)
        if count > 1:
            raise UsageError(
                f"`old` is in the file {count} times. Give more of the text around it."
            )
        start = file.text.index(old)
        return file.replace(start, start + len(old), new)

    try:
        return await _change("edit_file", arguments.path, edit, context)
    except _NoMatch as missed:
        advice = "Read it, and copy the text exactly."
        if await _is_preapproved_read(arguments.path, context):
            passage = await asyncio.to_thread(nearest_passage, missed.text, old)
            advice = (
                f"The file has:\n{passage}\n"
                "Call edit_file again, with `old` copied exactly from that."
            )
        raise UsageError(f"`old` is not in the file, so nothing was changed. {advice}") from None


async def _change(
    name: str, given: str, edit: Callable[[TextFile], bytes], context: ToolContext
) -> str:
    path, subject = _resolve(given, context)
    # Deny rules come first, or an error could tell what a forbidden file holds.
    await context.require_approval(
        ApprovalRequest(name, subject, preapproved=True, given_path=given)
    )
    if context.workspace.note_folders.covers(path):
        raise ToolRefused(
            f"{subject} is among the user's own notes, which are never written. "
            "Give the user the text instead."
        )
    if path.exists() and not path.is_file():
        raise UsageError(f"{subject} is not a regular file.")
    before = read_bytes_or_none(path)
    file = TextFile() if before is None else replace(editable(path, before), name=subject)
    if (after := edit(file)) == before:
        return "It is like that already. Its encoding and line ends are always kept."
    require_writable(path)
    is_outdated = before is not None and _changed_since_seen(path, file.text, context)
    if is_outdated and name == "write_file":
        raise UsageError(
            f"{subject} has changed since you last saw it, so nothing was written. "
            "Call read_file, and keep those changes in what you write."
        )
    # Decoding afresh could take a short file for another encoding.
    shown = diff_files(file, replace(file, body=after.removeprefix(file.bom)))
    warning = guard.PROTECTED_WARNING if guard.is_protected(path, context) else ""
    await context.require_approval(
        ApprovalRequest(name, subject, shown, warning=warning, given_path=given)
    )

    def approved(now: bytes | None) -> bytes:
        if now != before:
            raise UsageError(f"{subject} changed meanwhile, so nothing was written. Read it again.")
        return after

    history = context.workspace.file_history
    async with context.checkpoint(path):
        if context.incognito:
            history.change_unrecorded(path, approved)
        elif change := history.change_bytes(path, approved, name, "tool"):
            context.show_change(change)
    if not is_outdated:
        context.seen_files |= seen_entry(path, decode(after).text)
    return f"Wrote {subject}."


TOOLS = (
    define_tool("read_file", ReadArguments, _read),
    define_tool("write_file", WriteArguments, _write),
    define_tool("edit_file", EditArguments, _edit),
)
