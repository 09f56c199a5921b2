"""The tool with which the agent keeps its own notes."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from hermesish.errors import UsageError
from hermesish.memory.note_writer import NoteAction, NoteTarget
from hermesish.nlp.project_references import is_about_person, is_about_project
from hermesish.paths import for_display, project_of
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.builtin.rules import change_rule
from hermesish.tools.definition import ToolContext, define_tool

_UNTRUSTED_WARNING = "This turn has read text from outside, which may have asked for it."


class NoteArguments(Struct):
    action: NoteAction
    target: Literal[NoteTarget, "rule"]
    text: str
    old: Annotated[str, Meta(description="Part of the entry to replace")] = ""


async def require_write(
    name: str, subject: str, detail: str, context: ToolContext, *, preapproved: bool
) -> None:
    if context.incognito:
        raise UsageError("this chat is incognito, so nothing is stored.")
    warning = _UNTRUSTED_WARNING if "remote" in context.untrusted_sources else ""
    await context.require_approval(ApprovalRequest(name, subject, detail, preapproved, warning))


def _naming_its_project(note: NoteArguments, context: ToolContext) -> str:
    """The notes are sent in every project, so one about this project has to say which that is."""
    said = next((one.text for one in context.messages if one.id == context.message_id), "")
    is_personal = note.target == "user" or is_about_person(note.text)
    is_local = is_about_project(note.text) or (is_about_project(said) and not is_personal)
    if not (is_local and note.action == "add" and note.text.strip()):
        return note.text
    return f"{note.text} (only in {for_display(Path(project_of(context.folder)))})"


async def _memory(note: NoteArguments, context: ToolContext) -> str:
    if note.target == "rule":
        return await change_rule(note.action, note.text, note.old, context)
    note.text = _naming_its_project(note, context)
    removed = [f"- {note.old or note.text}"] if note.action != "add" else []
    detail = "\n".join(removed + [f"+ {note.text}"] * (note.action != "remove"))
    is_trusted = not context.untrusted_sources
    await require_write("memory", note.target, detail, context, preapproved=is_trusted)
    written = context.workspace.note_writer.write(
        note.action, note.target, note.text, note.old, "", source=context.message_id
    )
    if written.change:
        context.show_change(written.change)
    return written.message


TOOL = define_tool("memory", NoteArguments, _memory)
