"""The tool that adds a line to REMINDERS.md."""

from datetime import timedelta

from msgspec import Struct

from hermesish.errors import UsageError
from hermesish.nlp.time_of_day import AmbiguousTime
from hermesish.reminders.wording import confirmation
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.builtin.notes import require_write
from hermesish.tools.definition import ToolContext, define_tool

_JOB_WARNING = "It runs the assistant on this text at that time, with nobody watching."
_LONGEST_TURN = timedelta(minutes=30)  # An older message is one that is being retried.


class RemindArguments(Struct):
    when: str
    text: str


async def _remind(arguments: RemindArguments, context: ToolContext) -> str:
    workspace = context.workspace
    # "In two minutes" counts from when it was said, however long the model took.
    asked = next((each for each in context.messages if each.id == context.message_id), None)
    now = workspace.clock()
    said_at = asked.created_at if asked and now - asked.created_at < _LONGEST_TURN else now
    try:
        entry = workspace.reminders.draft(arguments.when, arguments.text, said_at)
    except AmbiguousTime as question:
        raise UsageError(f"nothing is set yet. Ask the user: {question}") from None
    line = str(entry.reminder)
    if entry.reminder.is_job and not context.incognito:
        await context.require_approval(ApprovalRequest("remind", line, warning=_JOB_WARNING))
    else:
        await require_write("remind", line, "", context, preapproved=not context.untrusted_sources)
    if change := workspace.reminders.add(entry, by="agent", source=context.message_id):
        context.show_change(change)
    return confirmation(entry, workspace.clock())


TOOL = define_tool("remind", RemindArguments, _remind)
