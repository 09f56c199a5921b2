"""The tool with which the agent loads, writes and patches skills."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from hermesish.errors import UsageError
from hermesish.skills.instructions import skill_instructions
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.builtin.notes import require_write
from hermesish.tools.definition import ToolContext, define_tool


class SkillArguments(Struct):
    action: Literal["view", "create", "patch"]
    name: str
    description: Annotated[str, Meta(description="create: when to use it")] = ""
    content: Annotated[str, Meta(description="create: the steps")] = ""
    old: str = ""
    new: str = ""


async def _skill(arguments: SkillArguments, context: ToolContext) -> str:
    skills, settings = context.workspace.skills, context.workspace.settings
    name, propose = arguments.name, settings.memory.propose
    if arguments.action == "view":
        skill = skills.get_for_model(name)
        await context.require_approval(ApprovalRequest("skill", skill.name, preapproved=True))
        context.skills_used.add(skill.name)
        return skill_instructions(skill)
    if not settings.skills.learn:
        raise UsageError("the user has switched off writing skills.")
    if arguments.action == "patch":
        skills.get_for_model(name)
    elif context.last_failed:
        raise UsageError("the task's last step failed, and only what worked becomes a skill.")
    old, new = arguments.old, arguments.new
    detail = arguments.content or f"- {old}\n+ {new}"
    await require_write("skill", name, detail, context, preapproved=True)
    if arguments.action == "patch":
        change = skills.patch(name, old, new, "a step was put right", propose=propose)
    else:
        about, steps = arguments.description, arguments.content
        change = skills.create(name, about, steps, f"new skill: {about}", propose=propose)
    if change is None:
        return "It is like that already."
    context.show_change(change)
    return "Proposed to the user, who will decide." if change.proposed else "Saved."


TOOL = define_tool("skill", SkillArguments, _skill)
