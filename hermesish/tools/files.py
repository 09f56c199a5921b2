"""Reading, writing and editing files."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, Field

from hermesish.errors import UsageError
from hermesish.files import read_text
from hermesish.llm import tokens
from hermesish.store.rewrite import read_for_edit
from hermesish.store.versions import diff
from hermesish.tools import guard
from hermesish.tools.approval import Permission, Refused
from hermesish.tools.suggestions import nearest_passage, similar_paths
from hermesish.tools.tool import Bench, tool

_MOST_BYTES = 60_000_000


class Read(BaseModel):
    path: str
    offset: int = Field(0, ge=0, description="In characters")


class Write(BaseModel):
    path: str
    content: str


class Edit(BaseModel):
    path: str
    old: str
    new: str


class _NoMatch(Exception):
    def __init__(self, text: str) -> None:
        self.text = text


def _located(given: str, bench: Bench) -> tuple[Path, str]:
    """Where it really is, and that as rules and the user see it."""
    path = Path(os.path.realpath(bench.folder / os.path.expanduser(given)))  # noqa: PTH111
    folder = bench.folder.resolve()
    return path, path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)


def _read_permission(given: str, bench: Bench) -> Permission:
    path, subject = _located(given, bench)
    root = bench.workspace.path.resolve()
    skills = (skill.path.parent.resolve() for skill in bench.workspace.skills.all().values())
    is_near = any(map(path.is_relative_to, (bench.folder.resolve(), root, *skills)))
    is_secret = guard.may_hold_secrets(path) or guard.may_hold_secrets(Path(given))
    detail = "Such a file often holds secrets." if is_secret else ""
    return Permission("read_file", subject, detail, free=is_near and not is_secret)


async def _may_read_unasked(given: str, bench: Bench) -> bool:
    """An error may show only what read_file would show without asking."""
    permission = _read_permission(given, bench)
    try:
        if permission.free:
            await bench.require(permission)
            bench.has_read.add("local")
    except Refused:
        return False
    return permission.free


async def _no_such_file(tool_name: str, given: str, bench: Bench) -> UsageError:
    """A small model gives up at a bare error, and follows one that names the next call."""
    candidates = await asyncio.to_thread(similar_paths, bench.folder, given)
    if visible := [path for path in candidates if await _may_read_unasked(path, bench)]:
        advice = f"Call {tool_name} again with the path {' or '.join(visible)}."
    else:
        advice = 'Call read_file with the path "." to list the folder.'
    return UsageError(f"there is no file {_located(given, bench)[1]}. {advice}")


async def _read(arguments: Read, bench: Bench) -> str:
    path, subject = _located(arguments.path, bench)
    await bench.require(_read_permission(arguments.path, bench))
    if path.parent != bench.workspace.path.resolve():
        bench.has_read.add("local")
    if path.is_dir():
        return "\n".join(sorted(it.name + "/" * it.is_dir() for it in path.iterdir())) or "(empty)"
    if not path.exists():
        raise await _no_such_file("read_file", arguments.path, bench)
    if not path.is_file():
        raise UsageError(f"{subject} is not a regular file.")
    text = (await asyncio.to_thread(read_text, path, _MOST_BYTES)).text
    if "\0" in text:
        raise UsageError(f"{subject} is not a text file.")
    part = tokens.head(text[arguments.offset :], bench.tokens)
    end = arguments.offset + len(part)
    return f"{part}\n[Read on with offset {end}, of {len(text)}.]" if end < len(text) else part


async def _write(arguments: Write, bench: Bench) -> str:
    content = arguments.content.replace("\r\n", "\n")
    return await _change("write_file", arguments.path, lambda _: content, bench)


async def _edit(arguments: Edit, bench: Bench) -> str:
    old, new = (it.replace("\r\n", "\n") for it in (arguments.old, arguments.new))
    if not _located(arguments.path, bench)[0].exists():
        raise await _no_such_file("edit_file", arguments.path, bench)

    def edit(text: str | None) -> str:
        if not text or not old or (count := text.count(old)) == 0:
            raise _NoMatch(text or "")
        if count > 1:
            raise UsageError(
                f"`old` is in the file {count} times. Give more of the text around it."
            )
        return text.replace(old, new)

    try:
        return await _change("edit_file", arguments.path, edit, bench)
    except _NoMatch as missed:
        advice = "Read it, and copy the text exactly."
        if await _may_read_unasked(arguments.path, bench):
            passage = await asyncio.to_thread(nearest_passage, missed.text, old)
            advice = (
                f"The file has:\n{passage}\n"
                "Call edit_file again, with `old` copied exactly from that."
            )
        raise UsageError(f"`old` is not in the file, so nothing was changed. {advice}") from None


async def _change(name: str, given: str, edit: Callable[[str | None], str], bench: Bench) -> str:
    path, subject = _located(given, bench)
    if path.exists() and not path.is_file():
        raise UsageError(f"{subject} is not a regular file.")
    file = read_for_edit(path)
    shown = file.text if file else None
    if (after := edit(shown)) == shown:
        return "It is like that already."
    guarded = guard.STEERS if guard.steers_the_assistant(path, bench) else ""
    await bench.require(Permission(name, subject, diff(shown, after), guarded=guarded))

    def approved(now: str | None) -> str:
        if now != shown:
            raise UsageError(f"{subject} changed meanwhile, so nothing was written. Read it again.")
        return after

    versions = bench.workspace.versions
    if bench.incognito:
        versions.change_unrecorded(path, approved)
    elif change := versions.change(path, approved, name, "tool"):
        bench.show_change(change)
    return f"Wrote {subject}."


TOOLS = (
    tool("read_file", Read, _read),
    tool("write_file", Write, _write),
    tool("edit_file", Edit, _edit),
)
