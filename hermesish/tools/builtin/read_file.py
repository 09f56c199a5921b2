"""Reading a file a page at a time, by characters or by numbered lines."""

import asyncio
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from hermesish.errors import UsageError
from hermesish.files import read_text
from hermesish.llm import tokens
from hermesish.pdf import is_pdf, pdf_text
from hermesish.pictures import is_picture, read_picture
from hermesish.text import pluralize, replace_surrogates
from hermesish.tools.builtin.file_access import no_such_file, read_request, resolve_path
from hermesish.tools.definition import ToolContext, define_tool
from hermesish.tools.seen_files import changed_since_seen, seen_entry

MAX_FILE_BYTES = 60_000_000


class ReadArguments(Struct):
    path: str
    # Some models fill in every argument, so 0 stands for one that was left out.
    line: int = 0
    lines: Annotated[int, Meta(ge=0)] = 0
    offset: Annotated[int, Meta(ge=0, description="In characters")] = 0


async def _read(arguments: ReadArguments, context: ToolContext) -> str:
    path, subject = resolve_path(arguments.path, context)
    await context.require_approval(read_request(arguments.path, context))
    if path.parent != context.workspace.path.resolve():
        context.untrusted_sources.add("local")
    if path.is_dir():
        names = sorted(entry.name + "/" * entry.is_dir() for entry in path.iterdir())
        return "\n".join(names) or "(empty)"
    if not path.exists():
        raise await no_such_file("read_file", arguments.path, context)
    if not path.is_file():
        raise UsageError(f"{subject} is not a regular file.")
    if is_picture(path):
        return await _show_picture(path, subject, context)
    if is_pdf(path):
        text = await asyncio.to_thread(pdf_text, path, subject)
        return _page(text, arguments, context.max_output_tokens)
    text = (await asyncio.to_thread(read_text, path, MAX_FILE_BYTES)).text
    if "\0" in text:
        raise UsageError(f"{subject} is not a text file.")
    page = _page(text, arguments, context.max_output_tokens)
    _note_as_seen(path, text, arguments, context)
    return page


async def _show_picture(path: Path, name: str, context: ToolContext) -> str:
    if context.show_picture is None:
        raise UsageError(f"{name} is a picture, and this model cannot see pictures.")
    picture = await asyncio.to_thread(read_picture, path, name)
    context.show_picture(replace_surrogates(name), picture)
    return f"The picture {name} follows, at {picture.size[0]}×{picture.size[1]}."


def _note_as_seen(path: Path, text: str, arguments: ReadArguments, context: ToolContext) -> None:
    """A part of a file does not show what has changed in the rest."""
    stops_early = 0 < arguments.lines < text.removesuffix("\n").count("\n") + 1
    is_part = arguments.offset or arguments.line not in (0, 1) or stops_early
    if not is_part or not changed_since_seen(path, text, context.messages, context.folder):
        context.seen_files |= seen_entry(path, text)


def _page(text: str, arguments: ReadArguments, max_tokens: int) -> str:
    if not text or not (arguments.line or arguments.lines):
        part = tokens.head(text[arguments.offset :], max_tokens)
        return part + _read_on(arguments.offset + len(part), text)
    lines = text.removesuffix("\n").split("\n")
    first = arguments.line or text.count("\n", 0, arguments.offset) + 1
    if first > len(lines):
        raise UsageError(f"the file has only {pluralize(len(lines), 'line')}.")
    start = first - 1 if first > 0 else max(0, len(lines) + first)
    # A line takes at least one token.
    wanted = lines[start : start + min(arguments.lines or max_tokens, max_tokens)]
    numbered = "".join(f"{number}\t{line}\n" for number, line in enumerate(wanted, start + 1))
    part = tokens.head(numbered, max_tokens)
    if "\n" not in part:  # One line fills the page, so only an offset can lead on.
        before = sum(map(len, lines[:start])) + start
        return part + _read_on(before + len(part.partition("\t")[2]), text)
    end, part = start + part.count("\n"), part.rpartition("\n")[0]
    return f"{part}\n[Read on with line {end + 1}, of {len(lines)}.]" if end < len(lines) else part


def _read_on(offset: int, text: str) -> str:
    return f"\n[Read on with offset {offset}, of {len(text)}.]" if offset < len(text) else ""


TOOL = define_tool("read_file", ReadArguments, _read)
