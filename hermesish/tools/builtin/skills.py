"""The tool with which the agent loads, writes and patches skills."""

from typing import Literal

from pydantic import BaseModel, Field

from hermesish.errors import UsageError
from hermesish.schema.journal import FileChange
from hermesish.skills.instructions import skill_instructions
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.builtin.notes import require_write
from hermesish.tools.definition import ToolContext, define_tool


class SkillAction(BaseModel):
    action: Literal["view", "create", "patch"]
    name: str
    description: str = Field("", description="create: when to use it")
    content: str = Field("", description="create: the steps")
    old: str = ""
    new: str = ""


async def _skill(given: SkillAction, context: ToolContext) -> str:
    skills, settings = context.workspace.skills, context.workspace.settings
    if given.action == "view":
        skill = skills.get_for_model(given.name)
        await context.require_approval(ApprovalRequest("skill", skill.name, preapproved=True))
        context.skills_used.add(skill.name)
        return skill_instructions(skill)
    if not settings.skills.learn:
        raise UsageError("the user has switched off writing skills.")
    if given.action == "create" and context.last_failed:
        raise UsageError("the task's last step failed, and only what worked becomes a skill.")
    if given.action == "patch":
        skills.get_for_model(given.name)
    detail = given.content or f"- {given.old}\n+ {given.new}"
    await require_write("skill", given.name, detail, context, preapproved=True)
    change: FileChange | None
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
    context.show_change(change)
    return "Proposed to the user, who will decide." if change.proposed else "Saved."


TOOL = define_tool("skill", SkillAction, _skill)
