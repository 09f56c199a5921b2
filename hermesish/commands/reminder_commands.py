"""/remind."""

import re

from hermesish.agent.agent import Agent
from hermesish.commands import reminder_actions as actions
from hermesish.commands.definition import command
from hermesish.commands.frontend import Frontend
from hermesish.errors import UsageError
from hermesish.reminders.parsing import split_reminder
from hermesish.reminders.wording import format_list

_NONE = "There is no reminder. Write one such as /remind in 20 minutes: Take the bread out."


@command("remind", "[WHEN: TEXT]", "Set a reminder; or list, done, snooze, remove", any_time=True)
async def _remind(agent: Agent, frontend: Frontend, argument: str) -> None:
    verb, rest = [*argument.split(maxsplit=1), "", ""][:2]
    workspace, now = agent.workspace, agent.workspace.clock()
    match verb.lower(), rest:
        case "" | "list", "":
            listing = format_list(actions.listed(workspace, now), now) or _NONE
            frontend.show("\n".join([listing, *workspace.reminders.agenda.problems]))
        case "done", given:
            frontend.show(actions.finish(workspace, actions.find(workspace, given)))
        case "snooze", when:
            frontend.show(actions.snooze(workspace, actions.find(workspace, ""), when))
        case "remove", given:
            frontend.show(actions.remove(workspace, actions.find(workspace, given)))
        case _ if agent.incognito:
            raise UsageError("This chat is incognito, so no reminder is stored.")
        case _:
            try:
                typed = split_reminder(re.sub(r"(?i)^(?:add |me (?:to )?)", "", argument), now)
                when = typed.when + ", run" * typed.is_job
                frontend.show(actions.add(workspace, when, typed.text))
            except UsageError:  # Such as "05:00 or 17:00?", which takes only a small edit.
                frontend.offer_draft(f"/remind {argument}")
                raise
