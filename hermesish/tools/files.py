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
from hermesish.tools.approval import Permission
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


def _located(given: str, bench: Bench) -> tuple[Path, str]:
    """Where it really is, and that as rules and the user see it."""
    path = Path(os.path.realpath(bench.folder / os.path.expanduser(given)))  # noqa: PTH111
    folder = bench.folder.resolve()
    return path, path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)


async def _read(arguments: Read, bench: Bench) -> str:
    path, subject = _located(arguments.path, bench)
    root = bench.workspace.path.resolve()
    skills = (skill.path.parent.resolve() for skill in bench.workspace.skills.all().values())
    is_near = any(map(path.is_relative_to, (bench.folder.resolve(), root, *skills)))
    is_secret = guard.may_hold_secrets(path) or guard.may_hold_secrets(Path(arguments.path))
    detail = "Such a file often holds secrets." if is_secret else ""
    await bench.require(Permission("read_file", subject, detail, free=is_near and not is_secret))
    if path.parent != root:
        bench.has_read.add("local")
    if path.is_dir():
        return "\n".join(sorted(it.name + "/" * it.is_dir() for it in path.iterdir())) or "(empty)"
    if not path.is_file():
        raise UsageError(
            f"{subject} is not a regular file." if path.exists() else f"there is no file {subject}."
        )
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

    def edit(text: str | None) -> str:
        if text is None:
            raise UsageError(f"there is no file {arguments.path}.")
        if not old or (count := text.count(old)) == 0:
            raise UsageError("`old` is not in the file. Read it, and copy the text exactly.")
        if count > 1:
            raise UsageError(
                f"`old` is in the file {count} times. Give more of the text around it."
            )
        return text.replace(old, new)

    return await _change("edit_file", arguments.path, edit, bench)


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
