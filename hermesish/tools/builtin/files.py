"""Writing and editing files."""

import asyncio
import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from hermesish.errors import UsageError
from hermesish.files import decode, read_bytes_or_none
from hermesish.llm.types import Json
from hermesish.store.diffs import diff_files
from hermesish.store.rewrite import editable, require_writable
from hermesish.text_file import TextFile
from hermesish.tools import guard
from hermesish.tools.approval import ApprovalRequest, ToolRefused
from hermesish.tools.builtin import read_file
from hermesish.tools.builtin.file_access import is_preapproved_read, no_such_file, resolve_path
from hermesish.tools.builtin.suggestions import explain_no_match, explain_several_matches
from hermesish.tools.definition import ToolContext, define_tool
from hermesish.tools.seen_files import changed_since_seen, seen_entry

_MAX_REPLACEMENTS = 10_000


class WriteArguments(Struct):
    path: str
    content: str


class EditArguments(Struct):
    path: str
    old: str
    new: str
    all: bool = False


def _with_usual_names(given: Json) -> Json:
    """Models know `all` from other programs as `replace_all`."""
    return {"all": given.get("replace_all", False)} | given


class _NoSingleMatch(Exception):
    def __init__(self, text: str) -> None:
        self.text = text


async def _write(arguments: WriteArguments, context: ToolContext) -> str:
    def write(file: TextFile) -> bytes:
        content = arguments.content.removeprefix("\ufeff") if file.bom else arguments.content
        has_line_ends = "\n" in file.text
        return file.encode(content.replace("\r\n", "\n") if has_line_ends else content)

    return await _change("write_file", arguments.path, write, context)


async def _edit(arguments: EditArguments, context: ToolContext) -> str:
    old, new = (text.replace("\r\n", "\n") for text in (arguments.old, arguments.new))
    if not resolve_path(arguments.path, context)[0].exists():
        raise await no_such_file("edit_file", arguments.path, context)

    count = 0

    def edit(file: TextFile) -> bytes:
        nonlocal count
        count = file.text.count(old) if old else 0
        if count == 0 or (count > 1 and not arguments.all):
            raise _NoSingleMatch(file.text)
        if count > _MAX_REPLACEMENTS:
            raise UsageError(f"`old` is in the file over {_MAX_REPLACEMENTS:,} times, the limit.")
        return file.replace_each(
            [hit.span() for hit in re.finditer(re.escape(old), file.text)], new
        )

    try:
        result = await _change("edit_file", arguments.path, edit, context)
    except _NoSingleMatch as missed:
        text = missed.text if await is_preapproved_read(arguments.path, context) else None
        if count:
            raise UsageError(explain_several_matches(text, old, count)) from None
        raise UsageError(await asyncio.to_thread(explain_no_match, text, old)) from None
    return f"{result} It was in {count:,} places." if count > 1 and old != new else result


async def _change(
    name: str, given: str, edit: Callable[[TextFile], bytes], context: ToolContext
) -> str:
    path, subject = resolve_path(given, context)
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
    is_outdated = before is not None and changed_since_seen(
        path, file.text, context.messages, context.folder
    )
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
    read_file.TOOL,
    define_tool("write_file", WriteArguments, _write),
    define_tool("edit_file", EditArguments, _edit, prepare=_with_usual_names),
)
