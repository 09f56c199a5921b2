"""The tool with which the agent keeps its own notes."""

from pydantic import BaseModel, Field

from hermesish.errors import UsageError
from hermesish.memory.notebook import Action, Target
from hermesish.tools.approval import Permission
from hermesish.tools.tool import Bench, tool

_OUTSIDE = "This turn has read text from outside, which may have asked for it."


class Note(BaseModel):
    action: Action
    target: Target
    text: str
    old: str = Field("", description="Part of the entry to replace")


async def require_write(name: str, subject: str, detail: str, bench: Bench, *, free: bool) -> None:
    if bench.incognito:
        raise UsageError("this chat is incognito, so nothing is stored.")
    guarded = _OUTSIDE if "remote" in bench.has_read else ""
    await bench.require(Permission(name, subject, detail, free=free, guarded=guarded))


async def _memory(note: Note, bench: Bench) -> str:
    removed = [f"- {note.old or note.text}"] if note.action != "add" else []
    detail = "\n".join(removed + [f"+ {note.text}"] * (note.action != "remove"))
    await require_write("memory", note.target, detail, bench, free=not bench.has_read)
    written = bench.workspace.notebook.write(note.action, note.target, note.text, note.old, "")
    if written.change:
        bench.show_change(written.change)
    return written.message


TOOL = tool("memory", Note, _memory)
