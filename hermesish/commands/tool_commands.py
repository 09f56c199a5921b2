"""The commands that concern tools, skills and changes to files."""

from hermesish.agent.agent import Agent
from hermesish.commands.definition import Command, command
from hermesish.commands.frontend import Frontend
from hermesish.errors import UsageError
from hermesish.memory.change_history import act_on_change
from hermesish.skills.library import skill_line
from hermesish.store.skill_files import Skill
from hermesish.text import one_line


@command("history", "[undo|accept|show ID]", "List changes to notes, skills and files; undo any")
async def _history(agent: Agent, frontend: Frontend, argument: str) -> None:
    if not argument:
        await frontend.browse_history()
        return
    verb, _, id = argument.lower().partition(" ")
    frontend.show(act_on_change(agent.workspace.file_history, verb, id.strip()))


@command("skills", "", "List the skills; /NAME uses one", any_time=True)
async def _skills(agent: Agent, frontend: Frontend, argument: str) -> None:
    skills = agent.workspace.skills
    listing = "\n".join(skill_line(skills.info(skill)) for skill in skills.all().values())
    frontend.show(listing or "There are no skills yet. /learn makes one from the last task.")


@command("learn", "[FOCUS]", "Make or improve a skill from the last task", needs_model=True)
async def _learn(agent: Agent, frontend: Frontend, argument: str) -> None:
    if agent.incognito or not agent.conversation.messages:
        raise UsageError("This session has no stored task to learn from.")
    if not await agent.consolidation.learn_now(agent.conversation.messages, argument):
        frontend.show("No skill came of it: there is nothing new, or one covers it already.")


def skill_command(skill: Skill) -> Command:
    async def run(agent: Agent, frontend: Frontend, argument: str) -> None:
        await agent.send(f"/{skill.name} {argument}".strip(), skill=skill.name)

    summary = one_line(skill.description, 70)
    return Command(skill.name, "[TEXT]", summary, run, needs_model=True)


async def _shell(agent: Agent, frontend: Frontend, argument: str) -> None:
    frontend.show(await agent.run_command(argument))


SHELL = Command("!", "COMMAND", "Run a command, and add its output to the chat", _shell)
