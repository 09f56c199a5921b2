"""The tools with which the agent keeps its own notes and skills."""

from typing import Literal

from pydantic import BaseModel, Field

from hermesish.entries import Change
from hermesish.errors import UsageError
from hermesish.memory.notebook import Action, Target
from hermesish.store.skill_files import Skill
from hermesish.tools.approval import Permission
from hermesish.tools.tool import Bench, tool

_OUTSIDE = "This turn has read text from outside, which may have asked for it."


class Note(BaseModel):
    action: Action
    target: Target
    text: str
    old: str = Field("", description="Part of the entry to replace")


class SkillAction(BaseModel):
    action: Literal["view", "create", "patch"]
    name: str
    description: str = Field("", description="create: when to use it")
    content: str = Field("", description="create: the steps")
    old: str = ""
    new: str = ""


async def _may_write(name: str, subject: str, detail: str, bench: Bench, *, free: bool) -> None:
    if bench.incognito:
        raise UsageError("this chat is incognito, so nothing is stored.")
    guarded = _OUTSIDE if "remote" in bench.has_read else ""
    await bench.require(Permission(name, subject, detail, free=free, guarded=guarded))


async def _memory(note: Note, bench: Bench) -> str:
    removed = [f"- {note.old or note.text}"] if note.action != "add" else []
    detail = "\n".join(removed + [f"+ {note.text}"] * (note.action != "remove"))
    await _may_write("memory", note.target, detail, bench, free=not bench.has_read)
    written = bench.workspace.notebook.write(note.action, note.target, note.text, note.old, "")
    if written.change:
        bench.show_change(written.change)
    return written.message


def with_its_files(skill: Skill) -> str:
    folder = skill.path.parent
    others = sorted(it for it in folder.rglob("*") if it.is_file() and it != skill.path)[:30]
    listed = ", ".join(it.relative_to(folder).as_posix() for it in others)
    return skill.body + (f"\n\n[Its other files, in {folder}: {listed}]" if others else "")


async def _skill(given: SkillAction, bench: Bench) -> str:
    skills, settings = bench.workspace.skills, bench.workspace.settings
    if given.action == "view":
        skill = skills.get(given.name)
        await bench.require(Permission("skill", skill.name, free=True))
        bench.skills_used.add(skill.name)
        return with_its_files(skill)
    if not settings.skills.learn:
        raise UsageError("the user has switched off writing skills.")
    if given.action == "create" and bench.last_failed:
        raise UsageError("the task's last step failed, and only what worked becomes a skill.")
    detail = given.content or f"- {given.old}\n+ {given.new}"
    await _may_write("skill", given.name, detail, bench, free=True)
    change: Change | None
    propose = settings.memory.propose
    if given.action == "create":
        reason = f"new skill: {given.description}"
        change = skills.create(
            given.name, given.description, given.content, reason, propose=propose
        )
    else:
        change = skills.patch(
            given.name, given.old, given.new, "a step was put right", propose=propose
        )
    if change is None:
        return "It is like that already."
    bench.show_change(change)
    return "Proposed to the user, who will decide." if change.proposed else "Saved."


TOOLS = (tool("memory", Note, _memory), tool("skill", SkillAction, _skill))
