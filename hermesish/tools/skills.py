"""The tool with which the agent loads, writes and patches skills."""

from typing import Literal

from pydantic import BaseModel, Field

from hermesish.entries import Change
from hermesish.errors import UsageError
from hermesish.store.skill_files import Skill
from hermesish.tools.approval import Permission
from hermesish.tools.notes import require_write
from hermesish.tools.tool import Bench, tool


class SkillAction(BaseModel):
    action: Literal["view", "create", "patch"]
    name: str
    description: str = Field("", description="create: when to use it")
    content: str = Field("", description="create: the steps")
    old: str = ""
    new: str = ""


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
    await require_write("skill", given.name, detail, bench, free=True)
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


TOOL = tool("skill", SkillAction, _skill)
